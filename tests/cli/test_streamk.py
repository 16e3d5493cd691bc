"""`tilemul streamk` against NumPy, through the files of the Blaze example."""

import itertools
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "float32": np.float32}
RESULT, GOLDEN = Path("output/npu_out.bin"), Path("output/cpu_output.bin")
A, B, BIAS = Path("input/input_a.bin"), Path("input/input_b.bin"), Path("input/bias.bin")
# dtype, isHf32, format
KINDS = [
    ("float16", False, "(ND,ND)"),
    ("bfloat16", False, "(ND,ND)"),
    ("float32", False, "(ND,ND)"),
    ("float32", True, "(ND,ND)"),
    ("float16", False, "(ND,NZ)"),
    ("bfloat16", False, "(ND,NZ)"),
]


def write_inputs(m, k, n, dtype):
    random = np.random.default_rng(7)
    A.parent.mkdir(exist_ok=True)
    for path, size in ((A, m * k), (B, k * n), (BIAS, n)):
        values = random.uniform(0 if dtype == "float32" else -1, 1, size)
        values.astype(TYPES[dtype]).tofile(path)


def read(path, dtype):
    return np.fromfile(path, TYPES[dtype]).astype(np.float64)


def numpy_product(m, k, n, trans_a, trans_b, dtype, has_bias):
    a = read(A, dtype).reshape(k, m).T if trans_a else read(A, dtype).reshape(m, k)
    b = read(B, dtype).reshape(n, k).T if trans_b else read(B, dtype).reshape(k, n)
    return (a @ b + (read(BIAS, dtype) if has_bias else 0)).ravel()


def run_case(tilemul, sizes, transposed, kind, has_bias, *flags):
    """Returns the summary, having checked the result at the example's tolerance."""
    dtype, hf32, layout = kind
    write_inputs(*sizes, dtype)
    words = [*sizes, *transposed, dtype, hf32, sizes[2] * has_bias, layout]
    summary = tilemul("streamk", *map(str, words), *flags).stdout.decode()
    result, exact = read(RESULT, dtype), numpy_product(*sizes, *transposed, dtype, has_bias)
    if dtype == "float32":
        np.testing.assert_allclose(result, exact, rtol=1e-3 if hf32 else 1e-4)
        assert np.allclose(result, exact, rtol=2e-6, atol=0) != hf32
    else:
        # 5e-3 is less than one step of these types here, so two correct sums that lie either side
        # of a tie differ by more. As in the example, it is also the share that may.
        golden = exact.astype(TYPES[dtype]).astype(np.float64)
        assert np.mean(np.abs(result - golden) > 5e-3) <= 5e-3
        np.testing.assert_allclose(result, exact, float(ml_dtypes.finfo(TYPES[dtype]).eps), 1e-3)
    return summary


@pytest.mark.parametrize("kind", KINDS[:5])
def test_the_five_published_cases(tilemul, kind):
    has_bias = kind[2] == "(ND,ND)"
    summary = run_case(tilemul, (100, 8192, 100), (False, False), kind, has_bias, "--threads", "32")
    for words in ("M=100 K=8192 N=100", "tiles", "K per slice", "32 on cpu", "workspace"):
        assert words in summary
    assert "1 tile in 32 slices of 256 k" in summary
    assert " 0 shared" not in summary


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("transposed", list(itertools.product([False, True], repeat=2)))
def test_every_combination(tilemul, kind, transposed):
    summary = run_case(tilemul, (37, 777, 83), transposed, kind, transposed[0], "--threads", "5")
    layout = "ND" if kind[2] == "(ND,ND)" else ("ZN" if transposed[1] else "NZ")
    assert f"B {layout}" in summary


@pytest.mark.parametrize("threads", ["1", "2", "7"])
def test_many_tiles_whether_or_not_they_fill_the_last_wave(tilemul, threads):
    run_case(tilemul, (1024, 520, 1024), (False, True), KINDS[4], True, "--threads", threads)


def test_generate_is_seeded_and_writes_the_exact_product(tilemul):
    words = ["streamk", "20", "600", "30", "true", "0", "bfloat16", "0", "30", "--generate"]
    assert b"PASS" in tilemul(*words).stdout
    exact = numpy_product(20, 600, 30, True, False, "bfloat16", True)
    np.testing.assert_allclose(read(GOLDEN, "bfloat16"), exact, rtol=2**-8)
    first, values = A.read_bytes(), read(A, "bfloat16")
    assert -1 <= values.min() < -0.99
    assert 0.99 < values.max() < 1
    tilemul(*words)
    assert A.read_bytes() == first
    tilemul(*words, "--seed", "1")
    assert A.read_bytes() != first


def test_a_missing_bias_is_zero_with_a_notice(tilemul):
    write_inputs(2, 3, 4, "float32")
    BIAS.unlink()
    result = tilemul("streamk", "2", "3", "4", "FALSE", "0", "float32", "False", "4")
    assert b"bias.bin is missing" in result.stderr
    expected = numpy_product(2, 3, 4, False, False, "float32", False)
    np.testing.assert_allclose(read(RESULT, "float32"), expected, rtol=1e-6)


def test_true_is_true_in_any_case(tilemul):
    write_inputs(3, 3, 3, "float16")
    for word in ("true", "True", "TRUE", "1"):
        assert b"A ND transposed" in tilemul("streamk", "3", "3", "3", word).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("2 3", "there are 2 arguments"),
        ("12abc 3 4", "m is '12abc'"),
        ("2 0 4", "k is '0'"),
        ("2 3 4 yes", "transA is 'yes'"),
        ("2 3 4 0 0 int8", "dtype is 'int8'"),
        ("2 3 4 0 0 float16 true", "HF32 needs float32"),
        ("2 3 4 0 0 float16 0 3", "bias is 3"),
        ("2 3 4 0 0 float32 0 0 (ND,NZ)", "NZ needs float16 or bfloat16"),
        ("2 3 4 0 0 float16 0 0 (NZ,NZ)", "format is '(NZ,NZ)'"),
        ("2 3 4 --device npu", "npu"),
        ("1 3 4", "input/input_a.bin"),
        ("2 3 5", "input/input_b.bin"),
    ],
)
def test_bad_arguments_and_files_of_the_wrong_size_are_refused(tilemul, words, message):
    write_inputs(2, 3, 4, "float16")
    assert message in tilemul.refuses("streamk", *words.split())
    assert not RESULT.exists()


def test_a_missing_input_and_a_failed_write_are_errors(tilemul):
    assert "input/input_a.bin is missing" in tilemul.refuses("streamk", "2", "3", "4")
    write_inputs(2, 3, 4, "float16")
    RESULT.mkdir(parents=True)
    assert "output/npu_out.bin" in tilemul.refuses("streamk", "2", "3", "4")
