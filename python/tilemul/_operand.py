"""What `Quantized` and `Packed` have in common."""

from typing import Any

import tilemul

from . import _tilemul
from ._types import Array, DType


class Operand:
    """A matrix, or a batch of them, whose values are not simply those of an array."""

    __slots__ = ("__weakref__", "_dtype", "_parts", "_shape")
    # NumPy then leaves `array @ operand` to __rmatmul__.
    __array_ufunc__ = None

    def _adopt(self, parts: Any) -> None:
        """Takes what the extension module reads in each call, and has it checked."""
        self._parts = parts
        self._dtype, self._shape = _tilemul.describe(self, "data")

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in elements, however they are stored."""
        return self._shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def dtype(self) -> str:
        """The short name of the codes' type, such as "i4"."""
        return self._dtype

    def dequantize(self, dtype: DType | None = None) -> Array:
        """The values as a new array: float32 by default, or float64 for f64 and i32 codes."""
        if dtype is None:
            dtype = "f64" if self._dtype in ("f64", "i32") else "f32"
        return _tilemul.cast(self, dtype, True)

    def __matmul__(self, other: Array) -> Array:
        return tilemul.matmul(self, other)

    def __rmatmul__(self, other: Array) -> Array:
        return tilemul.matmul(other, self)


def require_known_version(state: dict[str, Any], kind: str) -> None:
    if state["version"] != 1:
        raise ValueError(f"this {kind} was pickled by a later release; upgrade tilemul")
