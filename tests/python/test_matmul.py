"""Each keyword of `matmul`, `grouped_matmul` and `explain`."""

import inspect

import ml_dtypes
import numpy as np
import pytest

import tilemul as tm

A = np.array([[1, -2], [3, 4]], np.float32)
B = np.array([[5, 6, -7], [8, -9, 1]], np.float32)
P = A @ B


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"alpha": np.float32(0.5)}, P / 2),
        ({"bias": np.arange(3, dtype=np.float16)}, P + np.arange(3)),
        ({"bias": 0.25}, P + 0.25),
        ({"bias": np.int64(3)}, P + 3),
        ({"post_ops": "relu"}, np.maximum(P, 0)),
        (
            {"post_ops": [("relu", 0.5), ["mul", B], ("clip", -9, 60)]},
            np.clip(np.maximum(P, P / 2) * B, -9, 60),
        ),
        ({"post_ops": [("select", B > 0, 7)]}, np.where(B > 0, P, 7)),
        ({"post_ops": [("add", tm.cast(B, "hif8"))]}, P + B),
        (
            {"out_scale": 0.25, "out_zero_point": 3, "out_dtype": "int8"},
            np.clip(P * 4 + 3, -128, 127),
        ),
        ({"out_scale": np.array([[2.0], [4.0]])}, P / [[2], [4]]),
        ({"determinism": "portable", "schedule": "data_parallel", "device": "cpu"}, P),
    ],
)
def test_keyword(options, expected):
    assert np.array_equal(tm.matmul(A, B, **options), expected)


def test_old_values_of_out():
    out = np.full((2, 3), np.nan, np.float32)
    tm.matmul(A, B, out=out)
    tm.matmul(A, B, out=out, beta=2, post_ops=[("sum", 3, 1)])
    assert np.array_equal(out, 3 * P + 3 * (P - 1))
    out = np.full((2, 3), 255, np.uint8)
    tm.matmul(A, B, out=out, post_ops=[("sum", 1, 0, np.int8)])
    assert np.array_equal(out, np.maximum(P - 1, 0))


@pytest.mark.parametrize("spelling", ["bf16", "BFloat16", ml_dtypes.bfloat16, np.dtype("bfloat16")])
def test_spellings_of_a_type(spelling):
    assert tm.matmul(A, B, out_dtype=spelling).dtype == ml_dtypes.bfloat16


def test_saturate():
    assert tm.matmul(A, B, alpha=99, out_dtype="e4m3")[0, 0] == -448
    assert np.isnan(tm.matmul(A, B, alpha=99, out_dtype="e4m3", saturate=False)[0, 0])


def test_hif8_comes_and_goes_as_a_quantized():
    result = tm.matmul(A, np.eye(2), out_dtype="hif8")
    assert (result.dtype, result.data.dtype) == ("hif8", np.uint8)
    assert tm.matmul(A, -np.eye(2), out=result) is result
    assert np.array_equal(result.dequantize(), -A)


def test_precision_is_lowered_only_when_asked():
    a = np.array([[1 + 2**-20]], np.float32)
    one = np.ones((1, 1), np.float32)
    assert tm.matmul(a, one) == a
    assert tm.matmul(a, one, precision="tf32") == 1
    x, codes = np.array([[127, 0.4]], np.float32), np.ones((2, 1), np.int8)
    assert tm.matmul(x, codes) == np.float32(127.4)
    assert tm.matmul(x, codes, precision="int8") == 127


def test_a_whole_bias_keeps_integers_exact_and_is_never_scaled():
    a = np.full((1, 1041), 127, np.int8)
    result = tm.matmul(a, a.T, bias=2)
    assert (result.dtype, result.item()) == (np.int32, 16790291)
    assert tm.matmul(tm.Quantized(a[:, :1], scale=0.5), a[:, :1], bias=2) == 127 * 127 / 2 + 2


def test_two_vectors_give_a_scalar():
    result = tm.matmul(A[0], A[1])
    assert (type(result), result) == (np.float32, -5)


@pytest.mark.parametrize("form", [np.asarray, list, tm.pack, lambda w: [tm.pack(m) for m in w]])
@pytest.mark.parametrize("offsets", [[3, 3, 10], np.array([3, 3, 10], np.int32)])
def test_groups_have_the_bits_of_a_loop(normal, form, offsets):
    a, weights, bias = normal(10, 300), normal(3, 300, 20, dtype=np.float16), normal(3, 20)
    parts = np.split(a, [3, 3])
    looped = [tm.matmul(parts[e], weights[e], bias=bias[e], post_ops=["gelu"]) for e in range(3)]
    result = tm.grouped_matmul(a, form(weights), offsets, bias=bias, post_ops=["gelu"])
    assert np.array_equal(result, np.concatenate(looped))


def test_groups_may_write_over_their_input(normal):
    a, weights = normal(10, 20), normal(2, 20, 20)
    expected = tm.grouped_matmul(a, weights, [4, 10])
    assert np.array_equal(tm.grouped_matmul(a, weights, [4, 10], out=a), expected)


def test_explain_plans_without_reading():
    huge = np.broadcast_to(np.float16(1), (100_000, 100_000))
    text = tm.explain(huge, huge, threads=7, out_dtype="f32")
    assert "f32[100000, 100000]" in text
    assert "7 workers" in text


def test_info():
    info = tm.info()
    assert info["version"] == tm.__version__
    assert info["threads"] == tm.get_num_threads()
    assert any(kernel.startswith(info["isa"] + " ") for kernel in info["kernels"])


def test_everything_public_is_documented():
    for public in map(vars(tm).get, tm.__all__):
        members = inspect.getmembers(public) if isinstance(public, type) else []
        for member in [public, *(value for name, value in members if name[0] != "_")]:
            assert inspect.getdoc(member), member
