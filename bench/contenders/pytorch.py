"""PyTorch as a contender."""

import itertools
import mmap

import torch
from protocol import Case, Runner, serve

TYPES = {"f64": torch.float64, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def allocate(case: Case, rows: int, columns: int, form: str) -> torch.Tensor:
    """Matrices with the same huge-page advice that the other contenders' have."""
    dtype, count = TYPES[case.type], case.batch * rows * columns
    size = count * dtype.itemsize + (2 << 20)
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    flat = torch.frombuffer(memory, dtype=dtype, count=count)
    batch = flat.view(-1, columns, rows).mT if form == "t" else flat.view(-1, rows, columns)
    return batch.squeeze(0)


def prepare(case: Case) -> Runner | None:
    """Its output has the operands' type: PyTorch has no other."""
    if case.type not in TYPES:
        return None
    layout, m, n, k = case.layout, case.m, case.n, case.k
    a = allocate(case, m, k, layout[0]).uniform_(-1, 1)
    b = allocate(case, k, n, layout[1]).uniform_(-1, 1)
    c = allocate(case, m, n, "n")
    spare = case.copies(b.nbytes) - 1
    copies = itertools.cycle([b] + [allocate(case, k, n, layout[1]).copy_(b) for _ in range(spare)])
    multiply = torch.mm if case.batch == 1 else torch.bmm

    def call() -> object:
        return multiply(a, next(copies), out=c)

    call()
    rows, columns = a[..., -4:, :].double(), b[..., -4:].double()
    magnitudes = (rows.abs() @ columns.abs()).clamp_min(torch.finfo(torch.float64).tiny)
    errors = (c[..., -4:, -4:] - rows @ columns).abs() / magnitudes
    return Runner(call, float(errors.max()))


if __name__ == "__main__":
    serve(torch.__version__, prepare)
