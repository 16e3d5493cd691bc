"""How a layer's weights are stored."""

from dataclasses import dataclass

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
        try:
            codes = tilemul.quantize(matrix.T, self.weights, group_size=self.group_size, axis=-1)
        except ValueError as error:
            if str(error).startswith("format"):
                raise ValueError(f"weights: {error}, or else bf16, f16, f32 or None") from None
            raise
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
