"""Which of another library's arrays may be read or written, by what it says through DLPack."""

import ctypes

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilemul as tm

CPU, CUDA_PINNED, CUDA_MANAGED = 1, 3, 13
READ_ONLY, COPIED, ONE_CODE_A_BYTE = 1, 2, 4
FLOAT32, FLOAT4 = (2, 32, 1), (17, 4, 1)
SIZES = ctypes.POINTER(ctypes.c_int64)


class Tensor(ctypes.Structure):
    """DLManagedTensorVersioned, flattened."""

    _fields_ = (
        *[("major", ctypes.c_uint32), ("minor", ctypes.c_uint32)],
        *[("manager", ctypes.c_void_p), ("deleter", ctypes.c_void_p), ("flags", ctypes.c_uint64)],
        *[("data", ctypes.c_void_p), ("memory", ctypes.c_int32), ("index", ctypes.c_int32)],
        *[("rank", ctypes.c_int32), ("code", ctypes.c_uint8), ("bits", ctypes.c_uint8)],
        *[("lanes", ctypes.c_uint16), ("shape", SIZES), ("strides", SIZES)],
        ("offset", ctypes.c_uint64),
    )


class Producer:
    """Exports an array's bytes with any description."""

    NAME = b"dltensor_versioned"

    def __init__(self, array, dtype=FLOAT32, shape=None, strides=None, memory=CPU, flags=0):
        shape = shape or array.shape
        sizes = ctypes.c_int64 * len(shape)
        self.array, self.memory = array, memory
        self.tensor = Tensor(
            *(1, 1, None, None, flags, array.ctypes.data, memory, 0, len(shape), *dtype),
            *(sizes(*shape), strides and sizes(*strides), 0),
        )

    def __dlpack__(self, **options):
        signature = (ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
        make = ctypes.PYFUNCTYPE(*signature)(("PyCapsule_New", ctypes.pythonapi))
        return make(ctypes.addressof(self.tensor), self.NAME, None)

    def __dlpack_device__(self):
        return self.memory, 0


class Unversioned:
    """Like JAX's arrays, which are immutable, and whose capsules cannot say so."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return CPU, 0


class UnversionedButWritable(Unversioned):
    @property
    def __array_interface__(self):
        return self.array.__array_interface__


ONES = np.ones((2, 2), np.float32)
WRITERS = {
    "matmul": lambda out: tm.matmul(ONES, ONES, out=out),
    "exact_matmul": lambda out: tm.exact_matmul(ONES, ONES, out=out),
    "grouped_matmul": lambda out: tm.grouped_matmul(ONES, ONES[None], [2], out=out),
    "codes": lambda out: tm.matmul(ONES, ONES, out=tm.Quantized(out)),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize(
    "wrap",
    [Unversioned, lambda x: Producer(x, flags=READ_ONLY), lambda x: Producer(x, flags=COPIED)],
    ids=["unversioned", "read-only", "a copy"],
)
def test_what_may_be_immutable_is_read_and_never_written(write, wrap):
    values = np.full((2, 2), 7, np.float32)
    with pytest.raises(ValueError, match="out is read-only"):
        write(wrap(values))
    assert (values == 7).all()
    assert (tm.matmul(wrap(values), ONES) == 14).all()


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("wrap", [Producer, UnversionedButWritable])
def test_what_says_that_it_is_writable_is_written(write, wrap):
    values = np.zeros((2, 2), np.float32)
    write(wrap(values))
    assert (values == 2).all()


@pytest.mark.parametrize("memory", [CUDA_PINNED, CUDA_MANAGED])
def test_cuda_memory_that_the_host_can_reach(normal, memory):
    if memory == CUDA_MANAGED and has_gpu():
        pytest.skip("a GPU would be handed this memory, which is not really managed")
    a, out = normal(2, 2), np.zeros((2, 2), np.float32)
    given = Producer(a, memory=memory)
    tm.matmul(given, ONES, bias=given, out=Producer(out, memory=memory))
    assert_array_equal(out, tm.matmul(a, ONES, bias=a))


def has_gpu():
    try:
        return bool(tm.devices())
    except ValueError:
        return False


@pytest.mark.parametrize("shape", [(4, 6), (3, 5)])
@pytest.mark.parametrize("form", ["by rows", "by columns", "a byte each"])
def test_four_bit_floats(shape, form):
    codes = np.random.default_rng(1).integers(0, 16, shape, np.uint8)
    flat = np.append(codes.ravel("F" if form == "by columns" else "C"), np.uint8(0))
    pairs = flat[:-1:2] | flat[1::2] << 4
    if form == "a byte each":
        given = Producer(codes, FLOAT4, flags=ONE_CODE_A_BYTE)
    else:
        given = Producer(pairs, FLOAT4, shape, (1, shape[0]) if form == "by columns" else None)
    values = codes.view(ml_dtypes.float4_e2m1fn).astype(np.float32)
    assert_array_equal(tm.matmul(np.eye(shape[0], dtype=np.float32), given), values)


def test_a_null_pointer_is_refused():
    given = Producer(ONES)
    given.tensor.data = None
    with pytest.raises(TypeError, match=r"bias .* not a dense tensor"):
        tm.matmul(ONES, ONES, bias=given)
