"""A tile that a target lacks, or a misuse of one, fails to compile and says why."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EMULATOR = ROOT / "tests/cuda/emulator"
KERNEL = """
#include <tilemul/tile.hpp>
using namespace tilemul;
using namespace tilemul::tile;
template <Role Of, class T, int Rows, int Columns>
auto any() { return load<Of, Rows, Columns>(Matrix<T>{}, 0, 0); }
void kernel() {
  auto sums = zeros<float, 16, 16>();
  %s;
}
"""
B = "any<Role::b, Float16, 16, 16>()"


def errors(statement, architecture):
    flags = []
    if architecture:
        flags = [f"-I{EMULATOR}/include", f"-I{EMULATOR}", f"-D__CUDA_ARCH__={architecture}"]
        flags += ["-include", "cuda_runtime.h"]
    command = [os.environ["CXX"], "-std=c++20", "-fsyntax-only", *flags, f"-I{ROOT}/include"]
    result = subprocess.run(
        [*command, "-xc++", "-"], input=KERNEL % statement, capture_output=True, text=True
    )
    return [line for line in result.stderr.splitlines() if "error" in line]


@pytest.mark.parametrize(
    ("architecture", "statement", "reason"),
    [
        (None, f"mma({B}, {B}, sums)", "roles a, b and sums"),
        (None, f"mma(any<Role::a, Float16, 16, 32>(), {B}, sums)", "M x K, K x N and M x N"),
        (None, f"mma(any<Role::a, std::int8_t, 16, 16>(), {B}, sums)", "two integers in"),
        (None, "zeros<Float16, 16, 16>()", "sums are float"),
        (None, "store(Matrix<std::int32_t>{}, 0, 0, sums)", "map converts"),
        (None, "any<Role::a, std::int8_t, 16, 512>()", "at most 256 deep"),
        (800, "any<Role::a, float, 16, 8>()", "load them as Tf32"),
        (800, "any<Role::a, E4m3, 16, 32>()", "only from sm_89 on"),
        (800, "any<Role::a, Float16, 24, 16>()", "multiple of 16 rows"),
        (800, "any<Role::b, std::int8_t, 48, 8>()", "32 bytes of K"),
        (800, f"mma(any<Role::a, BFloat16, 16, 16>(), {B}, sums)", "only like types"),
        (750, "", "sm_80 or later"),
    ],
)
def test_the_first_error_gives_the_reason(architecture, statement, reason):
    assert reason in errors(statement, architecture)[0]


def test_float8_compiles_from_sm_89():
    assert errors("any<Role::a, E4m3, 16, 32>()", 890) == []
