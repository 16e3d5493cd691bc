"""What `Quantized` and `Packed` have in common."""

from typing import Any

import numpy as np

import tilemul

from . import _tilemul
from ._types import Array, DType


class Operand:
    """A matrix, or a batch of them, whose values are not simply those of an array."""

    __slots__ = ("__weakref__", "_dtype", "_parts", "_shape")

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

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Array, **keywords: Any
    ) -> Array:
        """NumPy's `array @ operand`, `array @= operand` and `numpy.matmul` all arrive here."""
        if ufunc in (np.equal, np.not_equal) and method == "__call__":
            # As with any other object, so that a list may hold both arrays and these.
            return ufunc is np.not_equal
        (out,) = keywords.pop("out", (None,))[:1]
        # `@=` names the usual axes, only so that NumPy would refuse a vector on its right.
        usual_axes = ([(-2, -1)] * 3, [(-1,), (-2, -1), (-1,)])
        if keywords.get("axes") in usual_axes:
            del keywords["axes"]
        if ufunc is not np.matmul or method != "__call__" or keywords:
            return NotImplemented
        if not isinstance(out, np.ndarray) or out.dtype.kind not in "iu":
            return tilemul.matmul(*inputs, out=out)
        product = tilemul.matmul(*inputs)
        with np.errstate(invalid="ignore"):
            stored = np.asarray(product).astype(out.dtype)
        if stored.shape != out.shape or not np.array_equal(stored, product):
            raise ValueError(
                f"the product does not fit an array of {out.dtype} {out.shape}; write x = x @ w"
            )
        out[...] = stored
        return out


def require_known_version(state: dict[str, Any], kind: str) -> None:
    if state["version"] != 1:
        raise ValueError(f"this {kind} was pickled by a later release; upgrade tilemul")
