"""NumKong as a contender, on packed bf16 and fp8. It starts no threads."""

import itertools

import ml_dtypes
import numkong
import numpy as np
from protocol import Case, Runner, serve

TYPES = {"bf16": ml_dtypes.bfloat16, "fp8": ml_dtypes.float8_e4m3fn}


def prepare(case: Case) -> Runner | None:
    if case.type not in TYPES or case.layout != "nt" or case.b == "plain":
        return None
    random = np.random.default_rng(1)
    a = random.uniform(-1, 1, (case.m, case.k)).astype(TYPES[case.type])
    b = random.uniform(-1, 1, (case.n, case.k)).astype(TYPES[case.type])
    copies = itertools.cycle([numkong.dots_pack(b) for _ in range(case.copies(b.nbytes))])
    c = numkong.dots_packed(a, next(copies))

    def call() -> object:
        return numkong.dots_packed(a, next(copies), out=c)

    rows, columns = a[-4:].astype(np.float64), b[-4:].T.astype(np.float64)
    errors = np.abs(np.asarray(c)[-4:, -4:] - rows @ columns) / (np.abs(rows) @ np.abs(columns))
    return Runner(call, float(errors.max()))


if __name__ == "__main__":
    serve(numkong.__version__, prepare)
