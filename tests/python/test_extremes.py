"""The largest values stay finite when quantized, and `check` knows what infinite factors give."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import tilemul as tm

FREE_FORMATS = ["i8", "u8", "i4", "u4", "e4m3", "e5m2", "hif8", "e2m1"]
FORMATS = [
    *itertools.product(FREE_FORMATS, [None, "f32", "bf16"]),
    *itertools.product(["mxfp4", "mxfp8", "mxfp8_e5m2", "nvfp4"], [None]),
]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
@pytest.mark.parametrize(("name", "scale_dtype"), FORMATS)
def test_the_largest_values_stay_finite(dtype, name, scale_dtype):
    if name in ("i4", "u4") and scale_dtype is None and dtype != np.float16:
        scale_dtype = "f32"
    largest = float(ml_dtypes.finfo(dtype).max)
    others = np.linspace(-1, 1, 201)
    columns = [(sign * top, other) for sign in (1, -1) for top in (1, 0.99) for other in others]
    values = (np.array(columns).T * largest).astype(dtype)
    q = tm.quantize(values, name, scale_dtype=scale_dtype)
    for back in (q.dequantize(dtype), tm.matmul(np.eye(2, dtype=dtype), q, out_dtype=dtype)):
        error = np.abs(back.astype(np.float64) - values.astype(np.float64)) / largest
        assert error.max() < (0.015 if name in ("i8", "u8") else 0.26)


def test_a_row_of_halves():
    row = np.array([[65504, -30000]], np.float16)
    assert tm.quantize(row, "int4", axis=-1).dequantize("f16").tolist() == [[65472, -28064]]
    assert tm.quantize(row, "uint8", axis=-1).dequantize("f16").tolist() == [[65504, -29952]]


def test_precision_int8_keeps_the_largest_float_finite():
    largest = np.finfo(np.float32).max
    a, b = np.array([[largest, 0]], np.float32), np.ones((2, 1), np.int8)
    assert tm.matmul(a, b, precision="int8") == np.nextafter(largest, np.float32(0))


def test_an_infinite_scale_multiplies_the_sum():
    a = np.array([[2, -1]], np.float32)
    b = tm.Quantized(np.ones((2, 1), np.int8), scale=np.inf)
    assert tm.matmul(a, b) == np.inf
    for value, is_right in [(np.inf, True), (np.nan, True), (-np.inf, False), (1, False)]:
        report = tm.check(np.full((1, 1), value, np.float32), a, b)
        assert (report.passed, report.cause) == (is_right, None)


@pytest.mark.parametrize("tiny", [1e-40, 1e-50])
def test_a_factor_that_is_subnormal_in_the_accumulator(tiny):
    a, one = np.full((1, 1), 1e20, np.float32), np.ones((1, 1), np.float32)
    for b, alpha in [(one, tiny), (tm.Quantized(one, scale=tiny), 1)]:
        assert tm.check(tm.matmul(a, b, alpha=alpha), a, b, alpha=alpha).passed
        assert not tm.check(one, a, b, alpha=alpha).passed


@pytest.mark.parametrize("seed", range(8))
def test_check_passes_our_own_result_whatever_the_factors(seed):
    random = np.random.default_rng(seed)

    def factors(*shape):
        rare = [np.inf, -np.inf, np.nan, 0, 3e38, -1e30, 1e-30]
        usual = random.choice([1, -0.5, 3], shape)
        return np.where(random.random(shape) < 0.2, random.choice(rare, shape), usual)

    def operand(lines, depth):
        codes = random.integers(-2, 3, (lines, depth)).astype(random.choice(["i1", "f4"]))
        groups = random.choice([1, max(depth // 2, 1)])
        scale = factors(lines, groups).astype(np.float32)
        block = (1, 2) if groups > 1 else None
        return tm.Quantized(codes, scale=scale, block=block, global_scale=float(factors()))

    for _ in range(150):
        depth = random.choice([0, 2, 6])
        a, b = operand(3, depth), operand(4, depth).T
        keywords = {"alpha": float(factors()), "bias": factors(4).astype(np.float32)}
        report = tm.check(tm.matmul(a, b, **keywords), a, b, **keywords)
        assert report.passed, (report, a.data, a.scale, b.data, b.scale, keywords)
