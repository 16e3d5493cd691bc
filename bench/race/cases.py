"""The products that are raced, and each group's target."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Case:
    """C[m, n] = A B, row-major; a `t` in `layout` means that A, B or C is stored transposed."""

    group: str
    type: str
    m: int
    n: int
    k: int
    layout: str
    b: str
    """`plain`, `packed` (may be prepared beforehand) or `cold` (packed, and read from memory)."""
    batch: int = 1

    @property
    def name(self) -> str:
        kind = "" if self.b == "plain" else f" {self.b}"
        count = "" if self.batch == 1 else f"{self.batch} of "
        return f"{self.type} {count}{self.m}x{self.n}x{self.k} {self.layout}{kind}"

    @property
    def is_plain_matrix_vector(self) -> bool:
        return self.b == "plain" and 1 in (self.m, self.n)

    def with_row_major_output(self) -> "Case":
        """C' = B'A' does the same work in the same memory."""
        if self.layout[2:] != "t":
            return self
        turned = {"n": "t", "t": "n"}
        return replace(
            self, m=self.n, n=self.m, layout=turned[self.layout[1]] + turned[self.layout[0]]
        )

    def gflops(self, seconds: float) -> float:
        return 2e-9 * self.batch * self.m * self.n * self.k / seconds


@dataclass(frozen=True)
class Target:
    """The least ratio to the best peer: a group's geometric mean, and its worst case."""

    mean: float | None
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
            Case(
                *(row["group"], row["type"], int(row["m"]), int(row["n"]), int(row["k"])),
                *(row["layout"], row["b"], int(row.get("batch") or 1)),
            )
            for row in csv.DictReader(file)
        ]
