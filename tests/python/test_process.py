"""A process that exits, is interrupted or runs out of memory during a call."""

import numpy as np
import pytest

import tilemul as tm


@pytest.mark.parametrize(
    "call",
    [
        "tm.matmul(a, a)",
        "tm.matmul(rows, a)",
        "tm.pack(tm.quantize(a, 'int4')).dequantize()",
        "tm.exact_matmul(a, a, progress=lambda done: time.sleep(0.001))",
        "tm.check(a, a, a)",
    ],
)
def test_a_daemon_thread_may_be_in_a_call_when_python_exits(in_new_process, call):
    in_new_process(f"""
        import sys, threading, time
        a = np.ones((200, 200), np.float32)
        rows, started = a.tolist(), threading.Event()
        def loop():
            while True:
                {call}
                started.set()
        class Slow:
            # It keeps the interpreter finalizing until the thread has asked for the GIL.
            def __del__(self, sleep=time.sleep):
                sleep(0.2)
        sys.modules["slow"] = Slow()
        threading.Thread(target=loop, daemon=True).start()
        started.wait()
    """)


class StopError(Exception):
    pass


@pytest.mark.parametrize("function", [tm.exact_matmul, tm.check])
def test_one_deep_tile_can_be_stopped_early(function):
    # No machine adds up 2^32 products between two reports.
    a = np.broadcast_to(np.float32(1), (64, 2**20))
    result = [np.zeros((64, 64), np.float32)] if function is tm.check else []

    def stop(done):
        raise StopError(done)

    with pytest.raises(StopError) as caught:
        function(*result, a, a.T, progress=stop)
    assert caught.value.args[0] < 1


@pytest.mark.parametrize("call", ["tm.check(c, a, a)", "tm.exact_matmul(a, a)"])
def test_no_memory_left_for_the_threads_of_the_pool(in_new_process, call):
    source = f"""
        import os, resource
        a = np.ones((800, 800), np.float32)
        c = np.empty_like(a)
        for spare in range(0, 40 << 20, 1 << 20):
            if child := os.fork():
                status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
                print(status)
                if status != 3:
                    break
                continue
            # The pool's threads start, and have used no thread-local data yet.
            tm.matmul(a, a, out=c)
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + spare,) * 2)
            try:
                {call}
            except MemoryError:
                os._exit(3)
            os._exit(0)
    """
    statuses = in_new_process(source, TILEMUL_NUM_THREADS="4", OPENBLAS_NUM_THREADS="1").split()
    assert "3" in statuses
    assert set(statuses) <= {"0", "3"}
