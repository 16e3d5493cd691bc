"""Cases that nobody chose: random shapes, and real models' shapes from benchdnn's input files."""

import math
import random
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from race.cases import Case, Target

TYPES = ["f32", "bf16", "int8"]
TARGETS = {"f32": Target(1.1, 0.85), "bf16": Target(1.2, 0.85), "int8": Target(1.05, 0.85)}
TARGETS_WITHOUT_VNNI = TARGETS | {"int8": Target(0.9, 0.7)}
LARGEST_SIZE = 8192
# A model's shape is scaled down to about a tenth of a second, and to 400 MB of f32.
MOST_PRODUCTS = 4e9
MOST_ELEMENTS = 1e8


def random_cases(count: int, seed: int) -> list[Case]:
    """M, N and K are log-uniform, and each of A, B and C is as likely transposed as not."""
    draw = random.Random(seed)
    cases = []
    for index in range(count):
        kind = TYPES[index % len(TYPES)]
        m, n, k = (round(LARGEST_SIZE ** draw.random()) for _ in range(3))
        cases.append(Case(kind, kind, m, n, k, "".join(draw.choices("nt", k=3)), "plain"))
    return sorted(cases, key=lambda case: TYPES.index(case.type))


def scaled_to_fit(case: Case) -> Case:
    """Halves the batch, and once that is gone the largest size."""
    m, n, k = case.m, case.n, case.k
    products, elements = m * n * k, m * k + k * n + m * n
    if case.batch * products <= MOST_PRODUCTS and case.batch * elements <= MOST_ELEMENTS:
        return case
    if case.batch > 1:
        return scaled_to_fit(replace(case, batch=case.batch // 2))
    sizes = [m, n, k]
    sizes[sizes.index(max(sizes))] //= 2
    return scaled_to_fit(replace(case, m=sizes[0], n=sizes[1], k=sizes[2]))


def read_benchdnn(path: Path) -> Iterator[Case]:
    """A broadcast becomes a full batch, and groups of rows become a batch of their mean size."""
    groups: list[int] = []
    for line in path.read_text().splitlines():
        if found := re.match(r"--grouped=\d+:\d+:([\d+]+)", line):
            groups = [int(rows) for rows in found[1].split("+") if int(rows) > 0]
        elif found := re.match(r"(\d+(?:x\d+)+):(\d+(?:x\d+)+)", line):
            a, b = ([int(size) for size in shape.split("x")] for shape in found.groups())
            batch, m = math.prod(map(max, a[:-2], b[:-2])), a[-2]
            if groups:
                batch, m = len(groups), round(sum(groups) / len(groups))
            yield scaled_to_fit(Case("f32", "f32", m, b[-1], a[-1], "nn", "plain", batch))


def model_cases(paths: list[Path]) -> list[Case]:
    shapes = dict.fromkeys(case for path in paths for case in read_benchdnn(path))
    return [replace(case, group=kind, type=kind) for kind in TYPES for case in shapes]
