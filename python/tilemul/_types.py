"""The annotations that the package's functions share."""

from collections.abc import Sequence
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias, TypedDict

#: A NumPy array, a PyTorch tensor or any DLPack producer. They have no common class.
Array: TypeAlias = Any
#: A name such as "bf16" or "bfloat16", a NumPy dtype or a PyTorch dtype.
DType: TypeAlias = Any
#: A name, or a name followed by its numbers or operands.
PostOp: TypeAlias = str | Sequence[Any]


class Options(TypedDict, total=False):
    """The keywords of `matmul`."""

    out: Array | None
    out_dtype: DType | None
    alpha: SupportsFloat
    beta: SupportsFloat
    bias: Array | float | None
    post_ops: Sequence[PostOp]
    out_scale: Array | float | None
    out_zero_point: Array | float | None
    saturate: bool
    precision: str
    determinism: str | None
    schedule: str
    threads: SupportsIndex | None
    device: object


class Info(TypedDict):
    """What `info` returns."""

    version: str
    cpu: str
    isa: str
    isa_reason: str
    kernels: list[str]
    threads: int
    threads_reason: str
    l1_bytes: int
    l2_bytes: int
    l3_bytes: int
    tuning: str
    determinism: str
