"""The differentiable product, as an operator that torch.compile and torch.export keep whole."""

from typing import Any

import torch

import tilemul
from tilemul import _arrays, _tilemul
from tilemul._operand import Operand

torch.library.define(
    "tilemul::matmul",
    "(Tensor a, Tensor b, ScalarType? out_dtype, str precision, str? determinism) -> Tensor",
)


def _multiply(
    a: torch.Tensor,
    b: torch.Tensor,
    out_dtype: torch.dtype | None,
    precision: str,
    determinism: str | None,
) -> torch.Tensor:
    result: torch.Tensor = tilemul.matmul(
        a.detach(), b.detach(), out_dtype=out_dtype, precision=precision, determinism=determinism
    )
    return result


def _describe(
    a: torch.Tensor,
    b: torch.Tensor,
    out_dtype: torch.dtype | None,
    precision: str,
    determinism: str | None,
) -> torch.Tensor:
    dtype = out_dtype or _arrays.torch_dtype(_tilemul.result_type(a.dtype, b.dtype))
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return a.new_empty((*batch, a.shape[-2], b.shape[-1]), dtype=dtype)


def _save(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.determinism = inputs[4]


def _gradient_for(
    operand: torch.Tensor, left: torch.Tensor, right: torch.Tensor, determinism: str | None
) -> torch.Tensor:
    """left @ right, summed over the axes along which `operand` was broadcast, and rounded once."""
    wide = torch.float64 if torch.float64 in (left.dtype, right.dtype) else torch.float32
    product: torch.Tensor = torch.ops.tilemul.matmul(left, right, wide, "full", determinism)
    return product.sum_to_size(operand.shape).to(operand.dtype)


def _backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    a, b = ctx.saved_tensors
    for_a = for_b = None
    if ctx.needs_input_grad[0]:
        for_a = _gradient_for(a, gradient, b.mT, ctx.determinism)
    if ctx.needs_input_grad[1]:
        if b.ndim == 2:
            # One long sum, instead of a copy of the gradient for each item of the batch.
            a, gradient = a.flatten(0, -2), gradient.flatten(0, -2)
        for_b = _gradient_for(b, a.mT, gradient, ctx.determinism)
    return for_a, for_b, None, None, None


torch.library.impl("tilemul::matmul", "default", _multiply)
torch.library.register_fake("tilemul::matmul", _describe)
torch.library.register_autograd("tilemul::matmul", _backward, setup_context=_save)


class _TimesConstant(torch.autograd.Function):
    """A product with a Quantized or a Packed, which no operator's schema can name."""

    @staticmethod
    def forward(ctx: Any, a: torch.Tensor, b: Any, options: dict[str, Any]) -> Any:
        ctx.constant, ctx.shape, ctx.determinism = b, a.shape, options.get("determinism")
        return tilemul.matmul(a, b, **options)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        wide = torch.promote_types(gradient.dtype, torch.float32)
        options = {"out_dtype": wide, "determinism": ctx.determinism}
        product = _TimesConstant.apply(gradient, ctx.constant.T, options)
        return product.sum_to_size(ctx.shape), None, None


def matmul(
    a: torch.Tensor,
    b: torch.Tensor | tilemul.Quantized | tilemul.Packed,
    *,
    out_dtype: torch.dtype | None = None,
    precision: str = "full",
    determinism: str | None = None,
) -> torch.Tensor:
    """`tilemul.matmul` with gradients, to any order, for each operand that is a tensor.

    Gradients are products at full precision: a lower `precision` is passed straight through.
    """
    if not isinstance(a, torch.Tensor) or not isinstance(b, torch.Tensor | Operand):
        raise TypeError(
            f"a is a {type(a).__name__} and b a {type(b).__name__}; give a tensor, and a tensor, "
            "a Quantized or a Packed"
        )
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("an operand is a scalar; give it at least one dimension")
    rows = a.unsqueeze(0) if a.ndim == 1 else a
    result: torch.Tensor
    if isinstance(b, torch.Tensor):
        columns = b.unsqueeze(1) if b.ndim == 1 else b
        result = torch.ops.tilemul.matmul(rows, columns, out_dtype, precision, determinism)
    elif b.ndim == 1:
        raise ValueError(f"b has shape {b.shape}; give its codes the shape [K, 1]")
    else:
        options = {"out_dtype": out_dtype, "precision": precision, "determinism": determinism}
        result = _TimesConstant.apply(rows, b, options)
    vector_axes = [axis for axis, operand in ((-2, a), (-1, b)) if operand.ndim == 1]
    return torch.squeeze(result, vector_axes) if vector_axes else result
