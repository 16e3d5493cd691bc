"""tilemul for PyTorch: converted linear layers, and a differentiable product.

report = tilemul.torch.convert(model, weights="int4")
"""

try:
    import torch as _torch  # noqa: F401
except ImportError as error:
    raise ImportError("tilemul.torch needs PyTorch; pip install 'tilemul[torch]'") from error

from ._convert import convert
from ._linear import Linear
from ._matmul import matmul
from ._report import LayerReport, Report

__all__ = ["LayerReport", "Linear", "Report", "convert", "matmul"]

# A pickled model records this path, so it must not follow the private module's name.
Linear.__module__ = __name__
