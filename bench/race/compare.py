"""Races two builds of tilemul against each other, and lists the cases that moved."""

import argparse
import os
import re
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from race import cases, method, report, sweep
from race.cases import Case
from race.contender import Entry

BENCH = Path(__file__).resolve().parent.parent
# Where a process's memory lies can bias all of its rounds, so a change must show in this many pairs
# of fresh processes.
TRIALS = 4

Trial = Callable[[list[Case]], dict[Case, float]]
"""Races cases in new processes, and gives the ratio of each that the base could run."""


@dataclass
class Comparison:
    case: Case
    ratios: list[float] = field(default_factory=list)

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    def has_moved(self, threshold: float) -> bool:
        """Whether every trial so far is beyond the threshold, on the same side."""
        return min(self.ratios) > 1 + threshold or max(self.ratios) < 1 / (1 + threshold)


def compare(listed: list[Case], trial: Trial, threshold: float) -> list[Comparison]:
    """Only the cases that still seem to have moved are raced again."""
    found: dict[Case, Comparison] = {}
    for _ in range(TRIALS):
        for case, ratio in trial(listed).items():
            found.setdefault(case, Comparison(case)).ratios.append(ratio)
        listed = [case for case, each in found.items() if each.has_moved(threshold)]
        if not listed:
            break
    return list(found.values())


def section(title: str, listed: list[Case], found: list[Comparison], threshold: float) -> str:
    groups = []
    for group in dict.fromkeys(each.case.group for each in found):
        # The first trial alone, since the later ones were chosen for being far from 1.
        ratios = [each.ratios[0] for each in found if each.case.group == group]
        groups.append([group, str(len(ratios)), f"{statistics.geometric_mean(ratios):.3f}"])
    moved = sorted((each for each in found if each.has_moved(threshold)), key=lambda c: c.ratio)
    slower = sum(each.ratio < 1 for each in moved)
    parts = [
        f"## {title}",
        report.table(["Group", "Cases", "Geometric mean"], groups),
        f"Of {len(found)} cases, {slower} are slower and {len(moved) - slower} are faster by over "
        f"{threshold:.0%} in each of {TRIALS} trials.",
    ]
    if moved:
        rows = (
            [
                c.case.name,
                c.case.group,
                *map(report.number, (c.ratio, min(c.ratios), max(c.ratios))),
            ]
            for c in moved
        )
        parts.append(report.table(["Case", "Group", "Ratio", "Least", "Most"], rows))
    ran = {each.case for each in found}
    if missed := [case.name for case in listed if case not in ran]:
        parts.append(f"The base did not run, or was wrong on: {', '.join(missed)}.")
    return "\n\n".join(parts)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m race.compare", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build folder")
    parser.add_argument("--base", type=Path, required=True, help="the one to compare it with")
    parser.add_argument("--out", type=Path, required=True, help="the folder for compare.md")
    parser.add_argument("--cases", type=Path, default=BENCH / "cases.csv")
    parser.add_argument("--match", default="", help="only cases whose group or name matches")
    parser.add_argument("--seed", type=int, default=1, help="of the sweep's random shapes")
    parser.add_argument("--count", type=int, default=90, help="how many of those")
    parser.add_argument("--threads", type=int, nargs="+", help="by default all cores, and one")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--threshold", type=float, default=0.05, help="the least change listed")
    return parser.parse_args()


def trial_for(arguments: argparse.Namespace, threads: int) -> Trial:
    ours, base = (
        Entry(name, (build / "bench/contender_tilemul",))
        for name, build in (("this", arguments.build), ("base", arguments.base))
    )
    for entry in (ours, base):
        if not Path(entry.command[0]).exists():
            sys.exit(f"{entry.command[0]} is missing; build it with the bench preset")

    def trial(listed: list[Case]) -> dict[Case, float]:
        print(f"\n{len(listed)} cases on {threads} threads: case, ratio, GFLOP/s", flush=True)
        race = method.Race("", threads, listed, ours, [base], {}, rivals_are_peers=False)
        ratios = {}
        for outcome in method.run(race, arguments.rounds, {}):
            print(report.progress(outcome), flush=True)
            if ratio := outcome.ratio():
                ratios[outcome.case] = ratio
        return ratios

    return trial


def main() -> None:
    arguments = parse_arguments()
    drawn = sweep.random_cases(arguments.count, arguments.seed)
    every = [*cases.load(arguments.cases), *(replace(c, group=f"sweep {c.type}") for c in drawn)]
    listed = [case for case in every if re.search(arguments.match, f"{case.group} {case.name}")]
    if not listed:
        sys.exit("there is no case to race; check --match, --cases and --count")
    sections = ["# Two builds compared", "A ratio is this build's speed over the base's."]
    for threads in dict.fromkeys(arguments.threads or [len(os.sched_getaffinity(0)), 1]):
        found = compare(listed, trial_for(arguments, threads), arguments.threshold)
        title = "One thread" if threads == 1 else f"{threads} threads"
        sections.append(section(title, listed, found, arguments.threshold))
    page = "\n\n".join(sections) + "\n"
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "compare.md").write_text(page)
    print(f"\n{page}\nWrote this to {arguments.out / 'compare.md'}")


if __name__ == "__main__":
    main()
