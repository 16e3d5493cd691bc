"""Bad input raises TypeError or ValueError, names its cause, and leaves `out` alone."""

import ml_dtypes
import numpy as np
import pytest

import tilemul as tm

A = np.ones((2, 2), np.float32)
CODES = np.ones((2, 2), np.int8)
LACKED = [np.complex64, np.int64, np.int16, np.uint32, np.longdouble, ml_dtypes.float8_e4m3fnuz]


@pytest.mark.parametrize("dtype", LACKED)
@pytest.mark.parametrize(
    "use",
    [
        lambda x: tm.matmul(x, A),
        lambda x: tm.matmul(A, x),
        lambda x: tm.matmul(A, A, bias=x),
        lambda x: tm.matmul(A, A, out=x),
        lambda x: tm.matmul(A, A, out_dtype=x.dtype),
        lambda x: tm.matmul(A, A, post_ops=[("add", x)]),
        lambda x: tm.Quantized(CODES, scale=x),
        lambda x: tm.cast(x, "f32"),
        lambda x: tm.quantize(x, "int8"),
        tm.Quantized,
        tm.pack,
    ],
)
def test_a_type_we_lack(dtype, use):
    with pytest.raises(TypeError, match=np.dtype(dtype).name):
        use(A.astype(dtype))


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (TypeError, "a is i32", {"a": A.astype(np.int32)}),
        (TypeError, "a has dtype bool", {"a": A > 0}),
        (TypeError, "a has dtype int64", {"a": np.array([[1, 2], [3, 4]])}),
        (TypeError, "b is a NoneType", {"b": None}),
        (TypeError, "masked", {"b": np.ma.masked_equal(A, 1)}),
        (ValueError, "a is a scalar", {"a": 2.0}),
        (ValueError, "2 columns but b has 3 rows", {"b": np.ones((3, 2))}),
        (ValueError, "more than 12 dimensions", {"b": A.reshape((1,) * 11 + (2, 2))}),
        (ValueError, r"out has shape \(2, 2\) but", {"b": np.ones((2, 3))}),
        (ValueError, "out is read-only", {"out": np.broadcast_to(A, (2, 2))}),
        (
            ValueError,
            "out overlaps itself",
            {"out": np.lib.stride_tricks.as_strided(A, strides=(0, 4))},
        ),
        (ValueError, "byte order", {"out": A.astype(">f4")}),
        (TypeError, "out is a list", {"out": A.tolist()}),
        (TypeError, "out is packed or has scales", {"out": tm.Quantized(CODES, scale=2)}),
        (TypeError, "out is packed or has scales", {"out": tm.pack(A)}),
        (TypeError, "out is f32 but out_dtype is f16", {"out_dtype": "f16"}),
        (TypeError, "cannot be i4", {"out": None, "out_dtype": "int4"}),
        (TypeError, "out_dtype is 5", {"out_dtype": 5}),
        (ValueError, "beta reads", {"out": None, "beta": 1}),
        (ValueError, "sum reads", {"out": None, "post_ops": ["sum"]}),
        (TypeError, "alpha is 1j", {"alpha": 1j}),
        (TypeError, "alpha is .*2j", {"alpha": np.complex64(2j)}),
        (TypeError, "alpha is '2'", {"alpha": "2"}),
        (ValueError, "alpha is too large", {"alpha": 10**400}),
        (TypeError, "bias is 1j", {"bias": 1j}),
        (ValueError, "bias has shape", {"bias": np.ones(3)}),
        (TypeError, "bias is packed", {"bias": tm.pack(A)}),
        (ValueError, "gelu", {"post_ops": ["jelu"]}),
        (ValueError, "mul needs", {"post_ops": ["mul"]}),
        (ValueError, "mul needs", {"post_ops": [("mul", None)]}),
        (ValueError, "select needs", {"post_ops": [("select", A)]}),
        (ValueError, "clip", {"post_ops": [("clip", 1)]}),
        (TypeError, "starts with no name", {"post_ops": [()]}),
        (TypeError, "starts with no name", {"post_ops": [np.tanh]}),
        (TypeError, "post_ops is a set", {"post_ops": {"relu"}}),
        (ValueError, "32", {"post_ops": ["relu"] * 33}),
        (ValueError, "tf32", {"precision": "low"}),
        (TypeError, "schedule is 3", {"schedule": 3}),
        (ValueError, "portable", {"determinism": "yes"}),
        (ValueError, "threads is 0", {"threads": 0}),
        (ValueError, "threads is 1", {"threads": 10**30}),
        (TypeError, "threads is 1.5", {"threads": 1.5}),
        (ValueError, "cuda:99 is not available", {"device": "cuda:99"}),
        (ValueError, "unknown", {"device": "tpu"}),
    ],
)
def test_matmul_refuses(error, message, arguments):
    out = np.full((2, 2), 7, np.float32)
    with pytest.raises(error, match=message):
        tm.matmul(**{"a": A, "b": A, "out": out} | arguments)
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "bare vector", lambda: tm.Quantized(CODES, scale=np.ones(2))),
        (ValueError, "check the block", lambda: tm.Quantized(CODES, scale=A, block=(2, 1))),
        (ValueError, "block is 32", lambda: tm.Quantized(CODES, block=32)),
        (ValueError, "-128 to 255", lambda: tm.Quantized(CODES, zero_point=[[2**32]])),
        (ValueError, "only integers", lambda: tm.Quantized(A, zero_point=1)),
        (TypeError, "reinterprets", lambda: tm.Quantized(A, dtype="bf16")),
        (TypeError, "pair of u4", lambda: tm.Quantized(A.view(np.int32), dtype="u4")),
        (TypeError, "w is i8", lambda: tm.quantize(CODES, "int4")),
        (ValueError, "mxfp4", lambda: tm.quantize(A, "int3")),
        (ValueError, "NaN", lambda: tm.quantize(A * np.nan, "int8")),
        (TypeError, "group_size is 1.5", lambda: tm.quantize(A, "int8", group_size=1.5)),
        (ValueError, "needs", lambda: tm.pack(A[0])),
        (ValueError, "opencl:99 is not available", lambda: tm.pack(A).to("opencl:99")),
        (ValueError, "offsets", lambda: tm.grouped_matmul(A, [A, A], [2, 1])),
        (TypeError, "offsets", lambda: tm.grouped_matmul(A, [A], [2.0])),
        (ValueError, "weights is empty", lambda: tm.grouped_matmul(A, [], [])),
        (ValueError, r"\[E, K, N\]", lambda: tm.grouped_matmul(A, A, [2])),
        (TypeError, "'bais'", lambda: tm.grouped_matmul(A, [A], [2], bais=1)),
        (ValueError, "n is -1", lambda: tm.set_num_threads(-1)),
    ],
)
def test_other_functions_refuse(error, message, call):
    with pytest.raises(error, match=message):
        call()


def test_a_result_too_large_for_memory():
    column = np.broadcast_to(np.float32(1), (2**25, 1))
    with pytest.raises(MemoryError):
        tm.matmul(column, column.T)


def test_a_bad_environment_is_reported_by_the_first_product(in_new_process):
    source = """
        try:
            tm.matmul(np.eye(2), np.eye(2))
        except ValueError as error:
            print(error)
    """
    assert "TILEMUL_MAX_ISA" in in_new_process(source, TILEMUL_MAX_ISA="mmx")
