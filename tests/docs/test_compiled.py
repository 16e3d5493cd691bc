"""Compiles the manual's C and C++, each snippet as the body of a function."""

import os
import re
import subprocess

from pages import ROOT, snippets

# The names that snippets take for granted.
CPP = """
    std::int64_t m{}, n{}, k{}, lda{}, t{}, h{}, d{}, offset{}, count{}, most_blocks{};
    std::int64_t block_bytes{};
    tilemul::View any(nullptr, tilemul::Type::f32, {});
    tilemul::View a = any, b = any, c = any, w = any, x = any, y = any, bias = any, up = any;
    tilemul::View floor = any, experts = any, a_block = any, b_block = any;
    const tilemul::Packed weights = tilemul::pack(any);
    const tilemul::Options options;
    const tilemul::Tensors tensors{};
    std::vector<float> vector;
    std::vector<std::byte> workspace;
    float *pointer{}, *q{}, *scales{}, *sums{}, *output{};
    void *bytes{}, *stream{}, *queue{}, *buffer{};
"""
C = "float *x = 0, *y = 0; void* w = 0; int64_t m = 0, n = 0, k = 0;"
# Where a snippet holds these words, it means some of those names otherwise.
OTHERWISE = {
    "tilemul::view(a, ": "float *a{}, *b{}, *c{};",
    "tilemul::view(w, ": "float* w{};",
    "tilemul::view(bias, ": "float* bias{};",
    "{b, t, h, d}": "int b{};",
    "plan.run(": "float *x{}, *y{}, *bias{};",
    "tilemul::Brgemm": "auto d = any; std::vector<const void*> pixels;  const void* weights{};",
    "launch({m, n, 16, 16}, Multiply": "tilemul::Float16 *a{}, *b{}; float* c{};",
    "multiply.cl": "tilemul::Float16 *a{}, *b{}; float* c{}; int m{}, n{}, k{};",
}
INCLUDE = re.compile(r"^#include.*$", re.MULTILINE)


def compile_all(folder, chosen, compiler, header, given):
    includes = [line for snippet in chosen for line in INCLUDE.findall(snippet.code)]
    parts = [header, *includes]
    for number, snippet in enumerate(chosen):
        own = "".join(names for words, names in OTHERWISE.items() if words in snippet.code)
        body = f'#line {snippet.line} "{snippet.page}"\n{INCLUDE.sub("", snippet.code)}'
        parts.append(f"void snippet_{number}(void) {{ {given} {{ {own} {{\n{body}}}}}}}")
    return subprocess.run(
        [*compiler, "-fsyntax-only", f"-I{ROOT}/include", f"-I{folder}", "-"],
        input="\n".join(parts),
        capture_output=True,
        text=True,
        check=False,
    )


def compile_cpp(folder, chosen):
    compiler = [os.environ["CXX"], "-std=c++20", "-xc++"]
    return compile_all(folder, chosen, compiler, "#include <tilemul/tilemul.hpp>", CPP)


def test_cpp(tmp_path):
    (kernel,) = (snippet for snippet in snippets("c") if "TILE_KERNEL" in snippet.code)
    (tmp_path / "multiply.cl").write_text(kernel.code)
    result = compile_cpp(tmp_path, [s for s in snippets("cpp") if "// error: " not in s.code])
    assert result.returncode == 0, result.stderr


def test_cpp_that_shows_an_error(tmp_path):
    (snippet,) = (s for s in snippets("cpp") if "// error: " in s.code)
    result = compile_cpp(tmp_path, [snippet])
    assert result.returncode != 0
    assert snippet.code.split("failed: ")[1].strip() in result.stderr


def test_c(tmp_path):
    chosen = [snippet for snippet in snippets("c") if "TILE_KERNEL" not in snippet.code]
    compiler = [os.environ["CC"], "-std=c99", "-xc", "-Werror"]
    result = compile_all(tmp_path, chosen, compiler, "#include <stdio.h>", C)
    assert result.returncode == 0, result.stderr
