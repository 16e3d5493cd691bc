"""Random shapes, types and views, against NumPy in float64 or int64."""

import ml_dtypes
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tilemul as tm

WIDE = [np.float64, np.float32, np.float16, ml_dtypes.bfloat16]
NARROW = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float4_e2m1fn]
INTEGERS = [np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4]
dtypes = st.sampled_from(WIDE + NARROW + INTEGERS)
randoms = st.integers(0, 2**32).map(np.random.default_rng)
shapes = hnp.mutually_broadcastable_shapes(
    signature=np.matmul.signature, min_side=0, max_side=5, max_dims=3
) | st.tuples(st.integers(1, 70), st.integers(1, 70), st.integers(1, 600)).map(
    lambda s: hnp.BroadcastableShapes(((s[0], s[2]), (s[2], s[1])), (s[0], s[1]))
)


def values(random, shape, dtype):
    if dtype in INTEGERS:
        limits = ml_dtypes.iinfo(dtype)
        return random.integers(limits.min, limits.max + 1, shape).astype(dtype)
    return random.standard_normal(shape).astype(dtype)


def rearranged(random, array):
    """The same values with permuted, stepped and reversed axes, at any alignment."""
    order = random.permutation(array.ndim)
    steps = random.choice([1, 1, -1, 2, -3], array.ndim)
    shape = [array.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    offset = random.integers(4)
    memory = np.zeros(int(np.prod(shape)) * array.itemsize + offset, np.uint8)
    stepped = memory[offset:].view(array.dtype).reshape(shape)[(..., *(np.s_[::s] for s in steps))]
    view = stepped.transpose(np.argsort(order))
    view[...] = array
    return view


def usual_type(a, b):
    if a in INTEGERS and b in INTEGERS:
        return np.int32
    if a in WIDE and (a == b or np.dtype(b).itemsize < np.dtype(a).itemsize):
        return a
    return np.float64 if np.float64 in (a, b) else np.float32


@given(shapes, dtypes, dtypes, randoms)
def test_product(shapes, a_type, b_type, random):
    a, b = map(values, [random] * 2, shapes.input_shapes, [a_type, b_type])
    result = tm.matmul(a, b)
    assert result.shape == shapes.result_shape
    assert result.dtype == usual_type(a_type, b_type)

    wide_a, wide_b = a.astype(np.float64), b.astype(np.float64)
    bound = 0
    if result.dtype != np.int32:
        sums = np.finfo(np.float64 if result.dtype == np.float64 else np.float32)
        stored = ml_dtypes.finfo(result.dtype)
        bound = abs(wide_a) @ abs(wide_b) * a.shape[-1] * float(sums.eps)
        bound += abs(wide_a @ wide_b) * float(stored.eps) + float(stored.smallest_subnormal)
    assert np.all(abs(np.asarray(result).astype(np.float64) - wide_a @ wide_b) <= bound)


@given(shapes, dtypes, dtypes, randoms, st.integers(1, 7), st.sampled_from(["split_k", "stream_k"]))
def test_views_threads_and_packing_keep_the_bits(shapes, a_type, b_type, random, threads, schedule):
    a, b = map(values, [random] * 2, shapes.input_shapes, [a_type, b_type])
    expected = np.asarray(tm.matmul(a, b))
    out = rearranged(random, np.ones_like(expected))
    a, b = rearranged(random, a), rearranged(random, b)
    assert tm.matmul(a, b, out=out, threads=threads, schedule=schedule) is out
    assert np.array_equal(out, expected)
    if a.ndim > 1 and b.ndim > 1:
        assert np.array_equal(tm.matmul(a, tm.pack(b)), expected)
        assert np.array_equal(tm.matmul(tm.pack(a.swapaxes(-1, -2)).T, b), expected)


@given(randoms, st.integers(1, 40), st.lists(st.integers(0, 30), min_size=4, max_size=4))
def test_out_may_overlap_every_input(random, size, starts):
    memory = random.integers(-3, 4, size * size + 30).astype(np.float32)
    a, b, bias, out = (memory[at : at + size * size].reshape(size, size) for at in starts)
    expected = (a @ b.T + bias + 2 * out) * a
    tm.matmul(a, b.T, out=out, beta=2, bias=bias, post_ops=[("mul", a)])
    assert np.array_equal(out, expected)


@given(
    hnp.arrays(np.float32, hnp.array_shapes(min_dims=0, min_side=0)),
    st.sampled_from(WIDE + NARROW[:2]),
)
def test_cast_rounds_as_numpy_does(x, dtype):
    result = tm.cast(x, dtype, saturate=False)
    assert result.dtype == dtype
    with np.errstate(all="ignore"):
        assert np.array_equal(result.astype(float), x.astype(dtype).astype(float), equal_nan=True)


@given(randoms, st.sampled_from(INTEGERS), st.tuples(*[st.integers(1, 40)] * 4), st.booleans())
def test_blocks_of_scales_and_zero_points(random, dtype, sizes, transposed):
    rows, columns, *block = sizes
    blocks = (-(-rows // block[0]), -(-columns // block[1]))
    codes = values(random, (rows, columns), dtype)
    scale, zero_point = 2.0 ** random.integers(-2, 2, blocks), random.integers(-5, 9, blocks)
    q = tm.Quantized(rearranged(random, codes), scale=scale, zero_point=zero_point, block=block)

    def spread(per_block):
        return per_block.repeat(block[0], 0).repeat(block[1], 1)[:rows, :columns]

    expected = (codes.astype(np.float64) - spread(zero_point)) * spread(scale)
    if transposed:
        q, expected = q.T, expected.T
    x = random.integers(-3, 4, (3, q.shape[0])).astype(np.float32)
    assert np.array_equal(q.dequantize(), expected)
    assert np.array_equal(x @ q, x @ expected)
    assert np.array_equal(q.T @ x.T, (x @ expected).T)
