"""The line with which the command offers to convert PyTorch's own files."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

WEIGHT = torch.arange(6.0).reshape(2, 3).T


@pytest.mark.parametrize(
    ("saved", "name", "options"),
    [
        (WEIGHT, "w", {}),
        ({"epoch": 3, "model": {"fc": [WEIGHT, WEIGHT]}}, "model.fc.1", {}),
        ({"fc": WEIGHT}, "fc", {"_use_new_zipfile_serialization": False, "pickle_protocol": 4}),
    ],
    ids=["a tensor", "nested and tied", "before zip archives"],
)
def test_the_line_converts_it(tmp_path, saved, name, options):
    path = f"{Path(sys.executable).parent}:{Path(os.environ['TILEMUL']).parent}"

    def run(line):
        return subprocess.run(
            line,
            shell=True,
            cwd=tmp_path,
            env=os.environ | {"PATH": f"{path}:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            check=False,
        ).stderr

    torch.save(saved, tmp_path / "model.bin", **options)
    message = run(f"tilemul convert model.bin:{name} w.npy")
    assert "it is a PyTorch pickle" in message
    errors = run(f"{message.splitlines()[-1]} && tilemul convert model.safetensors:{name} w.npy")
    assert (tmp_path / "w.npy").exists(), errors
    assert np.load(tmp_path / "w.npy").tolist() == WEIGHT.tolist()
