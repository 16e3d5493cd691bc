"""x @ W + bias, where W is a packed file's bytes in a tensor, as a differentiable operator."""

from typing import Any

import torch

from tilemul import _tilemul

from ._modes import is_recording, is_unobserved

torch.library.define(
    "tilemul::linear",
    "(Tensor x, Tensor packed, Tensor? bias, SymInt features, bool transposed, str precision)"
    " -> Tensor",
)


def _multiply(
    x: torch.Tensor,
    packed: torch.Tensor,
    bias: torch.Tensor | None,
    features: int,
    transposed: bool,
    precision: str,
) -> torch.Tensor:
    """The operator's work, with gradients off. It calls the extension directly, to save time."""
    if not x.is_floating_point():
        raise TypeError(f"the layer's input is {x.dtype}; convert it to a float type")
    # Opened anew each time, since PyTorch may move or replace a buffer's memory.
    weights = _tilemul.Storage.from_bytes(packed, False)
    # fmt: off
    keywords = (None, x.dtype, 1.0, 0.0, bias, None, None, None, True, precision, None, "auto",
                None, None)
    # fmt: on
    try:
        y: torch.Tensor = _tilemul.matmul(
            x, weights.transposed() if transposed else weights, keywords
        )
    except ValueError as error:
        raise ValueError(f"{error} (a is the layer's input, and b its weights)") from None
    return y


def _multiply_detached(
    x: torch.Tensor, packed: torch.Tensor, bias: torch.Tensor | None, *rest: Any
) -> torch.Tensor:
    return _multiply(x.detach(), packed, None if bias is None else bias.detach(), *rest)


def _describe(
    x: torch.Tensor, packed: torch.Tensor, bias: torch.Tensor | None, features: int, *rest: Any
) -> torch.Tensor:
    return x.new_empty((*x.shape[:-1], features))


def _save(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    x, packed, _, _, ctx.transposed, _ = inputs
    ctx.save_for_backward(packed)
    ctx.features = x.shape[-1]


def _backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    (packed,) = ctx.saved_tensors
    for_x = for_bias = None
    if ctx.needs_input_grad[0]:
        for_x = linear(gradient, packed, None, ctx.features, not ctx.transposed, "full")
    if ctx.needs_input_grad[2]:
        for_bias = gradient.sum_to_size(gradient.shape[-1])
    return for_x, None, for_bias, None, None, None


torch.library.impl("tilemul::linear", "default", _multiply_detached)
torch.library.register_fake("tilemul::linear", _describe)
torch.library.register_autograd("tilemul::linear", _backward, setup_context=_save)


class _Linear(torch.autograd.Function):
    """Adds what an operator cannot be given: forward mode, and the transforms of torch.func."""

    generate_vmap_rule = True
    backward = staticmethod(_backward)

    @staticmethod
    def forward(*inputs: Any) -> Any:
        return torch.ops.tilemul.linear(*inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        _save(ctx, inputs, output)
        ctx.save_for_forward(inputs[1])
        ctx.outputs = output.shape[-1]

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> torch.Tensor:
        (packed,) = ctx.saved_tensors
        return linear(tangents[0], packed, tangents[2], ctx.outputs, ctx.transposed, "full")


def linear(x: torch.Tensor, *rest: Any) -> torch.Tensor:
    """Takes the operator's arguments."""
    # The dispatcher takes as long as a small layer's product.
    if is_unobserved(x):
        return _multiply(x, *rest)
    is_symbolic = is_recording() or not isinstance(x, torch.Tensor)
    y: torch.Tensor = (torch.ops.tilemul.linear if is_symbolic else _Linear.apply)(x, *rest)
    return y
