"""OpenCL from Python and the command line, and what they say when it cannot be had."""

import os
import pickle
import subprocess

import numpy as np
import pytest

import tilemul as tm

RANDOM = np.random.default_rng(8)
A = RANDOM.integers(-3, 4, (19, 64)).astype(np.float32)
B = RANDOM.integers(-3, 4, (64, 37)).astype(np.float32)


def command(*words, **environment):
    return subprocess.run(
        [os.environ["TILEMUL"], *map(str, words)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.fixture
def run_on_opencl(tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.save(tmp_path / "b.npy", B)
    words = ["run", tmp_path / "a.npy", tmp_path / "b.npy", "-o", tmp_path / "c.npy"]
    return lambda **environment: command(*words, "--device", "opencl", **environment)


def test_host_arrays():
    c = tm.matmul(A, B, bias=0.5, post_ops=["relu"], device="opencl")
    np.testing.assert_array_equal(c, np.maximum(A @ B + 0.5, 0))
    assert "opencl" in tm.explain(A, B, device="opencl:0")
    assert "opencl:0" in tm.devices("opencl")


def test_packed_weights_stay_on_the_device():
    weights = tm.quantize(B, "int4", group_size=32)
    there = tm.pack(weights).to("opencl")
    assert there.device == "opencl:0"
    expected = tm.matmul(A, weights, determinism="portable")
    np.testing.assert_array_equal(tm.matmul(A, there, determinism="portable"), expected)
    assert "opencl" in tm.explain(A, there)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(there)).to_bytes(), there.to_bytes())


@pytest.mark.parametrize("device", ["cpu", "opencl:0"])
def test_a_product_is_packed_for_the_next(device):
    hidden = tm.pack_product(A, B, post_ops=["relu"], device=device)
    assert (hidden.device, hidden.shape, hidden.dtype) == (device, (19, 37), "f32")
    np.testing.assert_array_equal(tm.matmul(hidden, B.T), np.maximum(A @ B, 0) @ B.T)
    right = tm.pack_product(A, B, side="right", out_dtype="f16", device=device)
    np.testing.assert_array_equal(right.to_bytes(), tm.pack((A @ B).astype("f2")).to_bytes())
    with pytest.raises(ValueError, match="side is 'up'"):
        tm.pack_product(A, B, side="up")
    with pytest.raises(TypeError, match="out"):
        tm.pack_product(A, B, out=A @ B)


def test_the_command(run_on_opencl, tmp_path):
    assert run_on_opencl().returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), A @ B)
    assert "opencl:0:" in command("info").stdout


def test_without_a_driver(run_on_opencl, tmp_path):
    no_drivers = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    assert "no OpenCL driver is installed" in command("info", **no_drivers).stdout
    result = run_on_opencl(**no_drivers)
    assert (result.returncode, "no OpenCL driver" in result.stderr) == (2, True)


def test_without_opencl_itself(run_on_opencl, tmp_path):
    (tmp_path / "libOpenCL.so.1").touch()
    assert command("info", LD_LIBRARY_PATH=str(tmp_path)).returncode == 0
    result = run_on_opencl(LD_LIBRARY_PATH=str(tmp_path))
    assert result.returncode == 2
    assert "its back end cannot be loaded" in result.stderr
    assert "libOpenCL.so.1" in result.stderr


def test_a_failed_build_gives_the_log(run_on_opencl, tmp_path):
    result = run_on_opencl(LD_PRELOAD=os.environ["PERSONA"], TILEMUL_TEST_PERSONA="broken")
    assert result.returncode == 2
    assert "this compiler is broken" in result.stderr.split("the compiler says:")[1]
    assert not (tmp_path / "c.npy").exists()
