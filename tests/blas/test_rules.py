"""BLAS's rules that Netlib's testers leave out, in a process that has no other BLAS's handlers."""

import ctypes

import numpy as np
import pytest

ROW_MAJOR, COLUMN_MAJOR, NO_TRANS = 101, 102, 111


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


@pytest.mark.parametrize(
    ("arguments", "position"),
    [({"order": 7}, 1), ({"m": -1}, 4), ({"lda": 1}, 9), ({"lda": 1, "order": COLUMN_MAJOR}, 9)],
)
def test_without_xerbla_an_illegal_argument_is_named(sgemm, capfd, arguments, position):
    c = filled(3)
    sgemm(filled(1), filled(1), c, **arguments)
    assert f"argument {position} of cblas_sgemm" in capfd.readouterr().err
    assert (c == 3).all()
