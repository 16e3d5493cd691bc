"""FBGEMM as a contender for int8, through PyTorch's quantized linear layer."""

import itertools
import warnings

import torch
from protocol import Case, Runner, serve


def prepare(case: Case) -> Runner | None:
    """Its output is rounded to u8: PyTorch has no other for these operands."""
    if case.type != "int8" or case.b == "plain":
        return None
    a = torch.randint(0, 256, (case.m, case.k)).float()
    b = torch.randint(-128, 128, (case.n, case.k)).float()
    codes = torch.quantize_per_tensor(a, 1.0, 0, torch.quint8)
    weights = torch.quantize_per_tensor(b, 1.0, 0, torch.qint8)
    packed = [torch.ops.quantized.linear_prepack(weights) for _ in range(case.copies(b.numel()))]
    copies = itertools.cycle(packed)
    linear = torch.ops.quantized.linear.default
    rows, columns = a[-4:].double(), b[-4:].double().T
    exact = rows @ columns
    step = float(exact.abs().max()) / 100

    def call() -> torch.Tensor:
        result: torch.Tensor = linear(codes, next(copies), step, 128)
        return result

    beyond_rounding = ((call().dequantize()[-4:, -4:] - exact).abs() - 0.501 * step).clamp_min(0)
    return Runner(call, float((beyond_rounding / (rows @ columns.abs())).max()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Quantized tensors are deprecated.
    torch.backends.quantized.engine = "fbgemm"
    serve(f"in PyTorch {torch.__version__}", prepare)
