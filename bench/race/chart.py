"""The results as charts."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from race.method import Outcome, Race


def draw(race: Race, outcomes: list[Outcome], title: str, path: Path) -> None:
    """Draws each case's ratio to its best peer, on a logarithmic axis that starts at parity."""
    rated = [(outcome, ratio) for outcome in outcomes if (ratio := outcome.ratio()) is not None]
    figure = Figure(figsize=(8.5, 1.2 + 0.24 * len(rated)), layout="constrained")
    axes = figure.subplots()
    groups = list(dict.fromkeys(outcome.case.group for outcome, _ in rated))
    for row, (outcome, ratio) in enumerate(rated):
        group = outcome.case.group
        first = row == 0 or rated[row - 1][0].case.group != group
        color = f"C{groups.index(group)}"
        axes.barh(row, ratio - 1, left=1, color=color, label=group if first else None)
        note = f"{ratio:.2f}× {outcome.best_rival}, {outcome.gflops(outcome.ours):.0f} GFLOP/s"
        axes.text(max(ratio, 1) * 1.015, row, note, va="center", fontsize=8)
    ratios = [ratio for _, ratio in rated]
    axes.set_xscale("log")
    ticks = [0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(min([0.95, *ratios]) * 0.95, max([1, *ratios]) * 1.75)
    axes.set_yticks(range(len(rated)), [outcome.label(race) for outcome, _ in rated], fontsize=8)
    axes.set_ylim(len(rated) - 0.4, -0.6)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("tilemul's speed ÷ the best peer's")
    axes.set_title(title, fontsize=10)
    axes.legend(loc="upper right", fontsize=8, frameon=False)
    save(figure, path)


def draw_sweep(outcomes: list[Outcome], title: str, path: Path) -> None:
    """Draws each case's ratio against the size of its job, with a panel for each type."""
    types = list(dict.fromkeys(outcome.case.type for outcome in outcomes))
    figure = Figure(figsize=(8.5, 3.2), layout="constrained")
    panels = figure.subplots(1, len(types), sharex=True, sharey=True, squeeze=False)[0]
    ticks = [0.25, 0.5, 1, 2, 4, 8]
    for number, (kind, axes) in enumerate(zip(types, panels, strict=True)):
        rated = [(o.case, ratio) for o in outcomes if o.case.type == kind and (ratio := o.ratio())]
        sizes = [case.multiply_adds for case, _ in rated]
        axes.scatter(sizes, [ratio for _, ratio in rated], s=9, color=f"C{number}")
        axes.set(xscale="log", yscale="log", title=kind, xlabel="multiply-adds")
        axes.set_yticks(ticks, [f"{tick}×" for tick in ticks])
        axes.yaxis.set_minor_locator(NullLocator())
        axes.axhline(1, color="black", linewidth=0.8)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("tilemul's speed ÷ the best peer's")
    figure.suptitle(title, fontsize=10)
    save(figure, path)


def save(figure: Figure, path: Path) -> None:
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tilemul"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
