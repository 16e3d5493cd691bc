"""Runs the manual's commands against an installed tree, in a folder that stands for a checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pages import ROOT, snippets
from safetensors.numpy import save_file

BUILD = Path(os.environ["BUILD"])
# These take minutes, and are what other parts of CI run. Only their files and targets are checked.
ELSEWHERE = ["pip install", "torchrun", "language_model.py", "TILEMUL_TEST_ROUNDS", "pytest"]
# These are not for CI at all.
BY_HAND = ["scripts/check-on-gpu", "bench/growth.py"]


def write_tensors():
    ones = np.ones((128, 128), np.float32)
    for name in ["a", "b", "x", "w", "up"]:
        np.save(name, ones)
    np.save("bias", np.zeros(128, np.float32))
    for name in ["c", "your_c"]:
        np.save(name, ones @ ones)
    np.save("codes", np.ones((128, 128), np.uint8))
    np.save("s", np.ones((1, 256), np.float32))
    np.save("z", np.ones((1, 256), np.uint8))
    np.ones((128, 4096), np.float16).tofile("a.bin")
    np.ones((4096, 512), np.float16).tofile("b.bin")
    np.save("a8", np.ones((4, 512), np.uint8))
    np.ones((512, 256), np.int8).tofile("b8.bin")
    gptq = {"qweight": np.ones((16, 8), np.int32), "qzeros": np.ones((1, 1), np.int32)}
    gptq["scales"] = np.ones((1, 8), np.float16)
    tensors = {f"model.layers.0.mlp.up_proj.{name}": array for name, array in gptq.items()}
    save_file(tensors | {"fc.weight": ones, "fc.bias": ones[0]}, "model.safetensors")


def shell(commands):
    result = subprocess.run(["bash", "-ec", commands], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    shell(f"cmake --install {BUILD} --prefix {folder}")
    return folder


@pytest.fixture(autouse=True)
def checkout(prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    libraries = next(prefix.rglob("libtilemul.so")).parent
    Path("build").mkdir()
    for name, target in {"build/release": BUILD, "examples": ROOT / "examples"}.items():
        Path(name).symlink_to(target)
    for name, value in {
        "HOME": tmp_path,
        "PATH": f"{prefix}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": libraries / "pkgconfig",
        "LIBRARY_PATH": libraries,
        "LIBRARIES": libraries,
        "OMPI_ALLOW_RUN_AS_ROOT": 1,
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
        "OMPI_MCA_rmaps_base_oversubscribe": 1,
    }.items():
        monkeypatch.setenv(name, str(value))
    write_tensors()
    shell("tilemul pack w.npy -o w.packed && cp w.packed fc.packed")


@pytest.mark.parametrize("snippet", snippets("sh"), ids=str)
def test_shell(snippet):
    if "program" in snippet.code:
        shell("cc examples/blas_call.c -lblas -o program")
        shutil.copy("program", "any_blas_program")
    # CI itself runs most of make's targets, so here it only says what it would do.
    lines = [f'make() {{ command make -n -C {ROOT} "$@"; }}']
    for line in snippet.code.splitlines():
        if any(words in line for words in ELSEWHERE + BY_HAND):
            folders = ("bench/", "examples/", "scripts/")
            files = [word for word in line.split() if word.startswith(folders)]
            assert all((ROOT / file).exists() for file in files)
        else:
            lines.append(line.replace("/usr/local/lib", "$LIBRARIES"))
    shell("\n".join(lines))


@pytest.mark.parametrize("snippet", snippets("cmake"), ids=str)
def test_cmake(snippet, prefix, monkeypatch):
    # CMake would take this folder for the system's, and leave it out of the run path.
    monkeypatch.delenv("LIBRARY_PATH")
    start = "cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\n"
    start += "add_executable(app examples/linear_layer.cpp)\n"
    Path("CMakeLists.txt").write_text(start + snippet.code)
    shell(f"cmake -B app -G Ninja -DCMAKE_PREFIX_PATH={prefix} && cmake --build app && app/app")
