"""Reading and writing .npz archives."""

import resource
import warnings
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

RUN = ("run", "a.npy", "b.npy", "-o")
SAVERS = pytest.mark.parametrize("save", [np.savez, np.savez_compressed])


def methods(path):
    with zipfile.ZipFile(path) as archive:
        return {member.filename: member.compress_type for member in archive.infolist()}


@SAVERS
def test_arrays_by_name(tilemul, operands, save):
    a, b = operands
    arrays = {"fc:1/wé": np.asfortranarray(b).astype(">f8"), "h": b.astype(ml_dtypes.bfloat16)}
    save("m.npz", a, **arrays, two=np.float64(2), pickled=np.array([None]))
    assert_array_equal(tilemul.product("m.npz:arr_0", "m.npz:fc:1/wé"), a @ b)
    assert_array_equal(tilemul.product("a.npy", "m.npz:h:bf16,scale=m.npz:two"), 2 * a @ b)
    assert "it holds '|O'" in tilemul.refuses("convert", "m.npz:pickled", "c.npy")


def test_the_only_array_needs_no_name_and_the_file_no_extension(tilemul, operands):
    a, b = operands
    with zipfile.ZipFile("blob", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("a.npy", "folder/a.npy")
        archive.writestr("__MACOSX/folder/._a.npy", "what the Finder adds")
        archive.writestr("notes.txt", "")
    assert_array_equal(tilemul.product("blob", "b.npy"), a @ b)


@SAVERS
@pytest.mark.parametrize("name", ["m.npz", "M.NPZ", "model"])
def test_writing_keeps_the_other_arrays(tilemul, operands, save, name):
    a, b = operands
    with Path(name).open("wb") as file:
        save(file, a=a, out=b, words=np.array(["kept"]))
    before = methods(name)
    tilemul("run", f"{name}:a", "b.npy", "-o", f"{name}:out")
    tilemul(*RUN, name)
    tilemul(*RUN, name, "--beta", "1")
    with np.load(name) as arrays:
        assert_array_equal(arrays["out"], a @ b, strict=True)
        assert_array_equal(arrays["c"], 2 * a @ b, strict=True)
        assert_array_equal(arrays["a"], a)
        assert arrays["words"] == ["kept"]
    assert methods(name) == before | {"c.npy": before["a.npy"]}


def test_a_new_archive_is_compressed_on_request_and_always_has_the_same_bytes(tilemul):
    np.save("x.npy", np.ones((300, 300), np.float32))
    tilemul("convert", "x.npy", "plain.npz:x")
    for name, zone in [("one.npz", "UTC0"), ("two.npz", "EAST-9")]:
        tilemul("convert", "x.npy", f"{name}:x", "--compress", env={"TZ": zone})
    assert Path("one.npz").read_bytes() == Path("two.npz").read_bytes()
    assert zipfile.ZipFile("one.npz").getinfo("x.npy").date_time == (1980, 1, 1, 0, 0, 0)
    assert Path("one.npz").stat().st_size < Path("plain.npz").stat().st_size / 100
    assert_array_equal(np.load("one.npz")["x"], np.load("plain.npz")["x"], strict=True)
    assert "needs a .npz" in tilemul.refuses("convert", "x.npy", "y.npy", "--compress")


def test_codes_and_scales_in_one_archive(tilemul, operands):
    named = "q.npz:codes,scale=q.npz:scale"
    tilemul("convert", "b.npy", named, "--quantize", "int8", "--compress")
    assert set(methods("q.npz").values()) == {zipfile.ZIP_DEFLATED}
    tilemul("convert", "b.npy", "r.npz,scale=s.npz", "--quantize", "int8", "--compress")
    assert methods("s.npz") == {"c.npy": zipfile.ZIP_DEFLATED}
    tilemul("convert", named, "back.npy")
    np.testing.assert_allclose(np.load("back.npy"), operands[1], atol=0.02)


def test_the_last_member_of_a_name_counts(tilemul, operands):
    a, b = operands
    with zipfile.ZipFile("m.npz", "w") as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        archive.write("a.npy", "w.npy")
        archive.write("b.npy", "w.npy")
    assert_array_equal(tilemul.product("a.npy", "m.npz:w"), a @ b)
    tilemul(*RUN, "m.npz:w")
    assert_array_equal(np.load("m.npz")["w"], a @ b)


def test_an_array_that_numpy_would_not_find_is_not_written(tilemul, operands):
    with zipfile.ZipFile("m.npz", "w") as archive:
        archive.write("a.npy")
        archive.write("b.npy", "w")
    assert "would hide" in tilemul.refuses(*RUN, "m.npz:w")


def test_a_wrong_name_lists_the_right_ones(tilemul, operands):
    np.savez("m.npz", first=operands[0], second=operands[1])
    assert "no tensor 'w'; it holds first, second" in tilemul.refuses("convert", "m.npz:w", "c.npy")
    assert "FILE:NAME; it holds first, second" in tilemul.refuses("convert", "m.npz", "c.npy")
    np.savez("none.npz")
    assert "it holds no tensors" in tilemul.refuses("convert", "none.npz:w", "c.npy")
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("notes.txt", "")
    assert "holds notes.txt" in tilemul.refuses("convert", "other.zip", "c.npy")
    Path("other.zip").rename("model.keras")
    assert "holds notes.txt" in tilemul.refuses(*RUN, "model.keras")


@SAVERS
def test_a_damaged_member_costs_no_other(tilemul, operands, save):
    a, b = operands
    save("m.npz", bad=np.random.default_rng(1).random(500), a=a)
    contents = bytearray(Path("m.npz").read_bytes())
    contents[2000] ^= 1
    Path("m.npz").write_bytes(contents)
    message = tilemul.refuses("convert", "m.npz:bad", "c.npy")
    assert "m.npz: member 'bad.npy' is damaged" in message
    assert "also holds a.npy" in message
    assert_array_equal(tilemul.product("m.npz:a", "b.npy"), a @ b)


def test_a_cut_archive_is_neither_read_nor_replaced(tilemul, operands):
    np.savez("m.npz", a=operands[0])
    whole = Path("m.npz").read_bytes()
    for length in [4, 40, len(whole) - 30, len(whole) - 1]:
        Path("m.npz").write_bytes(whole[:length])
        assert "cut off or damaged" in tilemul.refuses("convert", "m.npz:a", "c.npy")
        assert "cut off or damaged" in tilemul.refuses(*RUN, "m.npz:out")
    Path("m.npz").write_bytes(Path("a.npy").read_bytes())
    assert "is not a .npz archive" in tilemul.refuses(*RUN, "m.npz")


def test_a_failed_write_leaves_the_old_archive(tilemul, operands):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400))

    np.savez("m.npz", a=operands[0])
    assert "m.npz: cannot write" in tilemul.refuses(*RUN, "m.npz", preexec_fn=limit_file_size)
