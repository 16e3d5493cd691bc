"""The flags of `run` for integers, post-ops and groups, and what `pack` and `convert` refuse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import save_file


@pytest.mark.parametrize("a_type", [np.int8, np.uint8])
@pytest.mark.parametrize("b_type", [np.int8, np.uint8])
def test_full_range_integers_are_exact(tilemul, a_type, b_type):
    random = np.random.default_rng(1)
    a = random.integers(0, 256, (2, 64, 700), np.uint8).view(a_type)
    b = random.integers(0, 256, (700, 64), np.uint8).view(b_type)
    rows = random.integers(-128, 256, (2, 64, 1))
    np.save("a.npy", a)
    np.save("rows.npy", rows)
    b.tofile("b.bin")
    b_name = f"b.bin:{b.dtype}:700x64"
    assert_array_equal(tilemul.product("a.npy", b_name), a.astype(np.int32) @ b, strict=True)
    c = tilemul.product("a.npy,zero_point=rows.npy", f"{b_name},zero_point=3", "--threads", "7")
    assert_array_equal(c, (a - rows) @ (b.astype(np.int64) - 3))


def test_post_ops_run_in_order(tilemul, operands, integers):
    a, b = operands
    old, up, keep = np.load("c.npy"), integers(3, 4), integers(4) > 0
    np.save("up.npy", up)
    np.save("keep.npy", keep)
    ops = [
        "silu",
        "mul=up.npy",
        "sum=2,1",
        "clip=-4,6",
        "select=keep.npy,-1.5",
        "LINEAR=2",
        "add=0.25",
    ]
    c = tilemul.product("a.npy", "b.npy", *(f"--post-op={op}" for op in ops), "--out-scale", "4")
    x = a @ b
    x = np.clip(x / (1 + np.exp(-x)) * up + 2 * (old - 1), -4, 6)
    assert_allclose(c, (2 * np.where(keep, x, -1.5) + 0.25) / 4, atol=1e-6)


def test_a_requantized_output(tilemul, operands):
    a, b = operands
    c = tilemul.product(
        "a.npy", "b.npy", "--out-type", "u8", "--out-scale", "0.0625", "--out-zero-point", "99"
    )
    assert_array_equal(c, np.clip(a @ b * 16 + 99, 0, 255).astype(np.uint8), strict=True)


@pytest.mark.parametrize("offsets", ["2,2,7", "offsets.npy"])
def test_groups(tilemul, integers, offsets):
    a, b, bias = integers(7, 5), integers(3, 5, 4), integers(3, 4)
    for name, array in {"a": a, "b": b, "bias": bias, "offsets": np.array([2, 2, 7])}.items():
        np.save(f"{name}.npy", array)
    c = tilemul.product("a.npy", "b.npy", "--offsets", offsets, "--bias", "bias.npy")
    assert_array_equal(c, np.concatenate([a[:2] @ b[0] + bias[0], a[2:] @ b[2] + bias[2]]))


def test_commas_in_the_names_of_values_and_outputs(tilemul, operands):
    a, b = operands
    np.save("s,v=1.npy", np.float32([[2]]))
    flags = ["--post-op", "select=s,v=1.npy,0", "-o", "c,scale=2.npy"]
    tilemul("run", "a.npy,scale=s,v=1.npy", "b.npy", *flags)
    assert_array_equal(np.load("c,scale=2.npy"), 2 * a @ b)


def test_pack_keeps_a_model_whatever_it_is_called(tilemul, operands):
    save_file({"w": operands[1], "other": operands[0]}, "model")
    assert "would be lost" in tilemul.refuses("pack", "model:w", "-o", "model")


@pytest.mark.parametrize("place", ["q.npy", "m.safetensors:q"])
def test_an_odd_row_of_4_bit_codes_comes_back(tilemul, operands, place):
    tilemul("convert", "a.npy", "-o", f"{place},dtype=i4")
    tilemul("convert", f"{place}:i4:3x5", "-o", "back.npy:f32")
    assert_array_equal(np.load("back.npy"), operands[0])


def test_bench_takes_quantized_weights(tilemul):
    flags = ["--quantize", "int4", "--precision", "int8", "--packed", "--post-op", "gelu"]
    assert b"f32 x i4 -> f32" in tilemul("bench", "2x64x64", "--seconds", "0.01", *flags).stdout


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run a.npy b.npy -o c.npy --post-op softmax", "'softmax' is unknown"),
        ("run a.npy b.npy -o c.npy --post-op clip=1", "clip takes 2 numbers"),
        ("run a.npy b.npy -o c.npy --post-op relu=x", "'x' is not a number"),
        ("run a.npy b.npy -o c.npy --post-op mul", "mul=VALUE"),
        ("run a.npy b.npy -o c.npy --post-op mul=none.npy", "none.npy"),
        ("run a.npy b.npy -o new.npy --post-op sum", "no such file"),
        ("run a.npy b.npy,zero_point=1 -o c.npy", "only integers"),
        ("run a.npy b.npy,scale=a.npy -o c.npy", "scale has shape [3, 5]"),
        ("run a.npy b.npy,scale=1,scale=2 -o c.npy", "stated twice"),
        ("run a.npy b.npy,scale=1,block=32 -o c.npy", "ROWSxCOLUMNS"),
        ("run a.npy b.npy -o c.npy:i4", "c is i4"),
        ("run a.npy b.npy -o c.npy:nz", "only a raw file"),
        ("run a.npy b.npy -o c.npy,scale=2 --out-scale 2", "keep one"),
        ("run a.npy b.npy -o c.npy --precision int8", "b is f32"),
        ("run a.npy b.npy -o c.npy --offsets 3", "[E, K, N]"),
        ("run a.npy b.npy -o c.npy --offsets 1,,3", "not a list of rows"),
        ("run a.npy b.npy -o b.packed", "only 'tilemul pack'"),
        ("pack b.npy -o b.npy:f16", "format of its own"),
        ("pack b.npy -o b.npy", "format of its own"),
        ("pack b.npy -o b.packed --quantize q4", "'q4' is unknown"),
        ("pack b.npy -o b.packed --group-size 4", "--quantize"),
        ("convert b.npy -o c.npy --quantize u4", "add ,scale=FILE"),
        ("convert b.npy -o c.npy,scale=s.npy --quantize u4", "add ,zero_point=FILE"),
        ("convert b.npy -o c.npy,scale=./c.npy --quantize i4", "twice"),
        ("convert b.npy -o none/c.npy,scale=s.npy --quantize i4", "none/c.npy"),
        ("convert b.npy -o c.npy,scale=s.npy", "only with --quantize"),
        ("convert b.npy -o c.npy:f16 --type bf16", "keep one"),
    ],
)
def test_bad_input_names_its_cause(tilemul, operands, command, cause):
    assert cause in tilemul.refuses(*command.split())
