"""Quantizing, existing codes and scales, packed files, and ONNX's own test vectors."""

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx.backend.test.case.node.matmulinteger
import onnx.backend.test.case.node.qlinearmatmul
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import save_file

E2M1, E4M3, E5M2 = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
# Importing an operator's module records its cases.
ONNX_CASES = onnx.backend.test.case.node._NodeTestCases
RECIPE = Path(__file__).parents[2] / "examples/checkpoint_weights.py"


@pytest.fixture
def weights(tilemul):
    """Short last blocks on both axes, and rows of very different sizes."""
    random = np.random.default_rng(1)
    w = (random.normal(size=(300, 134)) * np.exp(random.normal(size=(300, 1)))).astype(np.float32)
    np.save("w.npy", w)
    return w


def over_blocks(reduce, values, block):
    """Each element replaced by the reduction of its block."""
    for axis, size in enumerate(block):
        starts = np.arange(0, values.shape[axis], size)
        values = reduce.reduceat(values, starts, axis).take(
            np.arange(values.shape[axis]) // size, axis
        )
    return values


def rounded(values, dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    return np.clip(values, -largest, largest).astype(dtype).astype(np.float32)


def quantized_values(tilemul, *flags):
    tilemul("pack", "w.npy", "-o", "w.packed", "--quantize", *flags)
    tilemul("convert", "w.packed", "-o", "back.npy")
    return np.load("back.npy")


@pytest.mark.parametrize(
    ("flags", "block"),
    [
        ([], (300, 1)),
        (["--block", "128x128"], (128, 128)),
        (["--group-size", "50", "--axis", "-1"], (1, 50)),
    ],
)
def test_8_bit_scales_are_amax_over_the_largest_value(tilemul, weights, flags, block):
    amax = over_blocks(np.maximum, np.abs(weights), block)
    scale = amax / np.float32(127)
    assert_array_equal(quantized_values(tilemul, "int8", *flags), np.rint(weights / scale) * scale)
    scale = amax / np.float32(448)
    assert_array_equal(
        quantized_values(tilemul, "e4m3", *flags), rounded(weights / scale, E4M3) * scale
    )


@pytest.mark.parametrize(
    ("name", "dtype", "emax"), [("mxfp4", E2M1, 2), ("mxfp8", E4M3, 8), ("mxfp8_e5m2", E5M2, 15)]
)
def test_mx_scales_are_powers_of_two(tilemul, weights, name, dtype, emax):
    amax = over_blocks(np.maximum, np.abs(weights), (32, 1))
    scale = np.ldexp(np.float32(1), np.frexp(amax)[1] - 1 - emax)
    assert_array_equal(quantized_values(tilemul, name), rounded(weights / scale, dtype) * scale)


def test_nvfp4_has_two_levels_of_scales(tilemul, weights):
    overall = np.abs(weights).max() / np.float32(448 * 6)
    scale = rounded(over_blocks(np.maximum, np.abs(weights), (16, 1)) / 6 / overall, E4M3)
    wanted = rounded(weights / (scale * overall), E2M1) * scale * overall
    assert_array_equal(quantized_values(tilemul, "nvfp4"), wanted)


@pytest.mark.parametrize(
    ("name", "outputs", "operand"),
    [
        ("int4", "q.npy,scale=s.npy", "q.npy:i4,scale=s.npy,block=32x1"),
        (
            "u4",
            "q.bin:nz,zero_point=z.npy,scale=s.npy",
            "q.bin:u4:300x134:nz,scale=s.npy,zero_point=z.npy,block=32x1",
        ),
        (
            "mxfp4",
            "m.safetensors:q,scale=m.safetensors:s",
            "m.safetensors:q,dtype=e2m1,block=32x1,scale=m.safetensors:s",
        ),
        (
            "nvfp4",
            "q.npy,scale=s.npy,global_scale=g.npy",
            "q.npy:e2m1,scale=s.npy:e4m3,global_scale=g.npy,block=16x1",
        ),
    ],
)
def test_codes_and_scales_in_files_give_the_bits_of_packed_ones(
    tilemul, weights, name, outputs, operand
):
    x = np.random.default_rng(2).normal(size=(5, 300)).astype(np.float32)
    np.save("x.npy", x)
    values = quantized_values(tilemul, name)
    assert np.linalg.norm(values - weights) < 0.2 * np.linalg.norm(weights)
    tilemul("convert", "w.npy", "--quantize", name, "-o", outputs)
    packed = tilemul.product("x.npy", "w.packed")
    assert_array_equal(tilemul.product("x.npy", operand), packed)
    assert_allclose(packed, x.astype(np.float64) @ values, atol=1e-3)


def test_precision_int8_quantizes_each_group_of_each_row(tilemul, weights):
    x = np.random.default_rng(2).normal(size=(5, 300)).astype(np.float32)
    np.save("x.npy", x)
    values = quantized_values(tilemul, "int4").astype(np.float64)
    scale = over_blocks(np.maximum, np.abs(x), (1, 32)) / np.float32(127)
    c = tilemul.product("x.npy", "w.packed", "--precision", "int8")
    assert_allclose(c, (np.rint(x / scale) * scale) @ values, atol=1e-3)
    assert np.abs(c - x @ values).max() > 0.1


def test_a_packed_left_operand_and_transposed_weights(tilemul, operands):
    a, b = operands
    np.save("bt.npy", b.T.copy())
    tilemul("pack", "a.npy", "a.packed", "--left")
    tilemul("pack", "bt.npy", "--trans-b", "-o", "b.packed")
    assert_array_equal(tilemul.product("a.packed", "b.packed"), a @ b)


def test_damaged_packed_files_are_named(tilemul, operands):
    tilemul("pack", "b.npy", "-o", "b.packed")
    good = Path("b.packed").read_bytes()
    for bad, cause in [
        (good[:-1], "cut off"),
        (good[:5], "cut off"),
        (good[:-1] + b"x", "damaged"),
        (good[:8] + b"\x02" + good[9:], "version 2"),
    ]:
        Path("b.packed").write_bytes(bad)
        message = tilemul.refuses("run", "a.npy", "b.packed", "-o", "c.npy")
        assert "b.packed" in message
        assert cause in message


def test_onnx_has_cases_of_both_operators():
    assert {case.model.graph.node[0].op_type for case in ONNX_CASES} == {
        "MatMulInteger",
        "QLinearMatMul",
    }


@pytest.mark.parametrize("case", ONNX_CASES, ids=lambda case: case.name)
def test_onnx_vectors(tilemul, case):
    inputs, (wanted,) = case.data_sets[0]
    for index, array in enumerate(inputs):
        np.save(f"{index}.npy", array)
    if case.model.graph.node[0].op_type == "MatMulInteger":
        tilemul("run", "0.npy,zero_point=2.npy", "1.npy,zero_point=3.npy", "-o", "c.npy")
    else:
        a, b = (f"{at}.npy,scale={at + 1}.npy,zero_point={at + 2}.npy" for at in (0, 3))
        tilemul("run", a, b, "-o", f"c.npy:{wanted.dtype},scale=6.npy,zero_point=7.npy")
    assert_array_equal(np.load("c.npy"), wanted, strict=True)


def words(codes, columns=range(8)):
    """Nibble i of each word holds column `columns[i]` of its eight."""
    parts = [codes[:, column::8].astype(np.uint32) << 4 * i for i, column in enumerate(columns)]
    return np.ascontiguousarray(np.bitwise_or.reduce(parts)).view(np.int32)


def run_recipe(tilemul, method):
    path = {"PATH": f"{Path(tilemul.path).parent}:{os.environ['PATH']}"}
    arguments = [method, "m.safetensors", "fc", "fc.packed"]
    subprocess.run([sys.executable, RECIPE, *arguments], check=True, env=os.environ | path)


def test_a_gptq_zero_point_of_zero_has_borrowed_from_its_neighbour(tilemul):
    tensors = {
        "fc.qweight": np.full((4, 8), 0x88888888, np.uint32).view(np.int32),
        "fc.qzeros": np.array([[0x7777776F]], np.int32),
        "fc.scales": np.ones((1, 8), np.float16),
    }
    save_file(tensors, "m.safetensors")
    run_recipe(tilemul, "gptq")
    np.save("x.npy", np.ones(32, np.float32))
    assert tilemul.product("x.npy", "fc.packed").tolist() == [256, 0, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("method", ["gptq", "gptq_v2", "gptq act_order", "awq"])
def test_checkpoint_recipes(tilemul, integers, method):
    random = np.random.default_rng(1)
    codes, zeros = random.integers(0, 16, (256, 24)), random.integers(0, 16, (4, 24))
    scales = (random.integers(1, 64, (4, 24)) / 64).astype(np.float16)
    groups = np.arange(256, dtype=np.int32) // 64
    if "act_order" in method:
        groups = random.permutation(groups)
    if method == "awq":
        order = [0, 2, 4, 6, 1, 3, 5, 7]
        tensors = {"qweight": words(codes, order), "qzeros": words(zeros, order)}
    else:
        less = 0 if method == "gptq_v2" else 0x11111111
        tensors = {
            "qweight": words(codes.T).T.copy(),
            "qzeros": words(zeros) - np.int32(less),
            "g_idx": groups,
        }
    save_file(
        {f"fc.{name}": t for name, t in (tensors | {"scales": scales}).items()}, "m.safetensors"
    )
    run_recipe(tilemul, method.split()[0])
    x = integers(3, 256)
    np.save("x.npy", x[:, np.load("fc.order.npy")] if "act_order" in method else x)
    assert_array_equal(
        tilemul.product("x.npy", "fc.packed"), x @ ((codes - zeros[groups]) * scales[groups])
    )
