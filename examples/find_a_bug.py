"""Judges ONNX Runtime's integer product with `tm.check`. It needs onnx and onnxruntime.

On an x86 CPU without VNNI, this finds a real bug.
"""

import numpy as np
import numpy.typing as npt
import onnxruntime
from onnx import TensorProto, helper

import tilemul as tm


def matmul_integer(a: npt.NDArray[np.uint8], b: npt.NDArray[np.int8]) -> npt.NDArray[np.int32]:
    describe = helper.make_tensor_value_info
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["a", "b"], ["c"])],
        "product",
        [describe("a", TensorProto.UINT8, a.shape), describe("b", TensorProto.INT8, b.shape)],
        [describe("c", TensorProto.INT32, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return np.asarray(session.run(None, {"a": a, "b": b})[0])


def main() -> None:
    random = np.random.default_rng(0)
    a = random.integers(0, 256, (64, 256), np.uint8)
    b = random.integers(-128, 128, (256, 128), np.int8)
    print(tm.check(matmul_integer(a, b), a, b))
    print("\nWith 7-bit weights:")
    print(tm.check(matmul_integer(a, b // 2), a, b // 2))


if __name__ == "__main__":
    main()
