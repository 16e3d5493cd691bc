"""Runs programs with the built library, which TILEMUL_BLAS names, in front of their own BLAS."""

import os
import subprocess

import pytest


@pytest.fixture
def library():
    return os.environ["TILEMUL_BLAS"]


@pytest.fixture
def run(tmp_path):
    def run(*command, stdin="", **environment):
        return subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | environment,
            timeout=600,
            check=False,
        )

    return run
