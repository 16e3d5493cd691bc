"""ONNX Runtime as a contender: MatMulInteger for int8, and MatMulNBits with int8 sums for int4.

One graph has a node for each copy of B, so that they share one session's threads.
"""

from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from protocol import Case, Runner, serve

GROUP = 32
Array = np.ndarray[Any, Any]


def int8_operands(case: Case, random: np.random.Generator) -> tuple[Array, list[Array], Array]:
    """Returns A, the node's constant inputs, and the values of B."""
    b = random.integers(-128, 128, (case.k, case.n), dtype=np.int8)
    return random.integers(0, 256, (case.m, case.k), dtype=np.uint8), [b], b


def int4_operands(case: Case, random: np.random.Generator) -> tuple[Array, list[Array], Array]:
    codes = random.integers(0, 16, (case.n, case.k // GROUP, GROUP), dtype=np.uint8)
    scales = random.uniform(-1, 1, (case.n, case.k // GROUP)).astype(np.float32)
    values = ((codes - 8.0) * scales[..., None]).reshape(case.n, case.k).T
    a = random.uniform(-1, 1, (case.m, case.k)).astype(np.float32)
    return a, [codes[..., ::2] | codes[..., 1::2] << 4, scales], values


def node(case: Case, inputs: list[str], output: str) -> onnx.NodeProto:
    if case.type == "int8":
        return helper.make_node("MatMulInteger", inputs, [output])
    return helper.make_node(
        "MatMulNBits",
        inputs,
        [output],
        domain="com.microsoft",
        K=case.k,
        N=case.n,
        bits=4,
        block_size=GROUP,
        accuracy_level=4,
    )


def model(case: Case, a: Array, constants: list[Array], outputs: dict[str, Array]) -> bytes:
    def described(name: str, array: Array) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor_value_info(name, element, array.shape)

    nodes, initializers = [], []
    for copy, output in enumerate(outputs):
        # No two copies are equal, lest they be merged.
        own = [
            numpy_helper.from_array(np.roll(constant, copy, axis=0), f"{output}_{index}")
            for index, constant in enumerate(constants)
        ]
        initializers += own
        nodes.append(node(case, ["a", *(tensor.name for tensor in own)], output))
    results = [described(name, array) for name, array in outputs.items()]
    graph = helper.make_graph(nodes, "race", [described("a", a)], results, initializers)
    sets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, opset_imports=sets, ir_version=10).SerializeToString())


def prepare(case: Case) -> Runner | None:
    if case.type not in ("int8", "int4") or case.b == "plain":
        return None
    operands = int8_operands if case.type == "int8" else int4_operands
    a, constants, b = operands(case, np.random.default_rng(1))
    c_type = np.int32 if case.type == "int8" else np.float32
    copies = case.copies(constants[0].nbytes)
    outputs = {f"c{copy}": np.zeros((case.m, case.n), c_type) for copy in range(copies)}

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = case.threads
    session = onnxruntime.InferenceSession(model(case, a, constants, outputs), options)
    binding = session.io_binding()
    binding.bind_cpu_input("a", a)
    for name, c in outputs.items():
        binding.bind_output(name, "cpu", 0, c.dtype, c.shape, c.ctypes.data)

    def call() -> object:
        session.run_with_iobinding(binding)
        return outputs

    call()
    rows, columns = a[-4:].astype(np.float64), b[:, -4:].astype(np.float64)
    errors = np.abs(outputs["c0"][-4:, -4:] - rows @ columns) / (np.abs(rows) @ np.abs(columns))
    return Runner(call, float(errors.max()), copies)


if __name__ == "__main__":
    serve(onnxruntime.__version__, prepare)
