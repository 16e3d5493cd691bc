"""The differentiable product, as an operator that torch.compile and torch.export keep whole."""

from typing import Any

import torch

import tilemul
from tilemul import _arrays, _tilemul
from tilemul._operand import Operand

from ._modes import is_recording, unseen_by_torchscript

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
    ctx.dtype, ctx.determinism = output.dtype, inputs[4]


def _gradient_for(
    operand: torch.Tensor, left: torch.Tensor, right: torch.Tensor, determinism: str | None
) -> torch.Tensor:
    """left @ right, summed over the axes along which `operand` was broadcast, and rounded once."""
    wide = torch.float64 if torch.float64 in (left.dtype, right.dtype) else torch.float32
    product: torch.Tensor = _product(left, right, wide, "full", determinism)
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


class _Product(torch.autograd.Function):
    """Adds what an operator cannot be given: forward mode, and the transforms of torch.func."""

    generate_vmap_rule = True
    backward = staticmethod(_backward)

    @staticmethod
    def forward(*inputs: Any) -> Any:
        return torch.ops.tilemul.matmul(*inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        _save(ctx, inputs, output)
        ctx.save_for_forward(*inputs[:2])

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> torch.Tensor:
        a, b = ctx.saved_tensors
        pairs = [
            pair
            for pair in ((tangents[0], b), (a, tangents[1]))
            if all(x is not None for x in pair)
        ]
        first, *others = (_product(*pair, ctx.dtype, "full", ctx.determinism) for pair in pairs)
        return sum(others, first)


def _product(*inputs: Any) -> torch.Tensor:
    result: torch.Tensor = (torch.ops.tilemul.matmul if is_recording() else _Product.apply)(*inputs)
    return result


class _TimesConstant(torch.autograd.Function):
    """A product with a Quantized or a Packed, which no operator's schema can name."""

    @staticmethod
    def forward(a: torch.Tensor, b: Any, options: dict[str, Any]) -> Any:
        if _arrays.has_proxy_mode():
            raise ValueError(
                f"b is a {type(b).__name__}, which a graph cannot hold; use a layer that "
                "tilemul.torch.convert made, or a tensor of its values"
            )
        with unseen_by_torchscript():
            return tilemul.matmul(a, b, **options)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        a, ctx.constant, options = inputs
        ctx.shape, ctx.options = a.shape, options | {"out_dtype": output.dtype, "precision": "full"}

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        wide = torch.promote_types(gradient.dtype, torch.float32)
        product = _TimesConstant.apply(gradient, ctx.constant.T, ctx.options | {"out_dtype": wide})
        return product.sum_to_size(ctx.shape), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        return _TimesConstant.apply(tangents[0], ctx.constant, ctx.options)

    @staticmethod
    def vmap(info: Any, dimensions: tuple[Any, ...], a: torch.Tensor, *rest: Any) -> Any:
        rows = a.unbind(dimensions[0])
        return torch.stack([_TimesConstant.apply(each, *rest) for each in rows]), 0


def _require_constant(b: Operand) -> None:
    for name in ("data", "scale", "global_scale"):
        if getattr(getattr(b, name, None), "requires_grad", False) and torch.is_grad_enabled():
            raise ValueError(f"b's {name} requires a gradient, but b is a constant; detach it")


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
    if out_dtype is not None and not isinstance(out_dtype, torch.dtype):
        raise TypeError(f"out_dtype is {out_dtype!r}; give a torch.dtype")
    rows = a.unsqueeze(0) if a.ndim == 1 else a
    result: torch.Tensor
    if isinstance(b, torch.Tensor):
        columns = b.unsqueeze(1) if b.ndim == 1 else b
        result = _product(rows, columns, out_dtype, precision, determinism)
    elif b.ndim == 1:
        raise ValueError(f"b has shape {b.shape}; give its codes the shape [K, 1]")
    else:
        _require_constant(b)
        options = {"out_dtype": out_dtype, "precision": precision, "determinism": determinism}
        result = _TimesConstant.apply(rows, b, options)
    vector_axes = [axis for axis, operand in ((-2, a), (-1, b)) if operand.ndim == 1]
    return torch.squeeze(result, vector_axes) if vector_axes else result
