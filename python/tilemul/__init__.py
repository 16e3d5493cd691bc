"""Mixed-precision matrix multiplication: no slow path, no wrong answer, the same bits.

    import tilemul as tm

    y = tm.matmul(x, w)                       # any mix of f64 ... fp8, int8 and 4 bits
    weights = tm.pack(tm.quantize(w, "int4"))
    y = tm.matmul(x, weights, bias=bias, post_ops=["gelu"])

`tilemul.torch` converts the linear layers of a PyTorch model.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from . import _tilemul
from ._machine import devices, get_num_threads, info, set_num_threads
from ._packed import Packed, load, pack
from ._products import explain, grouped_matmul, matmul, pack_product
from ._quantized import Quantized, cast, quantize
from ._verification import CheckedElement, CheckReport, check, exact_matmul

__version__: str = _tilemul.version
__all__ = [
    "CheckReport",
    "CheckedElement",
    "Packed",
    "Quantized",
    "cast",
    "check",
    "devices",
    "exact_matmul",
    "explain",
    "get_num_threads",
    "grouped_matmul",
    "info",
    "load",
    "matmul",
    "pack",
    "pack_product",
    "quantize",
    "set_num_threads",
]

# Pickles record these paths, so they must not follow the private modules' names.
Packed.__module__ = Quantized.__module__ = __name__
CheckReport.__module__ = CheckedElement.__module__ = __name__

if TYPE_CHECKING:
    from . import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        if name == "torch":
            return importlib.import_module(".torch", __name__)
        raise AttributeError(f"module 'tilemul' has no attribute {name!r}")
