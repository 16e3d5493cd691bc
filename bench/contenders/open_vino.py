"""OpenVINO as a contender: a quantized MatMul for int8, and compressed weights for int4.

One model has a node for each copy of B, so that they share one request's threads.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import openvino
from openvino import opset13 as ops
from protocol import Case, Runner, serve

GROUP = 32
Array = np.ndarray[Any, Any]
# A, the values of B as [N, K], and the node for a copy of B. No two are equal, lest they be merged.
Operands = tuple[Array, Array, Callable[[int], openvino.Node]]


def int8_operands(case: Case, random: np.random.Generator) -> Operands:
    b = random.integers(-128, 128, (case.n, case.k), dtype=np.int8)

    def weights(copy: int) -> openvino.Node:
        codes = ops.convert(ops.constant(np.roll(b, copy, axis=0)), np.float32)
        return ops.multiply(codes, ops.constant(np.float32(0.5)))

    return random.integers(0, 256, (case.m, case.k), dtype=np.uint8), b / 2, weights


def int4_operands(case: Case, random: np.random.Generator) -> Operands:
    codes = random.integers(0, 16, (case.n, case.k // GROUP, GROUP), dtype=np.uint8)
    scales = random.uniform(-1, 1, (case.n, case.k // GROUP, 1)).astype(np.float16)
    pairs = codes[..., ::2] | codes[..., 1::2] << 4

    def weights(copy: int) -> openvino.Node:
        tensor = openvino.Tensor(openvino.Type.u4, codes.shape)
        tensor.data[:] = np.roll(pairs, copy, axis=0).ravel()
        nibbles = ops.constant(tensor)
        eight = ops.convert(ops.constant(np.uint8(8)), np.float16)
        values = ops.multiply(
            ops.subtract(ops.convert(nibbles, np.float16), eight),
            ops.constant(np.roll(scales, copy, axis=0)),
        )
        return ops.convert(ops.reshape(values, [case.n, case.k], special_zero=False), np.float32)

    a = random.uniform(-1, 1, (case.m, case.k)).astype(np.float32)
    return a, ((codes - 8.0) * scales).reshape(case.n, case.k), weights


def as_quantized(codes: openvino.Node) -> openvino.Node:
    """Only a FakeQuantize makes it multiply integers. This one changes nothing."""
    low, high = ops.constant(np.float32(0)), ops.constant(np.float32(255))
    return ops.fake_quantize(ops.convert(codes, np.float32), low, high, low, high, 256)


def prepare(case: Case) -> Runner | None:
    """Its output for int8 is f32."""
    if case.type not in ("int8", "int4") or case.b == "plain":
        return None
    is_int8 = case.type == "int8"
    a, b, weights = (int8_operands if is_int8 else int4_operands)(case, np.random.default_rng(1))
    copies = case.copies(b.size if is_int8 else b.size // 2)
    given = ops.parameter(a.shape, a.dtype)
    left = as_quantized(given) if is_int8 else given
    products = [
        ops.matmul(left, weights(copy), transpose_a=False, transpose_b=True)
        for copy in range(copies)
    ]
    settings = {
        "INFERENCE_NUM_THREADS": case.threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": GROUP,
    }
    model = openvino.Core().compile_model(openvino.Model(products, [given]), "CPU", settings)
    request = model.create_infer_request()
    request.set_input_tensor(openvino.Tensor(a))

    def call() -> object:
        return request.infer(share_outputs=True)

    call()
    rows, columns = a[-4:].astype(np.float64), b[-4:].T
    exact = (rows @ columns).astype(np.float32)
    result = request.get_output_tensor(0).data[-4:, -4:]
    errors = np.abs(result - exact) / (np.abs(rows) @ np.abs(columns))
    return Runner(call, float(errors.max()), copies)


if __name__ == "__main__":
    serve(openvino.__version__, prepare)
