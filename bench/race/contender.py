"""One library in a process of its own, which is stopped whenever it is not being timed."""

import os
import select
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from race.cases import Case


@dataclass(frozen=True)
class Entry:
    """A way to start a contender."""

    name: str
    command: tuple[Path | str, ...]


class ContenderError(RuntimeError):
    """The process ended, took too long, or answered with something other than was asked for."""


def environment(threads: int) -> dict[str, str]:
    counts = ["TILEMUL", "OMP", "OPENBLAS", "MKL", "BLIS"]
    return os.environ | {f"{library}_NUM_THREADS": str(threads) for library in counts}


class Contender:
    """Speaks the protocol of contenders/harness.cpp. Idle thread pools spin, hence the stopping."""

    def __init__(self, entry: Entry, threads: int) -> None:
        self.name = entry.name
        self._threads = threads
        self._command = entry.command
        self.start()

    def start(self) -> None:
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment(self._threads),
        )
        self.version = self._ask(None)

    def prepare(self, case: Case, patience: float | None = None) -> float | None:
        """Returns the error of its output, or None if it cannot run the case."""
        fields = (case.type, case.m, case.n, case.k, case.layout, case.b, self._threads)
        request = " ".join(map(str, ("case", *fields, case.batch)))
        word, _, rest = self._ask(request, patience).partition(" ")
        return float(rest) if word == "ready" else None

    def time(self, duration: float) -> float:
        return float(self._ask(f"time {duration}"))

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _ask(self, request: str | None, patience: float | None = None) -> str:
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        process.send_signal(signal.SIGCONT)
        if request is not None:
            # One that has ended while idle is reported below.
            with suppress(BrokenPipeError):
                print(request, file=process.stdin, flush=True)
        if not select.select([process.stdout], [], [], patience)[0]:
            raise ContenderError(f"{self.name} took over {patience:.0f} s on {request!r}")
        answer: str = process.stdout.readline()
        if not answer:
            raise ContenderError(f"{self.name} ended with status {process.wait()} on {request!r}")
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return answer.strip()
