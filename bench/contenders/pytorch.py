"""PyTorch as a contender. It speaks the protocol that harness.cpp describes."""

import itertools
import mmap
import sys
import time
from collections.abc import Callable

import torch

TYPES = {"f64": torch.float64, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
COLD_BYTES = 200_000_000


def allocate(rows: int, columns: int, dtype: torch.dtype, transposed: bool) -> torch.Tensor:
    """A matrix with the same huge-page advice that the other contenders' have."""
    size = rows * columns * dtype.itemsize + (2 << 20)
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    flat = torch.frombuffer(memory, dtype=dtype, count=rows * columns)
    return flat.view(columns, rows).T if transposed else flat.view(rows, columns)


def prepare(fields: list[str]) -> tuple[Callable[[], object], float]:
    """Returns the call and its error. Its output has the operands' type: PyTorch has no other."""
    dtype, layout, b_kind = TYPES[fields[0]], fields[4], fields[5]
    m, n, k = map(int, fields[1:4])
    a = allocate(m, k, dtype, layout[0] == "t").uniform_(-1, 1)
    b = allocate(k, n, dtype, layout[1] == "t").uniform_(-1, 1)
    c = allocate(m, n, dtype, transposed=False)
    spare = COLD_BYTES // b.nbytes if b_kind == "cold" else 0
    copies = itertools.cycle(
        [b] + [allocate(k, n, dtype, layout[1] == "t").copy_(b) for _ in range(spare)]
    )

    def call() -> object:
        return torch.mm(a, next(copies), out=c)

    call()
    rows, columns = a[-4:].double(), b[:, -4:].double()
    errors = (c[-4:, -4:] - rows @ columns).abs() / (rows.abs() @ columns.abs())
    return call, float(errors.max())


def measure(call: Callable[[], object], duration: float) -> float:
    start = time.perf_counter()
    calls = 0
    while (took := time.perf_counter() - start) < duration or calls == 0:
        call()
        calls += 1
    return took / calls


def main() -> None:
    print(torch.__version__, flush=True)
    call: Callable[[], object] = object
    estimate = 0.0
    for line in sys.stdin:
        command, *fields = line.split()
        if command == "case":
            call, error = prepare(fields)
            estimate = 0.0
            print("ready", error, flush=True)
            continue
        duration = float(fields[0])
        if estimate < duration:
            measure(call, duration / 4)
        estimate = measure(call, duration)
        print(estimate, flush=True)


if __name__ == "__main__":
    main()
