"""x @ W + bias, where W is a packed file's bytes in a tensor, as a differentiable operator."""

from typing import Any

import torch

from tilemul import _tilemul

torch.library.define(
    "tilemul::linear",
    "(Tensor x, Tensor packed, Tensor? bias, SymInt features, bool transposed, str precision)"
    " -> Tensor",
)


def multiply(
    x: torch.Tensor,
    packed: torch.Tensor,
    bias: torch.Tensor | None,
    features: int,
    transposed: bool,
    precision: str,
) -> torch.Tensor:
    """The operator's work, with gradients off. It calls the extension directly, to save time."""
    # Opened anew each time, since PyTorch may move or replace a buffer's memory.
    weights = _tilemul.Storage.from_bytes(packed, False)
    keywords = (
        None,
        x.dtype,
        1.0,
        0.0,
        bias,
        None,
        None,
        None,
        True,
        precision,
        None,
        "auto",
        None,
    )
    result: torch.Tensor = _tilemul.matmul(
        x, weights.transposed() if transposed else weights, keywords
    )
    return result


def _multiply_detached(
    x: torch.Tensor, packed: torch.Tensor, bias: torch.Tensor | None, *rest: Any
) -> torch.Tensor:
    return multiply(x.detach(), packed, None if bias is None else bias.detach(), *rest)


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
        for_x = torch.ops.tilemul.linear(
            gradient, packed, None, ctx.features, not ctx.transposed, "full"
        )
    if ctx.needs_input_grad[2]:
        for_bias = gradient.sum_to_size(gradient.shape[-1])
    return for_x, None, for_bias, None, None, None


torch.library.impl("tilemul::linear", "default", _multiply_detached)
torch.library.register_fake("tilemul::linear", _describe)
torch.library.register_autograd("tilemul::linear", _backward, setup_context=_save)
