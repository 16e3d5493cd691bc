"""Packs one 4-bit layer of a GPTQ or AWQ checkpoint. The codes are only reordered, never rounded.

Usage: checkpoint_weights.py gptq|gptq_v2|awq MODEL.safetensors LAYER OUTPUT.packed [GROUP_SIZE]

It needs NumPy, ml_dtypes and safetensors, and the tilemul command on the path.
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (lets NumPy hold bf16 scales)
import numpy as np
from safetensors import safe_open

Array = np.ndarray[Any, Any]
# The nibbles of an AWQ word that hold columns 0 to 7.
AWQ_NIBBLES = (0, 4, 1, 5, 2, 6, 3, 7)


@dataclass
class Layer:
    """Its value is (codes - zero_points) * scales, with a row of each for a group of K."""

    codes: Array
    zero_points: Array
    scales: Array
    k_order: Array | None = None
    """If not None, the product is x[..., k_order] times these weights."""


def unpack(words: Array, nibbles: tuple[int, ...] = tuple(range(8))) -> Array:
    """Eight codes from each 32-bit word of the last axis."""
    codes = (words[..., None] >> 4 * np.array(nibbles, np.int32)) & 15
    return np.asarray(codes.reshape(*words.shape[:-1], -1), np.uint8)


def from_gptq(tensors: dict[str, Array], version: int) -> Layer:
    """Its words run down K."""
    # Version 1 takes one from each zero point by subtracting from the whole word, so a zero point
    # of 0 has borrowed from its neighbour.
    zero_points = unpack(tensors["qzeros"].astype(np.int64) + (0x11111111 if version == 1 else 0))
    layer = Layer(unpack(tensors["qweight"].T).T, zero_points, tensors["scales"])
    groups = tensors.get("g_idx")
    # With activation order the rows of a group lie scattered, so they are sorted.
    if groups is not None and np.any(np.diff(groups) < 0):
        layer.k_order = np.argsort(groups, kind="stable")
        layer.codes = layer.codes[layer.k_order]
    return layer


def from_awq(tensors: dict[str, Array]) -> Layer:
    """The GEMM layout: words run along N."""
    codes, zero_points = (unpack(tensors[name], AWQ_NIBBLES) for name in ("qweight", "qzeros"))
    return Layer(codes, zero_points, tensors["scales"])


def pack(layer: Layer, output: str, group_size: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        np.save(f"{scratch}/q.npy", layer.codes[:, ::2] | layer.codes[:, 1::2] << 4)
        np.save(f"{scratch}/z.npy", layer.zero_points)
        np.save(f"{scratch}/s.npy", layer.scales)
        scale = f"{scratch}/s.npy:{layer.scales.dtype.name}"
        operand = (
            f"{scratch}/q.npy:u4,scale={scale},zero_point={scratch}/z.npy,block={group_size}x1"
        )
        subprocess.run(["tilemul", "pack", operand, "-o", output], check=True)
    if layer.k_order is not None:
        order = Path(output).with_suffix(".order.npy")
        np.save(order, layer.k_order)
        print(f"This layer uses activation order: multiply x[..., order], with order from {order}")


def main() -> None:
    if len(sys.argv) not in (5, 6) or sys.argv[1] not in ("gptq", "gptq_v2", "awq"):
        sys.exit(__doc__)
    method, model, name, output = sys.argv[1:5]
    with safe_open(model, "numpy") as file:
        names = [key for key in list(file.keys()) if key.startswith(f"{name}.")]
        tensors = {key.removeprefix(f"{name}."): file.get_tensor(key) for key in names}
    if missing := {"qweight", "qzeros", "scales"} - set(tensors):
        sys.exit(f"{model} has no {name}.{min(missing)}; name a quantized layer")
    layer = from_awq(tensors) if method == "awq" else from_gptq(tensors, 1 + (method == "gptq_v2"))
    group_size, rest = divmod(len(layer.codes), len(layer.scales))
    if len(sys.argv) == 6:
        group_size = int(sys.argv[5])
    elif rest or (len(layer.scales) > 1 and group_size & (group_size - 1)):
        sys.exit("the last group may be short; give the checkpoint's group_size")
    pack(layer, output, group_size)


if __name__ == "__main__":
    main()
