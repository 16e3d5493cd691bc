"""The race itself: short rounds in random order, compared round by round."""

import random
import statistics
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from race.cases import Case, Target
from race.contender import Contender, ContenderError, Entry

ROUND_SECONDS = 0.02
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


@dataclass
class Outcome:
    case: Case
    ours: str
    rivals: list[str]
    seconds: dict[str, list[float]]
    errors: dict[str, float]

    def gflops(self, name: str) -> float:
        return self.case.gflops(statistics.median(self.seconds[name]))

    def speedup(self, name: str, over: str) -> float:
        """The median of the per-round ratios, which a drifting machine barely moves."""
        rounds = zip(self.seconds[name], self.seconds[over], strict=True)
        return statistics.median(theirs / mine for mine, theirs in rounds)

    def correct(self, name: str) -> bool:
        return self.errors[name] <= WRONG_ANSWER[self.case.type]

    @property
    def best_rival(self) -> str | None:
        # Without VNNI every int8 rival saturates, and is raced all the same.
        excused = self.case.type == "int8"
        ran = [r for r in self.rivals if r in self.seconds and (excused or self.correct(r))]
        return min(ran, key=lambda name: self.speedup(self.ours, name), default=None)

    def ratio(self, name: str | None = None) -> float | None:
        best = self.best_rival
        return None if best is None else self.speedup(name or self.ours, best)


def run(race: Race, rounds: int, versions: dict[str, str]) -> Iterator[Outcome]:
    """Yields each case's outcome, and notes every contender's version."""
    order = random.Random(0)
    with ExitStack() as stack:
        contenders = []
        for entry in (race.ours, *race.extras, *race.rivals):
            try:
                contenders.append(stack.enter_context(closing(Contender(entry, race.threads))))
                versions[entry.name] = contenders[-1].version
            except (FileNotFoundError, ContenderError) as reason:
                if entry is race.ours:
                    raise
                print(f"{entry.name} is missing: {reason}", file=sys.stderr)
                versions[entry.name] = "**missing**"
        for case in race.cases:
            errors = {c.name: error for c in contenders if (error := c.prepare(case)) is not None}
            running = [contender for contender in contenders if contender.name in errors]
            seconds: dict[str, list[float]] = {contender.name: [] for contender in running}
            for _ in range(rounds):
                order.shuffle(running)
                for contender in running:
                    seconds[contender.name].append(contender.time(ROUND_SECONDS))
            rivals = [entry.name for entry in race.rivals]
            outcome = Outcome(case, race.ours.name, rivals, seconds, errors)
            if not outcome.correct(race.ours.name):
                raise RuntimeError(f"{race.ours.name} is wrong on {case.name}: {errors}")
            yield outcome
