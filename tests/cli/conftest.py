"""Runs the built command, which the TILEMUL variable names, in a scratch folder."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest


class Command:
    path = os.environ["TILEMUL"]

    def start(self, *arguments, env=None, **options):
        return subprocess.run(
            [self.path, *arguments],
            capture_output=True,
            timeout=300,
            check=False,
            env=os.environ | (env or {}),
            **options,
        )

    def __call__(self, *arguments, **options):
        result = self.start(*arguments, **options)
        assert result.returncode == 0, result.stderr.decode(errors="replace")
        return result

    def product(self, *arguments):
        self("run", *arguments, "-o", "c.npy")
        return np.load("c.npy")

    def refuses(self, *arguments, **options):
        """Returns the message, having checked the status and that no file changed."""

        def snapshot():
            return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}

        before = snapshot()
        result = self.start(*arguments, **options)
        assert result.returncode == 2, result.stderr
        assert snapshot() == before
        return result.stderr.decode(errors="replace")


@pytest.fixture
def tilemul(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command()


@pytest.fixture
def integers():
    """Small whole numbers, whose products are exact in every type and order."""
    random = np.random.default_rng(1)
    return lambda *shape, dtype=np.float32: random.integers(-3, 4, shape).astype(dtype)


@pytest.fixture
def operands(tilemul, integers):
    """Saves a.npy and b.npy, and a c.npy that a failed run must leave alone."""
    a, b = integers(3, 5), integers(5, 4)
    np.save("a.npy", a)
    np.save("b.npy", b)
    np.save("c.npy", integers(3, 4))
    return a, b
