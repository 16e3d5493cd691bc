"""`check` passes any order of summation, and fails and names planted bugs."""

import ml_dtypes
import numpy as np
import pytest

import tilemul as tm

K = 4096
bfloat16 = ml_dtypes.bfloat16


def operands(dtype, data, m=48, n=48):
    random = np.random.default_rng(5)
    draw = random.standard_normal if data == "normal" else random.random
    return tuple(draw(shape).astype(dtype) for shape in ((m, K), (K, n), (n,)))


def f32(array):
    return array.astype(np.float32)


def in_slices(a, b, depth, order=1, dtype=np.float32):
    total = np.zeros((len(a), b.shape[1]), dtype)
    for k in range(0, a.shape[1], depth)[::order]:
        total = (f32(total) + f32(a[:, k : k + depth]) @ f32(b[k : k + depth])).astype(dtype)
    return total


ORDERS = {
    "openblas": lambda a, b: f32(a) @ f32(b),
    "split_k": lambda a, b: in_slices(a, b, 500),
    "one_chain": lambda a, b: in_slices(a, b, 1),
    "backwards": lambda a, b: in_slices(a, b, 16, -1),
    "pairwise": lambda a, b: (f32(a)[:, None, :] * f32(b).T.copy()).sum(-1),
}
each_type = pytest.mark.parametrize("dtype", [np.float32, np.float16, bfloat16])
each_data = pytest.mark.parametrize("data", ["normal", "positive"])


def assert_clean(report):
    assert report, str(report)
    assert report.cause is None, str(report)
    assert not report.has_warning
    assert not report.bad_tiles


@each_type
@each_data
@pytest.mark.parametrize("order", ORDERS)
def test_any_order_passes(dtype, data, order):
    a, b, bias = operands(dtype, data)
    result = ORDERS[order](a, b) + f32(bias)
    assert_clean(tm.check(result, a, b, bias=bias))
    assert_clean(tm.check(result.astype(dtype), a, b, bias=bias))


@pytest.mark.parametrize("order", ORDERS)
def test_heavy_cancellation_passes(order):
    a, b, _ = operands(np.float32, "positive")
    a[:, : K // 2] = a[:, K // 2 :] = a[:, : K // 2] * 1e6
    b[K // 2 :] = -b[: K // 2]
    a[:, 0] += 1
    result = ORDERS[order](a, b)
    assert not np.allclose(result, tm.exact_matmul(a, b), rtol=0.1)
    assert_clean(tm.check(result, a, b))


def test_the_worst_order_passes_and_the_bound_is_not_much_wider():
    # Each addition is a tie that rounds down, and so loses all that one can.
    a = np.full((1, K), 2.0**-24, np.float32)
    a[0, 0] = 1
    b = np.ones((K, 1), np.float32)
    report = tm.check(in_slices(a, b, 1), a, b)
    assert report
    assert 0.99 < report.worst.ratio <= 1
    assert not tm.check(in_slices(a, b, 1), a, b, longest_chain=K // 2)


def test_a_truncating_kernel_needs_saying_so():
    a = np.full((1, K), 1.9 * 2.0**-24, np.float32)
    a[0, 0] = 1
    b, truncated = np.ones((K, 1), np.float32), np.ones((1, 1), np.float32)
    assert not tm.check(truncated, a, b)
    assert tm.check(truncated, a, b, truncating=True)


BUGS = {
    "transposed_output": lambda a, b, bias: (a @ b + bias).T,
    "dropped_k_tail": lambda a, b, bias: a[:, :-32] @ b[:-32] + bias,
    "dropped_k_block": lambda a, b, bias: a @ b - a[:, 512:768] @ b[512:768] + bias,
    "repeated_k_block": lambda a, b, bias: a @ b + a[:, :64] @ b[:64] + bias,
    "missing_bias": lambda a, b, _: a @ b,
    "doubled_bias": lambda a, b, bias: a @ b + 2 * bias,
}


@pytest.mark.parametrize(
    ("dtype", "out_dtype", "data"),
    [
        (np.float32, np.float32, "normal"),
        (np.float32, np.float32, "positive"),
        (np.float16, np.float16, "normal"),
        (np.float16, np.float16, "positive"),
        (bfloat16, np.float32, "positive"),
        (bfloat16, bfloat16, "normal"),
    ],
)
@pytest.mark.parametrize("bug", BUGS)
def test_planted_bugs_fail_and_are_named(dtype, out_dtype, data, bug):
    a, b, bias = operands(dtype, data)
    report = tm.check(BUGS[bug](f32(a), f32(b), f32(bias)).astype(out_dtype), a, b, bias=bias)
    assert not report
    assert report.cause == bug, str(report)
    assert report.evidence in repr(report)


def test_a_transposed_result_of_another_shape_is_named():
    a, b, _ = operands(np.float32, "normal", m=20, n=30)
    for result in ((a @ b).T, (a @ b).T.reshape(20, 30)):
        assert tm.check(result, a, b).cause == "transposed_output"


def test_one_dropped_product_is_found():
    a, b, _ = operands(np.float16, "normal")
    assert "first 4095 of 4096" in tm.check(f32(a[:, :-1]) @ f32(b[:-1]), a, b).evidence


@each_data
@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
@pytest.mark.parametrize("depth", [1, 16, 48])
def test_16_bit_accumulation_fails_and_is_named(dtype, data, depth):
    a, b, _ = operands(dtype, data)
    result = in_slices(a, b, depth, dtype=dtype)
    report = tm.check(result, a, b)
    assert not report, str(report)
    assert report.cause == "accumulation_in_16_bits", str(report)
    assert tm.check(result, a, b, accumulator=dtype)


def test_a_bound_that_would_pass_anything_says_so():
    a, b, _ = operands(np.float16, "normal")
    report = tm.check(-(f32(a) @ f32(b)), a, b, accumulator="bf16")
    assert (report.loose, report.has_warning, report.cause) == (report.elements, True, None)
    assert str(report).startswith("UNDECIDED")
    huge = np.full((2, 2), 1e20, np.float32)
    assert tm.check(tm.matmul(huge, huge, alpha=1e-10), huge, huge, alpha=1e-10).unbounded == 4


@each_data
def test_a_bug_that_is_smaller_than_the_bound_still_fails(data):
    a, b, bias = operands(np.float32, data)
    bias = (bias % 1 + 0.5) / 20
    result = a @ b + bias
    result[:, -1] -= bias[-1]
    report = tm.check(result, a, b, bias=bias)
    assert (report.bad, report.failed_by_cause, report.cause) == (48, True, "missing_bias")


@each_data
def test_a_truncated_result_is_named(data):
    a, b, _ = operands(bfloat16, data)
    result = ((f32(a) @ f32(b)).view(np.uint32) >> 16).astype(np.uint16).view(bfloat16)
    assert tm.check(result, a, b).cause == "truncated_output"


def test_secretly_rounded_operands_fail_even_within_the_bound():
    a, b, _ = operands(np.float32, "normal")
    report = tm.check(f32(a.astype(np.float16)) @ f32(b.astype(np.float16)), a, b)
    assert not report
    assert report.cause == "rounded_operands", str(report)


def test_integers_must_be_equal_and_saturation_is_named():
    random = np.random.default_rng(6)
    a = random.integers(0, 256, (16, K), np.uint8)
    b = random.integers(-128, 128, (K, 24), np.int8)
    exact = a.astype(np.int32) @ b
    assert_clean(tm.check(exact, a, b))
    pairs = (a.astype(np.int32)[:, :, None] * b).reshape(16, K // 2, 2, 24).sum(2)
    for wrong in (pairs.clip(-32768, 32767).sum(1), exact.clip(-32768, 32767)):
        report = tm.check(wrong.astype(np.int32), a, b)
        assert not report
        assert report.cause == "int16_saturation"
    exact[3, 4] += 1
    report = tm.check(exact, a, b)
    assert (report.bad, report.must_be_equal, report.cause) == (1, True, None)
    assert report.worst[:3] == ((3, 4), exact[3, 4], exact[3, 4] - 1)


@each_type
@each_data
def test_one_wrong_tile_is_mapped(dtype, data):
    a, b, _ = operands(dtype, data, m=100, n=130)
    result = (f32(a) @ f32(b)).astype(dtype)
    result[32:64, 96:128] = result[:32, :32]
    report = tm.check(result, a, b, tile=(32, 32))
    assert report.bad_tiles == {(32, 96): report.bad}
    assert report.bad > 512
    assert report.cause is None
    assert "row 32  ...#." in str(report)


@each_type
@pytest.mark.parametrize("stray", [np.nan, np.inf])
def test_a_single_nan_fails(dtype, stray):
    a, b, _ = operands(dtype, "normal")
    result = (f32(a) @ f32(b)).astype(dtype)
    result[7, 40] = stray
    report = tm.check(result, a, b)
    assert (report.bad, report.bad_nans, report.cause) == (1, np.isnan(stray), None)
    assert report.worst.position == (7, 40)


def test_nans_that_the_inputs_call_for_must_be_there(normal):
    a, b = normal(4, 50), normal(50, 6)
    a[1, 3] = np.nan
    assert_clean(tm.check(a @ b, a, b))
    assert tm.check(np.nan_to_num(a @ b), a, b).bad == 6


def test_post_ops_old_values_and_groups(normal):
    a, b, old = normal(9, 50), normal(2, 50, 6), normal(9, 6)
    product = np.vstack([a[:4] @ b[0], a[4:] @ b[1]])
    options = {"offsets": [4, 9], "beta": 2, "old": old, "post_ops": ["tanh"]}
    assert_clean(tm.check(np.tanh(product + 2 * old), a, b, **options))
    assert not tm.check(np.tanh(product + old), a, b, **options)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"beta": 1}, ValueError, "pass that as old"),
        ({"out": 1}, TypeError, "takes no out"),
        ({"out_dtype": "f16"}, TypeError, "result is f32 but out_dtype is f16"),
        ({"accumulator": "i8"}, ValueError, "accumulator is i8"),
        ({"longest_chain": 0}, ValueError, "longest_chain is 0"),
        ({"longest_chain": 1.5}, TypeError, "longest_chain is 1.5"),
        ({"tile": 3}, TypeError, r"give \(rows, columns\)"),
        ({"tile": (0, 4)}, ValueError, "at least 1"),
        ({"tolerance": 1}, TypeError, "unexpected keyword"),
    ],
)
def test_bad_arguments_raise(options, error, message, normal):
    a = normal(3, 3)
    with pytest.raises(error, match=message):
        tm.check(a @ a, a, a, **options)


def test_a_result_of_the_wrong_shape_raises(normal):
    with pytest.raises(ValueError, match=r"result has shape \[3, 4\] but the product"):
        tm.check(normal(3, 4), normal(3, 5), normal(5, 3))
