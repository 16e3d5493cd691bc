"""The products that are raced, and each group's target."""

import csv
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    """C[m, n] = A B, row-major; a `t` in `layout` means that operand is stored transposed."""

    group: str
    type: str
    m: int
    n: int
    k: int
    layout: str
    b: str
    """`plain`, `packed` (may be prepared beforehand) or `cold` (packed, and read from memory)."""

    @property
    def name(self) -> str:
        kind = "" if self.b == "plain" else f" {self.b}"
        return f"{self.type} {self.m}x{self.n}x{self.k} {self.layout}{kind}"

    def gflops(self, seconds: float) -> float:
        return 2e-9 * self.m * self.n * self.k / seconds


@dataclass(frozen=True)
class Target:
    """The least ratio to the best peer: a group's geometric mean, and its worst case."""

    mean: float
    worst: float | None = None


TARGETS = {
    "large": Target(1.03, 0.97),
    "small": Target(1.3, 1.0),
    "deep": Target(1.5, 1.1),
    "skinny": Target(1.3, 0.9),
    "prefill": Target(1.15, 0.97),
    "decode": Target(1.4, 1.05),
    "fp8": Target(8, 2.5),
    "int8": Target(0.95, 0.75),
    "int4": Target(2.0, 1.2),
}
ONE_THREAD_TARGETS = TARGETS | {"deep": Target(1.25, 1.0)}
PLAN_TARGETS = {"small": Target(0.95)}
SCHEDULE_TARGETS = dict.fromkeys(TARGETS, Target(0.95, 0.95))


def load(path: Path) -> list[Case]:
    with path.open(newline="") as file:
        return [
            Case(r["group"], r["type"], int(r["m"]), int(r["n"]), int(r["k"]), r["layout"], r["b"])
            for r in csv.DictReader(file)
        ]
