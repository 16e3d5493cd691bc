"""What a call costs from Python, and narrow types at 512³, beside NumPy and PyTorch."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import torch

import tilemul as tm
import tilemul.torch

SIZE = 512


def seconds(call: Callable[[], object]) -> float:
    """The best of 200 runs of about 10 ms, or of five longer ones."""
    # Lets the previous library's threads stop spinning.
    time.sleep(0.5)
    timer = timeit.Timer(call)
    calls, took = timer.autorange()
    count = max(int(0.01 * calls / took), 1)
    runs = max(int(2 * calls / (count * took)), 5)
    return min(timer.repeat(runs, count)) / count


def tiny_calls() -> None:
    array, tensor = np.ones((4, 4), np.float32), torch.ones(4, 4)
    stock, converted = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
    tilemul.torch.convert(converted, progress=False)
    print("| 4×4×4 in f32, µs a call | tilemul | NumPy or PyTorch |\n| --- | --- | --- |")
    for name, ours, theirs in [
        ("NumPy arrays", partial(tm.matmul, array, array), partial(np.matmul, array, array)),
        ("PyTorch tensors", partial(tm.matmul, tensor, tensor), partial(torch.mm, tensor, tensor)),
        ("A linear layer", partial(converted, tensor), partial(stock, tensor)),
    ]:
        print(f"| {name} | {seconds(ours) * 1e6:.2f} | {seconds(theirs) * 1e6:.2f} |")


def square_products() -> None:
    values = np.random.default_rng(0).standard_normal((SIZE, SIZE), dtype=np.float32)
    cases: list[tuple[str, Any, Callable[..., object]]] = [
        *(
            (f"NumPy {np.dtype(t)}", values.astype(t), np.matmul)
            for t in (np.float32, np.float16, ml_dtypes.bfloat16)
        ),
        *(
            (str(t), torch.from_numpy(values).to(t), torch.mm)
            for t in (torch.float32, torch.float16, torch.bfloat16)
        ),
    ]
    print(f"\n| {SIZE}³, GFLOP/s | tilemul | NumPy or PyTorch |\n| --- | --- | --- |")
    for name, matrix, theirs in cases:
        rates = [2e-9 * SIZE**3 / seconds(partial(f, matrix, matrix)) for f in (tm.matmul, theirs)]
        print(f"| {name} | {rates[0]:.1f} | {rates[1]:.1f} |")


if __name__ == "__main__":
    with torch.no_grad():
        tiny_calls()
        square_products()
