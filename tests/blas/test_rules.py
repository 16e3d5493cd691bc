"""BLAS's rules that Netlib's testers leave out, in a process that has no other BLAS's handlers."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

ROW_MAJOR, COLUMN_MAJOR, NO_TRANS, TRANS = 101, 102, 111, 112
# Enough for a thread to keep a plan of the call.
REPEATS = 200


@pytest.fixture
def sgemm(library):
    routine = ctypes.CDLL(library).cblas_sgemm
    matrix = [ctypes.c_void_p, ctypes.c_int]
    scalar = [ctypes.c_float]
    routine.argtypes = [ctypes.c_int] * 6 + scalar + matrix * 2 + scalar + matrix

    def call(a, b, c, *, alpha=1, beta=0, m=2, lda=2, order=ROW_MAJOR):
        a, b, c = (None if x is None else x.ctypes.data for x in (a, b, c))
        routine(order, NO_TRANS, NO_TRANS, m, 2, 2, alpha, a, lda, b, 2, beta, c, 2)

    return call


def filled(value):
    return np.full((2, 2), value, np.float32)


@pytest.mark.parametrize("operand", [None, filled(np.nan)])
def test_alpha_zero_reads_neither_operand(sgemm, operand):
    c = filled(3)
    sgemm(operand, operand, c, alpha=0, beta=2)
    assert (c == 6).all()


@pytest.mark.parametrize(("alpha", "expected"), [(0, 0), (1, 2)])
def test_beta_zero_does_not_read_c(sgemm, alpha, expected):
    c = filled(np.nan)
    sgemm(filled(1), filled(1), c, alpha=alpha)
    assert (c == expected).all()


def test_an_output_that_is_an_operand_gets_the_product(sgemm):
    c = np.array([[1, 2], [4, 5]], np.float32)
    sgemm(c, c, c, beta=1)
    assert c.tolist() == [[10, 14], [28, 38]]


def check_call(library, random, changes=()):
    usual = {"m": 3, "n": 4, "k": 5, "lda": 6, "ldb": 6, "ldc": 6, "alpha": 1, "beta": 0}
    usual |= {"trans_a": NO_TRANS, "trans_b": NO_TRANS, "type": np.float32}
    m, n, k, lda, ldb, ldc, alpha, beta, trans_a, trans_b, dtype = (usual | dict(changes)).values()
    a, b, c = (random.integers(-9, 9, (8, size)).astype(dtype) for size in (lda, ldb, ldc))
    left, right = (a if trans_a == NO_TRANS else a.T), (b if trans_b == NO_TRANS else b.T)
    expected = c.copy()
    expected[:m, :n] = alpha * left[:m, :k] @ right[:k, :n] + beta * c[:m, :n]
    scalar = np.ctypeslib.as_ctypes_type(dtype)
    routine = library.cblas_sgemm if dtype == np.float32 else library.cblas_dgemm
    operands = (a.ctypes, lda, b.ctypes, ldb, scalar(beta), c.ctypes, ldc)
    routine(ROW_MAJOR, trans_a, trans_b, m, n, k, scalar(alpha), *operands)
    assert c.tolist() == expected.tolist()


@pytest.mark.parametrize(
    "change",
    [
        *{"m": 2, "n": 5, "k": 4, "lda": 7, "ldb": 7, "ldc": 7, "alpha": 2, "beta": 3}.items(),
        *{"trans_a": TRANS, "trans_b": TRANS, "type": np.float64}.items(),
    ],
    ids=lambda change: change[0],
)
def test_a_repeated_call_notices_a_changed_argument(library, change):
    loaded, random = ctypes.CDLL(library), np.random.default_rng(1)
    for changes in ([], [change], []):
        for _ in range(REPEATS):
            check_call(loaded, random, changes)


def test_each_thread_repeats_its_own_call(library):
    def repeat(m):
        loaded, random = ctypes.CDLL(library), np.random.default_rng(m)
        for _ in range(REPEATS):
            check_call(loaded, random, {"m": m})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(repeat, range(1, 7)))


def test_a_repeated_call_may_then_write_over_an_operand(sgemm):
    for _ in range(REPEATS):
        sgemm(filled(1), filled(1), filled(1), beta=1)
    c = np.array([[1, 2], [4, 5]], np.float32)
    sgemm(c, c, c, beta=1)
    assert c.tolist() == [[10, 14], [28, 38]]


@pytest.mark.parametrize(
    ("arguments", "position"),
    [({"order": 7}, 1), ({"m": -1}, 4), ({"lda": 1}, 9), ({"lda": 1, "order": COLUMN_MAJOR}, 9)],
)
def test_without_xerbla_an_illegal_argument_is_named(sgemm, capfd, arguments, position):
    c = filled(3)
    sgemm(filled(1), filled(1), c, **arguments)
    assert f"argument {position} of cblas_sgemm" in capfd.readouterr().err
    assert (c == 3).all()
