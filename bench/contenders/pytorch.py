"""PyTorch as a contender."""

import itertools
import mmap

import torch
from protocol import Case, Runner, serve

TYPES = {"f64": torch.float64, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def allocate(rows: int, columns: int, dtype: torch.dtype, transposed: bool) -> torch.Tensor:
    """A matrix with the same huge-page advice that the other contenders' have."""
    size = rows * columns * dtype.itemsize + (2 << 20)
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    flat = torch.frombuffer(memory, dtype=dtype, count=rows * columns)
    return flat.view(columns, rows).T if transposed else flat.view(rows, columns)


def prepare(case: Case) -> Runner | None:
    """Its output has the operands' type: PyTorch has no other."""
    if case.type not in TYPES:
        return None
    dtype, layout, m, n, k = TYPES[case.type], case.layout, case.m, case.n, case.k
    a = allocate(m, k, dtype, layout[0] == "t").uniform_(-1, 1)
    b = allocate(k, n, dtype, layout[1] == "t").uniform_(-1, 1)
    c = allocate(m, n, dtype, transposed=False)
    spare = case.copies(b.nbytes) - 1
    copies = itertools.cycle(
        [b] + [allocate(k, n, dtype, layout[1] == "t").copy_(b) for _ in range(spare)]
    )

    def call() -> object:
        return torch.mm(a, next(copies), out=c)

    call()
    rows, columns = a[-4:].double(), b[:, -4:].double()
    errors = (c[-4:, -4:] - rows @ columns).abs() / (rows.abs() @ columns.abs())
    return Runner(call, float(errors.max()))


if __name__ == "__main__":
    serve(torch.__version__, prepare)
