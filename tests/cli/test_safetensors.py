"""Reading and writing safetensors files."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file


def write_by_hand(header, data):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    Path("m.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)


def refusal(tilemul, operand):
    message = tilemul.refuses("run", operand, "b.npy", "-o", "c.npy")
    assert "m.safetensors: " in message
    return message


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16])
def test_a_linear_layer(tilemul, operands, integers, dtype):
    a, b = operands
    bias = integers(4)
    tensors = {
        "fc:1,w": b.T.astype(dtype, order="C"),
        "bias": bias.astype(dtype),
        "n": np.arange(3),
    }
    save_file(tensors, "m.safetensors", metadata={"format": "pt"})
    c = tilemul.product(
        "a.npy", "m.safetensors:fc:1,w", "--trans-b", "--bias", "m.safetensors:bias"
    )
    assert_array_equal(c, a @ b + bias)


@pytest.mark.parametrize("padding", range(4))
def test_data_need_not_be_aligned(tilemul, operands, padding):
    a, b = operands
    header = {
        "odd": {"dtype": "U8", "shape": [3], "data_offsets": [0, 3]},
        "a": {"dtype": "F32", "shape": [3, 5], "data_offsets": [3, 63]},
    }
    write_by_hand(json.dumps(header).encode() + b" " * padding, b"xyz" + a.tobytes())
    assert_array_equal(tilemul.product("m.safetensors:a", "b.npy"), a @ b)


def test_the_only_tensor_needs_no_name_and_the_file_no_extension(tilemul, operands):
    a, b = operands
    save_file({"a": a}, "blob")
    assert_array_equal(tilemul.product("blob", "b.npy"), a @ b)


def test_a_wrong_name_lists_the_right_ones(tilemul, operands):
    save_file({f"layer.{i}.weight": operands[0] for i in range(30)}, "m.safetensors")
    assert "layer.27.weight" in refusal(tilemul, "m.safetensors:layer.27.w")
    assert "FILE:NAME" in refusal(tilemul, "m.safetensors")


def test_a_file_cut_anywhere_is_refused(tilemul, operands):
    save_file({"a": operands[0], "z": operands[0]}, "m.safetensors")
    whole = Path("m.safetensors").read_bytes()
    for length in [3, 8, 9, 40, len(whole) - 70, len(whole) - 1]:
        Path("m.safetensors").write_bytes(whole[:length])
        assert "cut off" in refusal(tilemul, "m.safetensors:a")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dtype": "F6_E2M3"}, "'F6_E2M3', which is not supported"),
        ({"dtype": 4}, "damaged"),
        ({"shape": [3, 4]}, "needs 48"),
        ({"shape": [3, -5]}, "damaged"),
        ({"shape": [2**62, 2**62]}, "too large"),
        ({"data_offsets": [60, 0]}, "damaged"),
        ({"data_offsets": [0]}, "damaged"),
    ],
)
def test_damaged_entries(tilemul, operands, fields, cause):
    write_by_hand(
        {"a": {"dtype": "F32", "shape": [3, 5], "data_offsets": [0, 60]} | fields}, b"0" * 60
    )
    assert cause in refusal(tilemul, "m.safetensors:a")


@pytest.mark.parametrize(
    "header", [b"{", b'{"a": 1}', b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}"], ids=len
)
def test_damaged_json(tilemul, operands, header):
    write_by_hand(header, b"")
    assert "damaged" in refusal(tilemul, "m.safetensors:a")


def test_writing_keeps_the_other_tensors(tilemul, operands):
    a, b = operands
    save_file({"a": a, "odd": np.arange(3, dtype=np.uint8)}, "m.safetensors", metadata={"k": "v"})
    tilemul("run", "m.safetensors:a", "b.npy", "-o", "m.safetensors:out")
    tensors = load_file("m.safetensors")
    assert_array_equal(tensors["out"], a @ b, strict=True)
    assert_array_equal(tensors["a"], a)
    assert tensors["odd"].tolist() == [0, 1, 2]
    assert safe_open("m.safetensors", "numpy").metadata() == {"k": "v"}


def test_an_unnamed_output_replaces_no_other_tensor(tilemul, operands):
    a, b = operands
    for _ in range(2):
        tilemul("run", "a.npy", "b.npy", "-o", "new.safetensors")
    assert_array_equal(load_file("new.safetensors")["c"], a @ b)
    save_file({"weight": a}, "m.safetensors")
    tilemul("run", "a.npy", "b.npy", "-o", "m.safetensors")
    assert sorted(load_file("m.safetensors")) == ["c", "weight"]


def test_a_model_with_any_extension_keeps_its_tensors(tilemul, operands):
    save_file({"a": operands[0], "z": operands[1]}, "model.st")
    tilemul("run", "model.st:a", "b.npy", "-o", "model.st")
    assert sorted(load_file("model.st")) == ["a", "c", "z"]


def test_a_tensor_may_be_named_like_a_file(tilemul, operands):
    tilemul("run", "a.npy", "b.npy", "-o", "m.safetensors:logits.raw")
    assert list(load_file("m.safetensors")) == ["logits.raw"]


def test_beta_reads_the_tensor_that_it_writes(tilemul, operands):
    a, b = operands
    run = ("run", "a.npy", "b.npy", "-o", "m.safetensors")
    save_file({"w": a @ b}, "m.safetensors")
    assert "no tensor 'c'" in tilemul.refuses(*run, "--beta", "1")
    tilemul(*run)
    tilemul(*run, "--beta", "1")
    assert_array_equal(load_file("m.safetensors")["c"], 2 * a @ b)
