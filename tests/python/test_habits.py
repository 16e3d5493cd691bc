"""What people who know NumPy and pandas write, and what they are told when it cannot work."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import tilemul as tm

A = np.array([[1, 2], [3, 4]], np.float32)


def test_lists_of_whole_numbers():
    assert_array_equal(tm.matmul(A, [1, 0]), np.matmul(A, [1, 0]), strict=True)
    assert tm.matmul([[1, 2]], (3, 4), bias=[5], post_ops=[("mul", [2])]).tolist() == [32]
    assert tm.exact_matmul(range(3), range(3)) == 5
    with pytest.raises(TypeError, match="int64"):
        tm.matmul([2**53 + 1], [1])


@pytest.mark.parametrize("operand", [tm.pack(A), tm.Quantized(A)], ids=["packed", "quantized"])
@pytest.mark.parametrize("values", [A, A[0], np.stack([A, -A])], ids=["matrix", "vector", "batch"])
def test_multiplying_in_place(operand, values):
    x = alias = values.copy()
    x @= operand
    assert x is alias
    assert_array_equal(x, values @ A, strict=True)
    assert_array_equal(np.matmul(values, operand), values @ A, strict=True)


def test_a_list_may_hold_arrays_and_operands():
    packed = tm.pack(A)
    assert [A, packed].index(packed) == 1
    assert (packed != A, A != packed) == (True, True)  # noqa: SIM300


def test_multiplying_in_place_loses_nothing():
    x = A.copy()
    with pytest.raises(ValueError, match="shape"):
        x @= tm.pack(np.ones((2, 3), np.float32))
    assert_array_equal(x, A)
    codes = np.full((2, 2), 100, np.int8)
    with pytest.raises(ValueError, match="does not fit"):
        codes @= tm.pack(codes)
    assert (codes == 100).all()
    with pytest.raises(TypeError):
        np.add(x, tm.pack(A))


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.int16, np.uint32, bool])
def test_every_type_that_is_suggested_for_integers_works(dtype):
    a = A.astype(dtype)
    with pytest.raises(TypeError, match="convert it") as caught:
        tm.matmul(a, a)
    suggested = re.findall(r"float\d+|u?int\d+", str(caught.value).split("convert it")[1])
    assert suggested
    for name in suggested:
        assert_array_equal(tm.matmul(a.astype(name), a.astype(name)), (a * 1) @ (a * 1))


def test_the_remedy_for_complex_numbers_keeps_the_imaginary_part():
    with pytest.raises(TypeError, match="real and imaginary parts"):
        tm.matmul(A * 1j, A)


@pytest.mark.parametrize(("stored", "dtype"), [(np.int64, "f64"), (np.int32, "f32")])
def test_reading_whole_numbers_as_the_bits_of_floats_warns(stored, dtype):
    with pytest.warns(UserWarning, match=f"reads its bits as {dtype}"):
        tm.Quantized(A.astype(stored), dtype=dtype)


def test_labels_that_pandas_would_align():
    a = pd.DataFrame(A, columns=["x", "y"])
    b = pd.DataFrame(A, index=["y", "x"])
    for left, right, keywords in [(a, b, {}), (a, b[0], {}), (A, a, {"bias": b[0]})]:
        with pytest.warns(UserWarning, match="different pandas labels") as caught:
            result = tm.matmul(left, right, **keywords)
        assert caught[0].filename == __file__
    assert_array_equal(result, A @ A + A[:, 0])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_array_equal(tm.matmul(a, b.reindex(a.columns)), np.matmul(a, b))
