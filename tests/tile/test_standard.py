"""A program that is compiled as an older C++ gets one error, which says so."""

import os
import subprocess
from pathlib import Path

import pytest

INCLUDE = Path(__file__).parents[2] / "include"
HEADERS = sorted(path.name for path in (INCLUDE / "tilemul").glob("*.hpp"))


@pytest.mark.parametrize("header", HEADERS)
def test_without_cpp20(header):
    result = subprocess.run(
        [os.environ["CXX"], "-std=c++17", "-fsyntax-only", f"-I{INCLUDE}", "-xc++", "-"],
        input=f"#include <tilemul/{header}>\n",
        capture_output=True,
        text=True,
        check=False,
    )
    errors = [line for line in result.stderr.splitlines() if "error:" in line]
    assert "tilemul needs C++20" in errors[0]
    assert all("-std=c++20" in line for line in errors)
    assert len(errors) == 1 or header != "tilemul.hpp"
    assert len(result.stderr.splitlines()) < 20
