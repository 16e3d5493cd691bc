"""What the tests with PyTorch share."""

import os
import subprocess
import sys

import pytest
import torch


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture
def python():
    def run(*arguments, **environment):
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            capture_output=True,
            text=True,
            env=os.environ | environment,
            timeout=900,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
