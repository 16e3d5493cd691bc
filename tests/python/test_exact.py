"""`exact_matmul` against rational arithmetic."""

import signal
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import tilemul as tm

FLOATS = [
    np.float64,
    np.float32,
    np.float16,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float4_e2m1fn,
]
INTEGERS = [np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4]


def rational(array):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(array).astype(np.float64))


def nearest(exact, dtype):
    """Rounds once, to nearest even."""
    info = ml_dtypes.finfo(dtype)

    def one(value):
        if value == 0:
            return 0.0
        exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
        exponent -= abs(value) < Fraction(2) ** exponent
        step = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
        rounded = round(value / step) * step
        return float(rounded) if abs(rounded) <= float(info.max) else np.inf * np.sign(value)

    return np.vectorize(one, otypes=[np.float64])(exact).astype(dtype)


def any_values(random, dtype, shape):
    """Over the type's whole range, as far as the products stay within float64's."""
    if dtype in INTEGERS:
        info = ml_dtypes.iinfo(dtype)
        return random.integers(max(info.min, -info.max), info.max + 1, shape).astype(dtype)
    info = ml_dtypes.finfo(dtype)
    low, high = max(info.minexp - info.nmant, -400), min(info.maxexp - 1, 400)
    return np.ldexp(random.uniform(-1, 1, shape), random.integers(low, high + 1, shape)).astype(
        dtype
    )


def cancelling(random, a_type, b_type, m=3, n=4, half=300):
    """All products but three have their opposite somewhere along K."""
    a, b = any_values(random, a_type, (m, half + 3)), any_values(random, b_type, (half + 3, n))
    opposite = (-b[:half].astype(np.float64)).astype(b_type)
    order = random.permutation(2 * half + 3)
    return np.hstack([a, a[:, :half]])[:, order], np.vstack([b, opposite])[order]


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64))


@pytest.mark.parametrize("a_type", FLOATS + INTEGERS)
@pytest.mark.parametrize("b_type", [*FLOATS, np.int8, ml_dtypes.int4])
def test_sums_that_cancel(a_type, b_type):
    a, b = cancelling(np.random.default_rng(1), a_type, b_type)
    exact = rational(a) @ rational(b)
    for dtype in (np.float64, np.float32, ml_dtypes.bfloat16, np.float16):
        assert_same(tm.exact_matmul(a, b, out_dtype=dtype), nearest(exact, dtype))


def test_those_inputs_defeat_float64():
    a, b = cancelling(np.random.default_rng(1), np.float32, np.float32)
    assert np.any(a.astype(np.float64) @ b != tm.exact_matmul(a, b, out_dtype=np.float64))


def test_it_rounds_once():
    # Just above a tie in float16, by less than float64 can see.
    a = np.array([[1, 2**-11, 2**-100]], np.float32)
    assert tm.exact_matmul(a, np.ones((3, 1), np.float32), out_dtype="f16") == 1 + 2**-10
    assert tm.exact_matmul(a[:, :2], np.ones((2, 1), np.float32), out_dtype="f16") == 1


@pytest.mark.parametrize("b_type", [np.uint8, ml_dtypes.int4, ml_dtypes.float8_e4m3fn])
def test_scales_bias_alpha_and_beta_are_exact_too(b_type, normal):
    random = np.random.default_rng(2)
    a, codes = normal(2, 3, 70), any_values(random, b_type, (70, 5))
    scale, zero = normal(3, 5), 3 if b_type in INTEGERS else None
    b = tm.Quantized(codes, scale=scale, zero_point=zero, block=(32, 1), global_scale=0.375)
    weights = (rational(codes) - (zero or 0)) * rational(scale).repeat(32, 0)[:70] * Fraction(3, 8)
    product = Fraction(0.1) * (rational(a) @ weights)
    # The bias takes away all that float32 holds of the product.
    bias, old = -nearest(product, np.float32), normal(2, 3, 5) * np.float32(1e-7)
    expected = nearest(product + rational(bias) + Fraction(0.3) * rational(old), np.float32)
    for operand in (b, tm.pack(b)):
        out = old.copy()
        assert_same(tm.exact_matmul(a, operand, alpha=0.1, beta=0.3, bias=bias, out=out), expected)


def test_an_int32_bias_joins_the_sum_before_its_scales():
    random = np.random.default_rng(3)
    a, b = any_values(random, np.uint8, (3, 600)), any_values(random, np.int8, (600, 4))
    bias = random.integers(-(2**31), 2**31, 4).astype(np.int32)
    scale = np.float32([[0.1], [0.2], [0.7]])
    result = tm.exact_matmul(tm.Quantized(a, scale=scale, zero_point=128), b, bias=bias)
    exact = ((rational(a) - 128) @ rational(b) + rational(bias)) * rational(scale)
    assert_same(result, nearest(exact, np.float32))
    assert_same(tm.exact_matmul(a, b), a.astype(np.int32) @ b)


def test_only_the_inputs_make_infinities_and_nans():
    big, inf, nan = 3e38, np.inf, np.nan
    a = np.float32([[big, big, -big], [inf, 1, 1], [inf, -inf, 1], [1, nan, 1], [big, big, big]])
    b = np.float32([[1, 0], [1, 1], [1, 1]])
    expected = np.float32([[big, 0], [inf, nan], [nan, nan], [nan, nan], [inf, inf]])
    assert_same(tm.exact_matmul(a, b), expected)


def test_many_tiles_threads_and_groups():
    random = np.random.default_rng(4)
    a = random.integers(-2000, 2000, (530, 600)).astype(np.float16)
    b = random.integers(-2000, 2000, (3, 600, 270)).astype(np.float16)
    exact = a.astype(np.float64) @ b.astype(np.float64)
    assert_same(tm.exact_matmul(a, b, out_dtype="f32", threads=3), exact.astype(np.float32))
    grouped = tm.exact_matmul(a, b, offsets=[300, 300, 530], out_dtype="f64")
    assert_same(grouped, np.vstack([exact[0, :300], exact[2, 300:]]))


def test_a_lower_precision_rounds_the_operands_first(normal):
    a, b = normal(3, 40), normal(40, 4)
    a_tf32, b_tf32 = (((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32) for x in (a, b))
    expected = nearest(rational(a_tf32) @ rational(b_tf32), np.float32)
    assert_same(tm.exact_matmul(a, b, precision="tf32"), expected)
    weights = tm.quantize(b, "int8")
    exact = tm.exact_matmul(a, weights, precision="int8")
    np.testing.assert_allclose(exact, tm.matmul(a, weights, precision="int8"), rtol=3e-7)
    assert not np.allclose(exact, tm.exact_matmul(a, weights), rtol=1e-4)


@pytest.fixture
def ctrl_c():
    """A job that a shell starts in the background would ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c")
def test_progress_rises_to_one_and_ctrl_c_leaves_out_alone(normal):
    a, shares = normal(20, 20), []
    tm.exact_matmul(a, a, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    out = np.zeros_like(a)
    with pytest.raises(KeyboardInterrupt):
        tm.exact_matmul(a, a, out=out, progress=lambda _: signal.raise_signal(signal.SIGINT))
    assert not out.any()
    with pytest.raises(TypeError, match="progress is 3"):
        tm.exact_matmul(a, a, progress=3)
