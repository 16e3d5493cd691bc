"""Constant operands, rearranged once into the order that the kernels read, and their files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from . import _tilemul
from ._operand import Operand, require_known_version
from ._types import Array

_CACHE_LINE = 64


class _MissingFileError(FileNotFoundError, ValueError):
    """All bad input to tilemul is a ValueError or a TypeError, and Python expects the other."""


def _aligned_bytes(size: int) -> np.ndarray[Any, np.dtype[np.uint8]]:
    spacious = np.empty(size + _CACHE_LINE, np.uint8)
    start = -spacious.ctypes.data % _CACHE_LINE
    return spacious[start : start + size]


def _aligned_copy(data: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    copy: np.ndarray[Any, Any] = _aligned_bytes(data.nbytes).view(data.dtype).reshape(data.shape)
    copy[...] = data
    return copy


class Packed(Operand):
    """An immutable copy of an operand, with its scales. `pack` and `load` make one."""

    __slots__ = ()
    _parts: _tilemul.Storage

    def __init__(self, b: Array) -> None:
        """The same as `pack(b)`."""
        self._adopt(_tilemul.Storage.pack(b))

    @classmethod
    def _holding(cls, storage: _tilemul.Storage) -> Packed:
        result = object.__new__(cls)
        result._adopt(storage)
        return result

    @classmethod
    def from_bytes(cls, data: Array, *, verify: bool = True) -> Packed:
        """Opens what `to_bytes` or `save` wrote, in place. The bytes must not change afterwards.

        `data` is a bytes-like object, or a vector of uint8; a PyTorch tensor is copied, since
        its memory can be moved. `verify` is as for `load`.
        """
        if isinstance(data, bytes | bytearray | memoryview):
            data = np.frombuffer(data, np.uint8)
        elif not isinstance(data, np.ndarray):
            data = _aligned_copy(np.from_dlpack(_tilemul.readable(data, "data")))
        return cls._holding(_tilemul.Storage.from_bytes(data, bool(verify)))

    def to_bytes(self) -> np.ndarray[Any, np.dtype[np.uint8]]:
        """What `save` would write, as a new array."""
        data = _aligned_bytes(self._parts.file_bytes)
        self._parts.write_into(data)
        return data

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replaces the file, whole or not at all. It opens on any CPU and in any later release."""
        self._parts.save(os.fspath(path))

    def to(self, device: object) -> Packed:
        """This operand in the memory of "cpu", "cuda[:N]" or "opencl[:N]". It can be saved."""
        return (
            self if self._parts.is_on(str(device)) else self._holding(self._parts.to(str(device)))
        )

    @property
    def device(self) -> str:
        """Where it lies: "cpu", "cuda:N" or "opencl:N"."""
        return self._parts.device

    @property
    def nbytes(self) -> int:
        """The size of the codes, scales and zero points together."""
        return self._parts.size_bytes

    @property
    def T(self) -> Packed:  # noqa: N802
        """The last two axes exchanged. Nothing is copied."""
        return self._holding(self._parts.transposed())

    def __repr__(self) -> str:
        return f"Packed(shape={self.shape}, dtype={self.dtype!r}, nbytes={self.nbytes})"

    def __getstate__(self) -> dict[str, Any]:
        return {"version": 1, "file": self.to_bytes().tobytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_known_version(state, "Packed")
        data = _aligned_copy(np.frombuffer(state["file"], np.uint8))
        self._adopt(_tilemul.Storage.from_bytes(data, True))


def pack(b: Array) -> Packed:
    """Copies a constant right operand, [..., K, N], into the order that the kernels read.

    It keeps its type and its scales, and products keep their bits. Packing pays most when the left
    operand has few rows. A packed left operand is `pack(a.T).T`.
    """
    return Packed(b)


def load(path: str | os.PathLike[str], *, verify: bool = True) -> Packed:
    """Maps a file that `Packed.save` wrote. It must not be overwritten in place while it is open.

    A damaged, cut-off or newer file is a ValueError. Without `verify`, only its header is checked,
    so nothing else is read until it is used.
    """
    try:
        Path(os.fsdecode(path)).stat()
    except FileNotFoundError as error:
        raise _MissingFileError(error.errno, error.strerror, error.filename) from None
    return Packed._holding(_tilemul.Storage.load(os.fspath(path), bool(verify)))
