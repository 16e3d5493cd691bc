"""A file is what its name says, a foreign one is named as such, and no type is misread silently."""

import io
import json
import os
import pickle
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file, save, save_file

RUN = ("run", "a.npy", "b.npy", "-o")


def follow_advice(message):
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(message.splitlines()[-1], shell=True, check=True, env=os.environ | path)


def test_extensions_in_any_letter_case(tilemul, operands):
    a, b = operands
    for name in ("c.BIN", "c.Raw", "C.NPY:f32", "c.SafeTensors:w", "c.unknown"):
        tilemul(*RUN, name)
    assert Path("c.BIN").read_bytes() == Path("c.Raw").read_bytes() == (a @ b + 0).tobytes()
    for result in (np.load("C.NPY"), load_file("c.SafeTensors")["w"], np.load("c.unknown")):
        assert_array_equal(result, a @ b)


@pytest.mark.parametrize(
    "name",
    ["c.csv", "c.CSV:f32", "c.txt", "c.json", "c.pt", "c.gguf", "c.npy.gz", "c.PACKED", "c.svg"],
)
def test_a_format_that_is_not_written_is_refused(tilemul, operands, name):
    assert name.split(":")[0] in tilemul.refuses(*RUN, name)


def test_the_advice_for_a_csv_output_works(tilemul, operands):
    message = tilemul.refuses(*RUN, "result.csv")
    tilemul(*RUN, "result.npy")
    follow_advice(message)
    assert_array_equal(np.loadtxt("result.csv", delimiter=","), operands[0] @ operands[1])


def pytorch_archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))


@pytest.mark.parametrize("name", ["model.bin", "model.npy", "model.packed", "model.svg"])
@pytest.mark.parametrize("kind", ["safetensors", "cut safetensors", "npz", "tar", "pytorch"])
def test_no_command_replaces_a_model_that_has_another_name(tilemul, operands, name, kind):
    with Path(name).open("wb") as file:
        if "safetensors" in kind:
            file.write(save({"w": operands[0]})[: -4 if "cut" in kind else None])
        elif kind == "tar":
            with tarfile.open(fileobj=file, mode="w") as archive:
                archive.add("a.npy")
        elif kind == "npz":
            np.savez(file, w=operands[0])
        else:
            pytorch_archive(file)
    command = {".packed": ("pack", "b.npy", "-o"), ".svg": ("explain", "8x8x8", "--svg")}
    assert "would be lost" in tilemul.refuses(*command.get(Path(name).suffix, RUN), name)


def test_a_raw_result_that_resembles_a_model_is_replaced(tilemul, operands):
    np.array([9, 0, ord("{"), 0, 0], np.int32).tofile("c.bin")
    tilemul(*RUN, "c.bin")
    assert Path("c.bin").stat().st_size == 48


@pytest.mark.parametrize("name", ["x.npz", "x.NPY", "x.csv", "x.safetensors:w", "x.png"])
def test_packed_files_and_pictures_take_no_other_formats_name(tilemul, operands, name):
    assert "weights.packed" in tilemul.refuses("pack", "b.npy", "-o", name)
    assert "picture.svg" in tilemul.refuses("explain", "8x8x8", "--svg", name)


def test_a_dash_is_standard_input_and_output(tilemul, operands):
    a, b = operands
    archive = io.BytesIO()
    np.savez(archive, a=a, b=b)
    for model in (archive.getvalue(), save({"a": a, "b": b})):
        result = tilemul("run", "-:a", "-:b", "-o", "-", input=model)
        assert_array_equal(np.load(io.BytesIO(result.stdout)), a @ b)
    packed = tilemul("pack", "b.npy", "-o", "-").stdout
    assert tilemul("run", "a.npy", "-", "-o", "-:f32", input=packed).stdout == (a @ b + 0).tobytes()
    with Path("a.npy").open("rb") as file:
        assert tilemul("convert", "-,scale=2", "-:f32", stdin=file).stdout == (2 * a).tobytes()
    assert tilemul("convert", "-:f32:3x5", "-:f32", input=a.tobytes()).stdout == a.tobytes()
    assert sorted(path.name for path in Path().iterdir()) == ["a.npy", "b.npy", "c.npy"]
    both = ("convert", "a.npy", "-,scale=/dev/stdout", "--quantize", "int8")
    assert "standard output twice" in tilemul.refuses(*both)
    assert "-: it is empty" in tilemul.refuses("convert", "-", "c.npy", input=b"")


@pytest.mark.parametrize(
    ("name", "contents", "kind"),
    [
        ("it's.csv", b"\xef\xbb\xbf1,2\r\n3,4\r\n", "CSV text"),
        ("X.CSV", b"1;2\n3;4\n", "CSV text"),
        ("x.tsv", b"1\t2\n3\t4\n", "CSV text"),
        ("x.txt", b"# a, b; c\n1 2\n3 4\n", "text"),
        ("x", b"1,2\n3,4\n", "text"),
        ("x.json", json.dumps([[1, 2], [3, 4]]).encode(), "JSON text"),
        ("x.bin", pickle.dumps({"w": np.array([[1.0, 2], [3, 4]])}), "a Python pickle"),
        ("x.pkl", pickle.dumps(np.array([[1.0, 2], [3, 4]])), "a Python pickle"),
    ],
)
def test_a_foreign_file_is_named_with_a_line_that_converts_it(tilemul, name, contents, kind):
    Path(name).write_bytes(contents)
    assert f"it is {kind}," in tilemul.refuses("convert", f"{name}:w", "out.npy")
    follow_advice(tilemul.refuses("convert", name, "out.npy"))
    (converted,) = Path().glob("*.np[yz]")
    tilemul("convert", converted, "out.npy")
    assert np.load("out.npy").tolist() == [[1, 2], [3, 4]]


def test_the_advice_replaces_no_file(tilemul, operands):
    Path("a.csv").write_text("1,2\n")
    follow_advice(tilemul.refuses("convert", "a.csv", "c.npy"))
    assert_array_equal(np.load("a.npy"), operands[0])
    assert np.load("a-new.npy").tolist() == [[1, 2]]


@pytest.mark.parametrize("name", ["model.pt:w", "pytorch_model.bin:w", ".:w"])
def test_pytorchs_pickles_are_named(tilemul, name):
    pytorch_archive("model.pt")
    pytorch_archive("pytorch_model.bin")
    assert "it is a PyTorch pickle" in tilemul.refuses("convert", name, "c.npy")


@pytest.mark.parametrize("store", [np.savez, lambda name, **t: save_file(t, name)])
def test_integers_that_hold_other_types(tilemul, operands, store):
    a, b = operands
    codes = (b + 3).astype(np.uint8)
    name = "m.npz" if store is np.savez else "m.safetensors"
    words = {dtype: codes.view(dtype) for dtype in ("int32", "uint32", "int16")}
    store(name, h=b.astype(ml_dtypes.bfloat16).view(np.uint16), **words)
    for stated in (f"{name}:h:bf16", f"{name}:h,dtype=bf16"):
        assert_array_equal(tilemul.product("a.npy", stated), a @ b)
    assert "add :bf16" in tilemul.refuses("convert", f"{name}:h", "c.npy")
    for word in words:
        assert_array_equal(tilemul.product("a.npy", f"{name}:{word}:u8,zero_point=3"), a @ b)


@pytest.mark.parametrize(("stored", "stated"), [(np.int64, "f64"), (np.int32, "f32")])
def test_reading_whole_numbers_as_the_bits_of_floats_warns(tilemul, stored, stated):
    np.save("x.npy", np.arange(4, dtype=stored))
    save_file({"x": np.arange(4, dtype=stored)}, "x.safetensors")
    for name in ("x.npy", "x.safetensors:x"):
        assert b"warning" in tilemul("convert", f"{name}:{stated}", "c.npy").stderr
    np.save("x.npy", np.arange(4, dtype=np.uint16))
    assert tilemul("convert", "x.npy:bf16", "c.npy").stderr == b""


@pytest.mark.parametrize(
    ("dtype", "remedy"),
    [(np.int64, "to float64"), (np.int16, "to float64"), (np.complex64, "imaginary parts")],
)
def test_the_remedy_for_a_type(tilemul, dtype, remedy):
    np.save("x.npy", np.ones(4, dtype))
    save_file({"x": np.ones(4, dtype)}, "x.safetensors")
    for name in ("x.npy", "x.safetensors"):
        message = tilemul.refuses("run", name, name, "-o", "c.npy")
        assert remedy in message
        assert "int32" not in message
