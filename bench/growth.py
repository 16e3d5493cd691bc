"""How the command's time and memory grow when its job is made ten times as large.

Usage: python bench/growth.py PATH_OF_TILEMUL. A figure of 10 or less is no faster than the job.
"""

import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np


def save(name: str, *shape: int) -> str:
    np.save(name, np.random.default_rng(1).standard_normal(shape, np.float32))
    return name


def product(m: int, n: int, k: int, *batch: int) -> list[str]:
    return ["run", save("a.npy", *batch, m, k), save("b.npy", *batch, k, n), "-o", "c.npy"]


def checked(rows: int) -> list[str]:
    a, b = product(rows, 512, 512)[1:3]
    np.save("result.npy", np.load(a) @ np.load(b))
    return ["check", "result.npy", a, b]


def grouped(groups: int) -> list[str]:
    offsets = ",".join(str(2 * group + 2) for group in range(groups))
    operands = [save("a.npy", 2 * groups, 64), save("b.npy", groups, 64, 64)]
    return ["run", *operands, "--offsets", offsets, "-o", "c.npy"]


def many_tensors(count: int) -> list[str]:
    entries = {
        f"layer.{index}": {"dtype": "U8", "shape": [1], "data_offsets": [index, index + 1]}
        for index in range(count)
    }
    header = json.dumps(entries).encode()
    Path("m.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bytes(count))
    return ["convert", "m.safetensors:layer.0", "m.safetensors:new"]


JOBS: dict[str, Callable[[int], list[str]]] = {
    "`run`, M from 4,096": lambda times: product(4096 * times, 1024, 1024),
    "`run`, N from 4,096": lambda times: product(1024, 4096 * times, 1024),
    "`run`, K from 100,000": lambda times: product(64, 64, 100_000 * times),
    "`run`, a batch from 10,000": lambda times: product(16, 16, 16, 10_000 * times),
    "`run`, groups from 1,000": lambda times: grouped(1000 * times),
    "`run --exact`, M from 512": lambda times: [*product(512 * times, 512, 512), "--exact"],
    "`check`, M from 512": lambda times: checked(512 * times),
    "`pack --quantize`, N from 2,048": lambda times: [
        *("pack", save("b.npy", 4096, 2048 * times), "--quantize", "int4", "-o", "b.packed")
    ],
    "`convert`, tensors in the file from 10,000": lambda times: many_tensors(10_000 * times),
    "`explain`, workers from 100": lambda times: [
        *("explain", "8192x8192x8192", "--workers", str(100 * times), "--svg", "plan.svg")
    ],
}


def measure(command: list[str]) -> tuple[float, float]:
    """The least seconds of three runs, and the peak megabytes."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        # A child of this process would start with its peak.
        timed = ["/usr/bin/time", "--format=%M", "--output=peak", *command]
        subprocess.run(timed, check=True, stdout=subprocess.DEVNULL)
        seconds.append(time.perf_counter() - start)
    return min(seconds), int(Path("peak").read_text()) / 1000


def main() -> None:
    tilemul = str(Path(sys.argv[1]).resolve())
    print("| Job | Seconds | Time factor | Peak MB | Memory factor |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name, job in JOBS.items():
            (seconds, peak), (later, higher) = (measure([tilemul, *job(n)]) for n in (1, 10))
            print(
                f"| {name} | {seconds:.3f} | {later / seconds:.1f} | {peak:.0f} | "
                f"{higher / peak:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
