"""Which of PyTorch's machinery is watching a call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.autograd import forward_ad

from tilemul._arrays import has_proxy_mode

# TorchScript is leaving PyTorch.
_is_tracing = getattr(getattr(torch, "jit", None), "is_tracing", lambda: False)
# Where this private function is missing, every call takes the way that is always right.
_is_transforming = getattr(torch._C, "_are_functorch_transforms_active", lambda: True)
_count_dispatch_modes = getattr(torch._C, "_len_torch_dispatch_stack", lambda: 1)


@contextmanager
def unseen_by_torchscript() -> Iterator[None]:
    """For the body of an autograd Function, which a trace holds whole and runs again."""
    if not _is_tracing():
        yield
        return
    core: Any = torch._C
    state = core._get_tracing_state()
    core._set_tracing_state(None)
    try:
        yield
    finally:
        core._set_tracing_state(state)


def is_recording() -> bool:
    """Whether a graph is being made, which must hold our operator."""
    if torch.compiler.is_compiling() or _is_tracing():
        return True
    return bool(_count_dispatch_modes()) and has_proxy_mode()


def is_unobserved(x: torch.Tensor) -> bool:
    """Whether nothing would notice a call that skips the dispatcher."""
    return not (
        is_recording()
        or torch.is_grad_enabled()
        or type(x) is not torch.Tensor
        or torch.overrides.has_torch_function_unary(x)
        or _is_transforming()
        or getattr(forward_ad, "_current_level", 0) >= 0
    )
