"""The results as Markdown tables."""

import statistics
from collections.abc import Iterable

from race.cases import FIXED_ORDER_FLOOR
from race.method import Outcome, Race


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def speed(outcome: Outcome, name: str) -> str:
    if name not in outcome.seconds:
        return "-"
    verdict = "" if outcome.correct(name) else ", wrong"
    gflops = outcome.gflops(name)
    return f"{gflops:.{0 if gflops >= 10 else 1}f} ({outcome.errors[name]:.0e}{verdict})"


def progress(outcome: Outcome) -> str:
    speeds = "  ".join(f"{name} {outcome.gflops(name):.1f}" for name in outcome.seconds)
    return f"{outcome.case.name:32} {number(outcome.ratio()):>5}  {speeds}"


def group_table(race: Race, outcomes: list[Outcome]) -> str:
    rows = []
    for group in dict.fromkeys(outcome.case.group for outcome in outcomes):
        ratios = [r for o in outcomes if o.case.group == group and (r := o.ratio()) is not None]
        if not ratios:
            rows.append([group, "no rival ran", "-", "-", "-"])
            continue
        mean, worst = statistics.geometric_mean(ratios), min(ratios)
        goal = met = "-"
        if target := race.targets.get(group):
            goal = f"{target.mean or '-'}" + (f" ({target.worst})" if target.worst else "")
            reached = mean >= (target.mean or 0) and worst >= (target.worst or 0)
            met = "yes" if reached else "**no**"
        rows.append([group, number(mean), number(worst), goal, met])
    return table(["Group", "Geometric mean", "Worst", "Target", "Met"], rows)


def case_table(race: Race, outcomes: list[Outcome]) -> str:
    """Ours beside the best rival."""
    extras = [entry.name for entry in race.extras]
    again = ["Ratio in fresh processes"] if race.is_sweep else []
    rows = [
        [
            outcome.label(race),
            speed(outcome, outcome.ours),
            outcome.best_rival or "-",
            speed(outcome, outcome.best_rival or ""),
            number(outcome.ratio()),
            *(number(outcome.ratio(name)) for name in extras),
            *(number(outcome.again) for _ in again),
        ]
        for outcome in outcomes
    ]
    header = ["Case", race.ours.name, "Best rival", "Its speed", "Ratio"]
    return table([*header, *(f"Ratio, {name}" for name in extras), *again], rows)


def full_table(race: Race, outcomes: list[Outcome]) -> str:
    names = [entry.name for entry in (race.ours, *race.extras, *race.rivals)]
    rows = ([o.case.name, *(speed(o, name) for name in names)] for o in outcomes)
    return table(["Case", *names], rows)


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def worst_first(outcomes: list[Outcome]) -> list[Outcome]:
    return sorted((o for o in outcomes if o.ratio()), key=lambda outcome: outcome.ratio() or 0)


def ranked_table(race: Race, outcomes: list[Outcome]) -> str:
    return case_table(race, worst_first(outcomes)) + "\n"


def fixed_order_lines(race: Race, outcomes: list[Outcome]) -> list[str]:
    """How the default order does where the free one was counted."""
    own = race.ours.name
    ratios = {o.case.name: r for o in outcomes if o.ours != own and (r := o.ratio(own))}
    if not ratios:
        return []
    worst = min(ratios, key=ratios.__getitem__)
    return [
        f"Cases that wait on the fixed order are counted under `repeatable`. By default, those "
        f"{len(ratios)} have a geometric mean of {statistics.geometric_mean(ratios.values()):.2f}, "
        f"and the worst is {worst} at {ratios[worst]:.2f}, for a target of {FIXED_ORDER_FLOOR}."
    ]


def sweep_section(race: Race, outcomes: list[Outcome]) -> str:
    ranked = worst_first(outcomes)
    ratios = [outcome.ratio() or 0 for outcome in ranked]
    return "\n\n".join(
        [
            f"## {race.title}",
            group_table(race, outcomes),
            f"Of {len(ratios)} cases, {sum(ratio >= 1 for ratio in ratios)} are won, and "
            f"{sum(ratio < 0.85 for ratio in ratios)} are under 0.85. The ten worst:",
            case_table(race, ranked[:10]),
            *fixed_order_lines(race, outcomes),
        ]
    )


def section(race: Race, outcomes: list[Outcome]) -> str:
    if race.is_sweep:
        return sweep_section(race, outcomes)
    parts = [
        f"## {race.title}",
        group_table(race, outcomes),
        *fixed_order_lines(race, outcomes),
        case_table(race, outcomes),
    ]
    if len(race.rivals) > 1:
        parts.append(folded("Every contender", full_table(race, outcomes)))
    return "\n\n".join(parts)
