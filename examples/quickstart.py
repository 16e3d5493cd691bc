"""A tour of the Python package: narrow types, quantized weights, a fused layer, exact integers."""

import tempfile
from pathlib import Path

import numpy as np

import tilemul as tm

random = np.random.default_rng(0)
x = random.standard_normal((8, 512), dtype=np.float32)
w = random.standard_normal((512, 256), dtype=np.float32)
exact = x.astype(np.float64) @ w

for name in ("f16", "bf16", "int8", "e4m3", "int4"):
    weights = tm.pack(tm.cast(w, name) if name.endswith("16") else tm.quantize(w, name))
    error = np.linalg.norm(tm.matmul(x, weights) - exact) / np.linalg.norm(exact)
    print(f"{name:>5} weights: {weights.nbytes:7,} bytes, relative error {error:.1e}")

with tempfile.TemporaryDirectory() as folder:
    weights.save(Path(folder) / "w.packed")
    layer = tm.load(Path(folder) / "w.packed")
    y = tm.matmul(x, layer, bias=np.ones(256, np.float32), post_ops=["gelu"], out_dtype="bf16")
    print("a fused layer gives", y.dtype, y.shape)

pixels = np.array([[255, 255]], np.uint8)
print("an exact integer sum:", tm.matmul(pixels, np.array([[127], [127]], np.int8)).item())
