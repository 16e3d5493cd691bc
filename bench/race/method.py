"""The race itself: short rounds in random order, compared round by round."""

import random
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace

from race.cases import Case, Target
from race.contender import Contender, ContenderError, Entry

ROUND_SECONDS = 0.02
# In a sweep, a rival drops out if after so many rounds it has taken so many times the best's time.
HOPELESS = {1: 4.0, 2: 1.6}
# Or if setting up a case takes it these seconds, plus this many times as long as it takes us.
PATIENCE = (5.0, 10.0)
FRESH_TRIALS = 3
# Far above any rounding error, even of a bf16 output; a wrong product is near 1 / sqrt(K).
WRONG_ANSWER = {"f64": 1e-12, "f32": 1e-4, "f16": 1e-3, "bf16": 2e-3}
WRONG_ANSWER |= {"fp8": 1e-4, "int8": 0, "int4": 2e-3}


@dataclass
class Race:
    """`ours` against the best of `rivals`; `extras` are timed and shown but are not rivals."""

    title: str
    threads: int
    cases: list[Case]
    ours: Entry
    rivals: list[Entry]
    targets: dict[str, Target]
    extras: list[Entry] = field(default_factory=list)
    in_free_order: Entry | None = None
    """Counts in place of `ours` on the cases that wait on the fixed order."""
    is_sweep: bool = False
    rivals_are_peers: bool = True
    """Otherwise they are other builds of tilemul, and get exactly our case."""


@dataclass
class Outcome:
    case: Case
    ours: str
    rivals: list[str]
    seconds: dict[str, list[float]]
    errors: dict[str, float]
    again: float | None = None
    """The median ratio of further races, each in fresh processes."""

    def label(self, race: Race) -> str:
        """The case, and the mode that was counted if it is not the usual one."""
        return self.case.name + ("" if self.ours == race.ours.name else f", {self.ours}")

    def gflops(self, name: str) -> float:
        return self.case.gflops(statistics.median(self.seconds[name]))

    def speedup(self, name: str, over: str) -> float:
        """The median of the per-round ratios, which a drifting machine barely moves."""
        rounds = zip(self.seconds[name], self.seconds[over], strict=True)
        return statistics.median(theirs / mine for mine, theirs in rounds)

    def correct(self, name: str) -> bool:
        # PyTorch rounds its output to bf16, and at a small K that error is not averaged out.
        slack = 2 if self.case.type == "bf16" and name in self.rivals else 1
        return self.errors[name] <= slack * WRONG_ANSWER[self.case.type]

    @property
    def best_rival(self) -> str | None:
        # Without VNNI every int8 rival saturates, and is raced all the same.
        excused = self.case.type == "int8"
        ran = [r for r in self.rivals if r in self.seconds and (excused or self.correct(r))]
        return min(ran, key=lambda name: self.speedup(self.ours, name), default=None)

    def ratio(self, name: str | None = None) -> float | None:
        best = self.best_rival
        return None if best is None else self.speedup(name or self.ours, best)


def still_in(outcome: Outcome, hopeless: float) -> list[str]:
    best = outcome.seconds[outcome.best_rival or outcome.ours]
    return [
        name
        for name, seconds in outcome.seconds.items()
        if name not in outcome.rivals or min(seconds) < hopeless * min(best)
    ]


def prepare_rival(rival: Contender, case: Case, patience: float | None) -> float | None:
    """One that crashes or stalls misses only this case."""
    try:
        return rival.prepare(case, patience)
    except ContenderError as reason:
        print(reason, file=sys.stderr)
        rival.close()
        rival.start()
        return None


def run_case(
    race: Race, case: Case, contenders: list[Contender], rounds: int, order: random.Random
) -> Outcome:
    rivals = [entry.name for entry in race.rivals]
    ours = (case.waits_on_fixed_order and race.in_free_order) or race.ours
    entered = [ours.name, race.ours.name, *(entry.name for entry in race.extras), *rivals]
    # No peer is held back by a transposed output.
    theirs = case.with_row_major_output() if race.rivals_are_peers else case
    errors = {}
    patience = None
    for contender in contenders:
        if contender.name not in entered:
            continue
        if contender.name in rivals:
            error = prepare_rival(contender, theirs, patience if race.is_sweep else None)
        else:
            start = time.perf_counter()
            error = contender.prepare(case)
            patience = PATIENCE[0] + PATIENCE[1] * (time.perf_counter() - start)
        if error is not None:
            errors[contender.name] = error
    outcome = Outcome(case, ours.name, rivals, {name: [] for name in errors}, errors)
    for name in (ours.name, race.ours.name):
        if not outcome.correct(name):
            raise RuntimeError(f"{name} is wrong on {case.name}: {errors}")
    for number in range(rounds):
        if race.is_sweep and number in HOPELESS:
            names = still_in(outcome, HOPELESS[number])
            outcome.seconds = {name: outcome.seconds[name] for name in names}
        running = [contender for contender in contenders if contender.name in outcome.seconds]
        order.shuffle(running)
        for contender in running:
            outcome.seconds[contender.name].append(contender.time(ROUND_SECONDS))
    return outcome


def run(race: Race, rounds: int, versions: dict[str, str]) -> Iterator[Outcome]:
    """Yields each case's outcome, and notes every contender's version."""
    order = random.Random(0)
    with ExitStack() as stack:
        contenders = []
        entries = dict.fromkeys([race.ours, race.in_free_order, *race.extras, *race.rivals])
        for entry in filter(None, entries):
            try:
                contenders.append(stack.enter_context(closing(Contender(entry, race.threads))))
                versions[entry.name] = contenders[-1].version
            except (FileNotFoundError, ContenderError) as reason:
                if entry is race.ours:
                    raise
                print(f"{entry.name} is missing: {reason}", file=sys.stderr)
                versions[entry.name] = "**missing**"
        for case in race.cases:
            yield run_case(race, case, contenders, rounds, order)


def race_again(race: Race, outcomes: list[Outcome], rounds: int) -> None:
    """The worst of many cases are partly the unluckiest, and luck lasts as long as a process."""
    close = {name for outcome in outcomes for name in outcome.seconds}
    rivals = [rival for rival in race.rivals if rival.name in close]
    rematch = replace(race, cases=[outcome.case for outcome in outcomes], rivals=rivals)
    trials = [list(run(rematch, rounds, {})) for _ in range(FRESH_TRIALS)]
    for outcome, *others in zip(outcomes, *trials, strict=True):
        ratios = [ratio for other in others if (ratio := other.ratio())]
        outcome.again = statistics.median(ratios) if ratios else None
