"""The products that are raced, and each group's target."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

FEW_LINES = 8
FIXED_ORDER_FLOOR = 0.6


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
    def waits_on_fixed_order(self) -> bool:
        """Floats with a few rows or columns, whose unpacked operands both run along K."""
        is_float = self.type in ("f64", "f32", "f16", "bf16")
        along_k = (self.layout[0] == "n" or self.m == 1) and (self.layout[1] == "t" or self.n == 1)
        return is_float and self.b == "plain" and min(self.m, self.n) <= FEW_LINES and along_k

    def with_row_major_output(self) -> "Case":
        """C' = B'A' does the same work in the same memory."""
        if self.layout[2:] != "t":
            return self
        turned = {"n": "t", "t": "n"}
        return replace(
            self, m=self.n, n=self.m, layout=turned[self.layout[1]] + turned[self.layout[0]]
        )

    @property
    def multiply_adds(self) -> int:
        return self.batch * self.m * self.n * self.k

    def gflops(self, seconds: float) -> float:
        return 2e-9 * self.multiply_adds / seconds


@dataclass(frozen=True)
class Target:
    """The least ratio to the best peer: a group's geometric mean, and its worst case."""

    mean: float | None
    worst: float | None = None


TARGETS = {
    "large": Target(0.99, 0.96),
    "small": Target(1.05, 0.9),
    "deep": Target(1.05, 0.95),
    "skinny": Target(1.1, 0.9),
    "prefill": Target(1.0, 0.9),
    "decode": Target(1.15, 1.0),
    "int8": Target(1.1, 0.95),
}
# Without VNNI the peers saturate, which takes fewer instructions than an exact sum.
TARGETS_WITHOUT_VNNI = TARGETS | {"int8": Target(0.9, 0.75)}
PLAN_TARGETS = {"small": Target(0.95)}
SCHEDULE_TARGETS = dict.fromkeys([*TARGETS, "fp8", "int4"], Target(0.95, 0.95))


def load(path: Path) -> list[Case]:
    with path.open(newline="") as file:
        return [
            Case(
                *(row["group"], row["type"], int(row["m"]), int(row["n"]), int(row["k"])),
                *(row["layout"], row["b"], int(row.get("batch") or 1)),
            )
            for row in csv.DictReader(file)
        ]
