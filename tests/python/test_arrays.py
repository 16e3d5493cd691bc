"""The kinds of array that go in and come out, and that none is copied."""

import array
import sys
import tracemalloc

import array_api_strict
import numpy as np
import pytest

import tilemul as tm


class OnlyDlpack:
    def __init__(self, source, device=1):
        self.source, self.device = source, device

    def __dlpack__(self, **options):
        return self.source.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


def mapped(values, folder):
    np.save(folder / "a.npy", values)
    return np.load(folder / "a.npy", mmap_mode="r")


@pytest.mark.filterwarnings("ignore:data is uint32")
@pytest.mark.parametrize(
    "form",
    [
        mapped,
        lambda a, _: np.asfortranarray(a),
        lambda a, _: a[::-1, ::-1].copy()[::-1, ::-1],
        lambda a, _: OnlyDlpack(np.asfortranarray(a)),
        lambda a, folder: OnlyDlpack(mapped(a, folder)),
        lambda a, _: memoryview(a),
        lambda a, _: tm.Quantized(a.view(np.uint32), dtype="f32"),
    ],
)
def test_nothing_is_copied(normal, tmp_path, form):
    a, b = normal(1000, 1000), normal(1000, 1)
    expected, given = tm.matmul(a, b), form(a, tmp_path)
    tracemalloc.start()
    result = tm.matmul(given, b)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert type(result) is np.ndarray
    assert np.array_equal(result, expected)
    assert peak < a.nbytes / 10


@pytest.mark.parametrize("a", [[1.0, 2.0], array.array("f", [1, 2]), np.array([1, 2], ">f4")])
def test_other_spellings_of_an_array(a):
    assert tm.matmul(a, np.array([3, 4], np.float32)) == 11


def test_a_dlpack_library_gets_its_own_arrays_back(normal):
    a, b = normal(3, 4), normal(4, 5)
    theirs = array_api_strict.asarray(b)
    result = tm.matmul(a, theirs)
    assert type(result) is type(theirs)
    assert np.array_equal(np.from_dlpack(result), tm.matmul(a, b))
    assert type(tm.matmul(a, theirs, out_dtype="bf16")) is np.ndarray


def test_out_is_written_in_place(normal, tmp_path):
    a, b = normal(3, 4), normal(4, 5)
    file = np.memmap(tmp_path / "c", np.float32, "w+", shape=(3, 5))
    assert tm.matmul(a, b, out=file) is file
    plain = np.zeros((5, 3), np.float32).T
    tm.matmul(a, b, out=OnlyDlpack(plain))
    assert np.array_equal(file, tm.matmul(a, b))
    assert np.array_equal(plain, file)


def test_dlpack_that_cannot_be_used(normal):
    a = normal(3, 3)
    with pytest.raises(ValueError, match="b is not in the CPU's memory"):
        tm.matmul(a, OnlyDlpack(a, device=4))
    with pytest.raises(TypeError, match="b has dtype"):
        tm.matmul(a, OnlyDlpack(a.astype(np.complex64)))
    a.flags.writeable = False
    with pytest.raises(ValueError, match="writable"):
        tm.matmul(a, a, out=OnlyDlpack(a))


def test_calls_leak_no_references(normal):
    a = normal(4, 4)
    q = tm.Quantized(a, scale=a)
    watched = [a, a.dtype, q]
    before = [sys.getrefcount(each) for each in watched]
    for _ in range(100):
        tm.matmul(q, OnlyDlpack(a), bias=a, post_ops=[("mul", a)] * 9)
        tm.pack(tm.quantize(a, "u4")).T.dequantize()
        with pytest.raises(ValueError, match="out has shape"):
            tm.matmul(q, a, out=a[1:])
    assert [sys.getrefcount(each) for each in watched] == before
