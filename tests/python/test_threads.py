"""The pool as Python sees it: the GIL, threadpoolctl, concurrent callers and fork."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import tilemul as tm


@pytest.mark.parametrize(
    "work",
    [
        lambda a: tm.matmul(a, a),
        lambda a: tm.quantize(a, "int4"),
        lambda a: tm.cast(a, "f16"),
        tm.pack,
    ],
)
def test_the_gil_is_released(normal, work):
    a, go, ran = normal(500, 500), threading.Event(), threading.Event()
    work(a)
    other = threading.Thread(target=lambda: (go.wait(), ran.set()))
    interval = sys.getswitchinterval()
    # With no forced switches, the other thread runs only if this one lets go.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(work(a) is None or ran.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_concurrent_callers_get_their_own_results(normal):
    operands = [normal(150, 150) for _ in range(48)]
    with ThreadPoolExecutor(12) as threads:
        results = list(threads.map(tm.matmul, operands, operands))
    assert np.array_equal(results, [tm.matmul(a, a) for a in operands])


def test_threadpoolctl_sees_the_pool():
    (ours,) = [
        each for each in threadpoolctl.threadpool_info() if each["internal_api"] == "tilemul"
    ]
    assert (ours["num_threads"], ours["version"]) == (tm.get_num_threads(), tm.__version__)
    before = tm.info()
    with threadpoolctl.threadpool_limits(37, user_api="blas"):
        assert tm.get_num_threads() == 37
    assert tm.info() == before


def test_threadpoolctl_limits_the_threads_started(in_new_process):
    source = """
        import os, threadpoolctl
        a = np.ones((600, 600))
        def started():
            before = len(os.listdir("/proc/self/task"))
            tm.matmul(a, a)
            return len(os.listdir("/proc/self/task")) - before
        with threadpoolctl.threadpool_limits(1):
            print(started())
        print(started() > 0)
    """
    assert in_new_process(source, TILEMUL_NUM_THREADS="3").split() == ["0", "True"]


def test_forked_workers_multiply_and_return_operands(in_new_process):
    source = """
        import multiprocessing
        a = np.ones((400, 400), np.float32)
        tm.matmul(a, a)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            packed = pool.map(tm.pack, [a, 2 * a])
            print([each[0, 0].item() for each in pool.starmap(tm.matmul, zip([a, a], packed))])
    """
    assert in_new_process(source).strip() == "[400.0, 800.0]"


def test_importing_does_not_import_pytorch(in_new_process):
    assert in_new_process("import sys; print('torch' in sys.modules)").strip() == "False"
