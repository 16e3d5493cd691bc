"""The products. The extension module takes their keywords as one tuple, in `matmul`'s order."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsFloat, SupportsIndex

from . import _tilemul
from ._arrays import is_tensor
from ._packed import Packed
from ._types import Array, DType, Options, PostOp

if TYPE_CHECKING:
    from typing_extensions import Unpack


def matmul(
    a: Array,
    b: Array,
    *,
    out: Array | None = None,
    out_dtype: DType | None = None,
    alpha: SupportsFloat = 1.0,
    beta: SupportsFloat = 0.0,
    bias: Array | float | None = None,
    post_ops: Sequence[PostOp] = (),
    out_scale: Array | float | None = None,
    out_zero_point: Array | float | None = None,
    saturate: bool = True,
    precision: str = "full",
    determinism: str | None = None,
    schedule: str = "auto",
    threads: SupportsIndex | None = None,
    device: object = None,
) -> Array:
    """post_ops(alpha * a @ b + bias + beta * out) / out_scale + out_zero_point.

    Shapes and broadcasting are those of `numpy.matmul`. Integer sums are exact, and float sums are
    kept in float32 or better.

    Args:
        a: [..., M, K]. A NumPy array, a PyTorch or other DLPack tensor, a Quantized or a Packed.
        b: [..., K, N], likewise, and of any other type.
        out: Where to write the result. It may overlap any input.
        out_dtype: By default int32 where the whole product is exact in integers; a's type where
            that is a float of 16 bits or more and b's is the same or narrower; otherwise float32,
            or float64 if an operand is.
        alpha: Scales the product.
        beta: Scales the old `out`, which is not read when this is 0.
        bias: Broadcasts against the result. An int32 bias joins an integer sum before its scales.
        post_ops: Element-wise steps, such as ["silu", ("mul", up), ("clip", 0, 6)].
        out_scale: Divides the result.
        out_zero_point: Is added last.
        saturate: Whether an 8-bit float result stops at its largest value.
        precision: "full"; "tf32" rounds float32 operands first; "int8" quantizes a float `a`.
        determinism: "invariant" (the default) gives the same bits for any threads, batch, layout
            and packing; "portable" also on any CPU; "repeatable" only from run to run.
        schedule: "auto", "data_parallel", "split_k" or "stream_k".
        threads: The number of workers scheduled. By default the size of the job decides.
        device: "cpu", "cuda[:N]" or "opencl[:N]". By default, where the operands live. Arrays in
            the host's memory are copied there and back. Off the CPU the default determinism is
            "repeatable".

    Returns:
        `out` if given; otherwise a tensor if an operand is one, and else a NumPy array.

    Raises:
        TypeError: For a type that tilemul lacks, such as complex or int64.
        ValueError: For any other bad input. Either way `out` is unchanged.
    """
    # fmt: off
    return _tilemul.matmul(a, b, (out, out_dtype, alpha, beta, bias, post_ops, out_scale,
                                  out_zero_point, saturate, precision, determinism, schedule,
                                  threads, device))
    # fmt: on


def in_order(function: str, options: Options) -> tuple[object, ...]:
    defaults: dict[str, Any] = matmul.__kwdefaults__ or {}
    for name in options.keys() - defaults.keys():
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")
    return tuple({**defaults, **options}.values())


def pack_product(a: Array, b: Array, *, side: str = "left", **options: Unpack[Options]) -> Packed:
    """The result of `matmul`, packed on its device as the "left" or "right" operand of the next.

    On OpenCL it never leaves the device, and is written packed. `options` are the keywords of
    `matmul`, except `out`.
    """
    if side not in ("left", "right"):
        raise ValueError(f"side is {side!r}; use 'left' or 'right'")
    if options.get("out") is not None:
        raise TypeError("pack_product() takes no out; it returns a new Packed")
    return Packed._holding(
        _tilemul.pack_product(a, b, side == "left", in_order("pack_product", options))
    )


def end_rows(offsets: Array) -> list[int]:
    if is_tensor(offsets):
        offsets = _tilemul.readable(offsets, "offsets")
    try:
        listed = offsets.tolist() if hasattr(offsets, "tolist") else offsets
        ends = [operator.index(end) for end in listed]
    except TypeError:
        raise TypeError(f"offsets is {offsets!r:.60}; give a vector of whole numbers") from None
    if any(abs(end) >= 2**63 for end in ends):
        raise ValueError(f"offsets is {offsets!r:.60}; each must be a row of a")
    return ends


def grouped_matmul(
    a: Array, weights: Array | Sequence[Array], offsets: Array, **options: Unpack[Options]
) -> Array:
    """Multiplies each group of rows by its own matrix, as a mixture of experts does.

    The result has the bits of a loop over `matmul`.

    Args:
        a: [M, K].
        weights: One operand [E, K, N], or a list of E that differ only in their data.
        offsets: Each group's end row. The last is M.
        options: The keywords of `matmul`. A bias is [E, N] or [N].
    """
    ends = end_rows(offsets)
    matrices = tuple(weights) if isinstance(weights, list | tuple) else weights
    return _tilemul.grouped_matmul(a, matrices, ends, in_order("grouped_matmul", options))


def explain(a: Array, b: Array, **options: Unpack[Options]) -> str:
    """The kernel, blocking and schedule of `matmul`, with their reasons. The wording may change."""
    return _tilemul.explain(a, b, in_order("explain", options))
