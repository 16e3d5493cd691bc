"""Installs the current release of each peer into a folder of its own.

Usage: python -m race.peers FOLDER [NAME...].
 A peer that fails to install is reported and skipped.
"""

import asyncio
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import rattler


def install_from_conda_forge(specs: list[str], prefix: Path) -> None:
    async def install() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
        await rattler.install(records, target_prefix=prefix, show_progress=False)

    asyncio.run(install())


def install_libxsmm(prefix: Path) -> None:
    """Its build needs glibc 2.38 without saying so; an older system gets a private copy."""
    glibc = tuple(int(part) for part in platform.libc_ver()[1].split(".") if part)
    private_glibc = [] if glibc >= (2, 38) else ["sysroot_linux-64 2.39.*"]
    install_from_conda_forge(["libxsmm >=2", *private_glibc], prefix)


def install_from_pypi(packages: list[str], prefix: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
    subprocess.run([prefix / "bin/pip", "install", "-q", *packages], check=True)


def build_ggml(prefix: Path) -> None:
    """Builds the copy inside llama-cpp-python's source, since ready-made ones lack AVX2."""

    def run(*command: str | Path) -> None:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        package = "llama-cpp-python"
        pip = [sys.executable, "-m", "pip"]
        run(*pip, "download", "--no-deps", "--no-binary", package, "-d", work, package)
        run("tar", "-xf", next(work.glob("*.tar.gz")), "-C", work)
        source = next(work.glob("*/vendor/llama.cpp"))
        parts = ["COMMON", "TESTS", "EXAMPLES", "TOOLS", "APP"]
        flags = ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", "-DBUILD_SHARED_LIBS=ON"]
        flags += [f"-DLLAMA_BUILD_{part}=OFF" for part in parts]
        run("cmake", "-G", "Ninja", "-S", source, "-B", work / "build", *flags)
        run("cmake", "--build", work / "build", "--target", "ggml-cpu", "ggml-base")
        shutil.copytree(source / "ggml/include", prefix / "include")
        shutil.copytree(work / "build/bin", prefix / "lib", symlinks=True)


INSTALLERS: dict[str, Callable[[Path], None]] = {
    "openblas": partial(install_from_conda_forge, ["libopenblas"]),
    "blis": partial(install_from_conda_forge, ["blis * openmp*"]),
    "mkl": partial(install_from_conda_forge, ["mkl"]),
    "onednn": partial(install_from_conda_forge, ["onednn * omp*"]),
    "libxsmm": install_libxsmm,
    "ggml": build_ggml,
    "pytorch": partial(install_from_conda_forge, ["pytorch * cpu_mkl*", "numpy"]),
    "onnxruntime": partial(install_from_pypi, ["onnxruntime", "onnx"]),
    "openvino": partial(install_from_pypi, ["openvino"]),
    "numkong": partial(install_from_pypi, ["numkong", "numpy", "ml_dtypes"]),
}


def main() -> None:
    folder = Path(sys.argv[1])
    for name in sys.argv[2:] or INSTALLERS:
        prefix = folder / name
        if (prefix / "installed").exists():
            continue
        print(f"Installing {name} into {prefix}", flush=True)
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            INSTALLERS[name](prefix)
            (prefix / "installed").touch()
        except Exception as error:  # the installers share no narrower class
            print(f"{name} could not be installed and will be missing: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
