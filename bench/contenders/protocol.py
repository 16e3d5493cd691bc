"""The protocol that harness.cpp describes, for the contenders that are written in Python."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

COLD_BYTES = 200_000_000


@dataclass(frozen=True)
class Case:
    type: str
    m: int
    n: int
    k: int
    layout: str
    b: str
    threads: int
    batch: int

    def copies(self, b_bytes: int) -> int:
        """How many copies of B the calls must take in turn."""
        return COLD_BYTES // b_bytes + 1 if self.b == "cold" else 1


@dataclass(frozen=True)
class Runner:
    call: Callable[[], object]
    error: float
    products_per_call: int = 1


def measure(runner: Runner, duration: float) -> float:
    start = time.perf_counter()
    calls = 0
    while (took := time.perf_counter() - start) < duration or calls == 0:
        runner.call()
        calls += 1
    return took / calls


def serve(version: str, prepare: Callable[[Case], Runner | None]) -> None:
    """`prepare` returns None for a case that its library cannot run."""
    print(version, flush=True)
    runner = None
    estimate = 0.0
    for line in sys.stdin:
        command, *fields = line.split()
        if command == "case":
            m, n, k, threads, batch = map(int, fields[1:4] + fields[6:])
            runner = None  # Its memory goes first.
            runner = prepare(Case(fields[0], m, n, k, fields[4], fields[5], threads, batch))
            estimate = 0.0
            print("skip -" if runner is None else f"ready {runner.error}", flush=True)
            continue
        assert runner is not None
        duration = float(fields[0])
        if estimate < duration:
            measure(runner, duration / 4)
        estimate = measure(runner, duration)
        print(estimate / runner.products_per_call, flush=True)
