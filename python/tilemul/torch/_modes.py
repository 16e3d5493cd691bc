"""Which of PyTorch's machinery is watching a call."""

import torch
from torch.autograd import forward_ad

# TorchScript is leaving PyTorch.
_is_tracing = getattr(getattr(torch, "jit", None), "is_tracing", lambda: False)
# Where this private function is missing, every call takes the way that is always right.
_is_transforming = getattr(torch._C, "_are_functorch_transforms_active", lambda: True)


def is_recording() -> bool:
    """Whether a graph is being made, which must hold our operator."""
    return torch.compiler.is_compiling() or bool(_is_tracing())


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
