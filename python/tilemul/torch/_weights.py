"""How a layer's weights are stored, and the stand-in for the float tensor that they replace."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

import tilemul
from tilemul import _tilemul

_WIDE_FLOATS = ("f64", "f32", "f16", "bf16")


@dataclass(frozen=True)
class Recipe:
    """`convert`'s choices for the weights."""

    weights: str | torch.dtype | None
    group_size: int | None
    precision: str

    def _wide_type(self) -> str | None:
        try:
            name = _tilemul.type_name(self.weights, "weights")
        except TypeError:
            return None
        return name if name in _WIDE_FLOATS else None

    def pack(self, matrix: torch.Tensor) -> tilemul.Packed:
        """Packs [inputs, outputs]."""
        wide = self._wide_type()
        if self.weights is None or wide:
            if self.group_size is not None:
                raise ValueError(f"weights={self.weights!r} has no groups; leave group_size out")
            return tilemul.pack(tilemul.cast(matrix.T, wide).T if wide else matrix)
        # Along the axis that a Linear's weights are contiguous on.
        codes = tilemul.quantize(matrix.T, self.weights, group_size=self.group_size, axis=-1)
        return tilemul.pack(codes.T)

    def require_usable(self, packed: tilemul.Packed) -> None:
        """Raises ValueError if `precision` does not suit these weights."""
        row = torch.empty(1, packed.shape[0], dtype=torch.float32, device="cpu")
        tilemul.explain(row, packed, precision=self.precision)

    def require_fits(self, matrix: torch.Tensor) -> None:
        """Raises ValueError if `pack` would fail on these values, or turn one into an infinity."""
        if not matrix.is_cpu:
            raise ValueError(f"its weights are on {matrix.device}; load the model on the CPU")
        if self.weights is None or matrix.numel() == 0:
            return
        extremes = tilemul.cast(matrix, "f32") if matrix.element_size() == 1 else matrix
        sample = torch.stack(torch.aminmax(extremes.detach())).reshape(2, 1)
        stored = self.pack(sample).dequantize()
        if sample.isfinite().all() and not torch.as_tensor(stored).isfinite().all():
            raise ValueError(f"its weights reach {sample.abs().max():g}; choose a wider type")


def as_tensor(packed: tilemul.Packed) -> torch.Tensor:
    return torch.from_numpy(packed.to_bytes())


class WeightProxy:
    """A converted layer's `weight`, for code that looks at it. Each use expands it anew.

    It is no tensor, which also keeps PyTorch's fused transformer kernels from bypassing the layer.
    """

    requires_grad = False
    ndim = 2
    is_cuda = is_meta = False
    device = torch.device("cpu")

    def __init__(
        self, shape: tuple[int, int], dtype: torch.dtype, expand: Callable[[], torch.Tensor]
    ) -> None:
        self.shape = torch.Size(shape)
        self.dtype = dtype
        self._expand = expand

    @property
    def data(self) -> "WeightProxy":
        return self

    def size(self, dim: int | None = None) -> torch.Size | int:
        return self.shape if dim is None else self.shape[dim]

    @staticmethod
    def _refuse_writing(name: str) -> None:
        if name.endswith("_") and not name.endswith("__"):
            raise TypeError(f"{name} cannot change packed weights; assign a tensor to .weight")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse_writing(name)
        return getattr(self._expand(), name)

    def __getitem__(self, index: Any) -> torch.Tensor:
        return self._expand()[index]

    def __repr__(self) -> str:
        return f"<packed weights of shape {tuple(self.shape)}>"

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        def expanded(value: Any) -> Any:
            if type(value) in (list, tuple):
                return type(value)(map(expanded, value))
            return value._expand() if isinstance(value, cls) else value

        keywords = kwargs or {}
        if isinstance(args[0] if args else keywords.get("tensor"), cls):
            cls._refuse_writing(function.__name__)
        return function(*expanded(args), **{key: expanded(v) for key, v in keywords.items()})
