"""Runs the manual's Python. CUDA is the emulator. Those with PyTorch are a test of their own."""

import numpy as np
import pytest
import threadpoolctl
from pages import snippets

import tilemul as tm


def given():
    """The names that snippets take for granted."""
    square = np.ones((128, 128), np.float32)
    names = dict.fromkeys(["a", "b", "w", "x", "weights", "up", "mask"], square)
    return names | {
        "tm": tm,
        "threadpoolctl": threadpoolctl,
        "bias": square[0],
        "q": tm.quantize(square, "int8"),
        "codes": np.ones((5, 64), np.uint8),
        "scales": np.ones((5, 1), np.float16),
        "matmul_integer": lambda a, b: a @ b,
    }


def run(snippet, names):
    exec(compile("\n" * (snippet.line - 1) + snippet.code, snippet.page, "exec"), names)


@pytest.mark.parametrize(
    "snippet", [s for s in snippets("python") if "torch" not in s.code], ids=str
)
def test_with_numpy(snippet):
    run(snippet, given())


@pytest.mark.parametrize("snippet", [s for s in snippets("python") if "torch" in s.code], ids=str)
def test_with_pytorch(snippet, tmp_path, monkeypatch):
    import torch
    import transformers

    import tilemul.torch

    monkeypatch.chdir(tmp_path)
    config = transformers.GPT2Config(n_layer=1, n_head=2, n_embd=32, vocab_size=64)
    model, fresh = (transformers.GPT2LMHeadModel(config) for _ in range(2))
    model.save_pretrained("tiny")
    names = {"torch": torch, "transformers": transformers, "tilemul": tilemul, "name": "tiny"}
    run(snippet, given() | names | {"model": model, "fresh": fresh})
