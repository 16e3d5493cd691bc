"""`tilemul run`: its options, raw files, names, and an output that is whole or untouched."""

import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

RUN = ("run", "a.npy", "b.npy", "-o", "c.npy")


def test_real_data_has_the_same_bits_however_it_is_run(tilemul):
    random = np.random.default_rng(1)
    a, b = (random.standard_normal(shape, np.float32) for shape in [(70, 900), (900, 50)])
    np.save("a.npy", a)
    np.save("b.npy", b)
    first = tilemul.product("a.npy", "b.npy")
    assert_allclose(first, a.astype(np.float64) @ b, atol=2e-4)
    for schedule in ["data_parallel", "split_k", "stream_k"]:
        again = tilemul.product("a.npy", "b.npy", "--schedule", schedule, "--threads", "7")
        assert_array_equal(again, first)
    tilemul(*RUN, env={"TILEMUL_MAX_ISA": "generic"})
    assert_array_equal(np.load("c.npy"), first)


def test_alpha_beta_bias_and_transposes(tilemul, operands, integers):
    a, b = operands
    old, bias = integers(4, 3, dtype=np.float16), integers(4, 1)
    np.save("c.npy", np.asfortranarray(old))
    np.save("bias.npy", bias)
    flags = ["--trans-a", "--trans-b", "--alpha", "-2", "--beta", "3", "--bias", "bias.npy"]
    c = tilemul.product("b.npy", "a.npy", *flags)
    assert_array_equal(c, (-2 * b.T @ a.T + bias + 3 * old).astype(np.float16), strict=True)


def test_hf32_rounds_the_operands(tilemul):
    np.save("a.npy", np.float32([[1 + 2**-11]]))
    assert tilemul.product("a.npy", "a.npy", "--precision", "hf32") == (1 + 2**-10) ** 2


def test_raw_files(tilemul, operands):
    a, b = operands
    a.astype(np.float16).tofile("a.bin")
    tilemul("run", "a.bin:float16:3x5", "b.npy", "-o", "c.bin:f64:3x4")
    assert_array_equal(np.fromfile("c.bin").reshape(3, 4), a @ b)


@pytest.mark.parametrize("name", ["x:y.npy", "a,b=1.npy", "a.npy:f16", "sp ace é.npy"])
def test_names_may_hold_separators(tilemul, operands, name):
    a, b = operands
    Path(name).write_bytes(Path("a.npy").read_bytes())
    tilemul("run", name, "b.npy", "-o", "12:30,out.npy")
    assert_array_equal(np.load("12:30,out.npy"), a @ b)


def test_pipes_in_and_out(tilemul, operands):
    a, b = operands
    result = tilemul(
        "run", "/dev/stdin", "b.npy", "-o", "/dev/stdout", input=Path("a.npy").read_bytes()
    )
    Path("c.npy").write_bytes(result.stdout)
    assert_array_equal(np.load("c.npy"), a @ b)


def test_the_output_may_be_an_input_or_a_link(tilemul, operands):
    a, b = operands
    Path("a.npy").chmod(0o600)
    Path("link.npy").symlink_to("a.npy")
    tilemul("run", "a.npy", "b.npy", "-o", "link.npy")
    assert_array_equal(np.load("a.npy"), a @ b)
    assert Path("a.npy").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("arguments", "causes"),
    [
        ("a.npy a.npy -o c.npy", ["5 columns", "3 rows", "a.npy"]),
        ("a.npy b.npy -o c.npy --bias a.npy", ["bias has shape [3, 5]", "bias is a.npy"]),
        ("none.npy b.npy -o c.npy", ["none.npy", "No such file"]),
        (". b.npy -o c.npy", ["directory"]),
        ("a.bin b.npy -o c.npy", ["a.bin", "FILE:TYPE:SHAPE"]),
        ("a.bin:f32:3x4 b.npy -o c.npy", ["a.bin", "has 60 bytes", "needs 48"]),
        ("a.bin:f32:3x5y b.npy -o c.npy", ["a.bin", "not a shape"]),
        ("a.bin:f33:3x5 b.npy -o c.npy", ["a.bin", "'f33'"]),
        ("a.npy,scales=2 b.npy -o c.npy", ["a.npy", "'scales=2'"]),
        ("a.npy b.npy -o none/c.npy", ["none/c.npy", "No such file"]),
        ("a.npy b.npy -o c.bin:f32:4x3", ["c.bin", "[3, 4]"]),
        ("a.npy b.npy -o c.npy:f16 --out-type f64", ["disagrees"]),
        ("a.npy b.npy -o new.npy --beta 1", ["new.npy", "no such file"]),
        ("a.npy b.npy -o a.npy --beta 1", ["a.npy", "shape [3, 5]"]),
        ("a.npy b.npy -o c.npy --threads -3", ["threads is -3"]),
        ("a.npy b.npy -o c.npy --threads 2x", ["--threads"]),
        ("a.npy b.npy -o c.npy --schedule fast", ["'fast'", "stream_k"]),
        ("a.npy b.npy -o /dev/full", ["/dev/full", "No space"]),
        ("a.npy b.npy", ["--output"]),
    ],
)
def test_bad_input_names_its_cause(tilemul, operands, arguments, causes):
    operands[0].tofile("a.bin")
    message = tilemul.refuses("run", *arguments.split())
    assert all(cause in message for cause in causes), message


def test_a_failed_write_leaves_the_old_output(tilemul, operands):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150, 150))

    assert "c.npy: cannot write" in tilemul.refuses(*RUN, preexec_fn=limit_file_size)


def test_an_interrupted_run_leaves_nothing_behind(tilemul):
    np.lib.format.open_memmap("a.npy", "w+", np.float32, (8192, 8192)).flush()
    with subprocess.Popen(
        [tilemul.path, "run", "a.npy", "a.npy", "-o", "c.npy", "--threads", "1"]
    ) as run:
        time.sleep(0.3)
        run.send_signal(signal.SIGKILL)
    assert run.returncode == -signal.SIGKILL
    assert [path.name for path in Path().iterdir()] == ["a.npy"]


def test_standard_output_may_be_a_file_opened_for_appending(tilemul, operands):
    tilemul(*RUN)
    Path("log").write_bytes(b"before")
    with Path("log").open("ab") as log:
        subprocess.run([tilemul.path, *RUN[:-1], "/dev/stdout"], stdout=log, check=True)
    assert Path("log").read_bytes() == b"before" + Path("c.npy").read_bytes()


@pytest.mark.parametrize("flag", ["--alpha", "--beta", "--threads"])
def test_an_empty_number_is_not_zero(tilemul, operands, flag):
    assert "empty" in tilemul.refuses(*RUN, flag, "")


def test_raw_data_that_resembles_safetensors(tilemul):
    x = np.zeros((128, 128), np.float16)
    x[0, 0], x[0, 4] = 1, 1.12
    x.tofile("x.bin")
    assert_array_equal(tilemul.product("x.bin:f16:128x128", "x.bin:f16:128x128"), x @ x)


def test_outputs_with_no_known_extension(tilemul, operands):
    a, b = operands
    tilemul(*RUN[:-1], "result,dtype=f16")
    assert_array_equal(np.load("result"), (a @ b).astype(np.float16), strict=True)
    tilemul(*RUN[:-1], "result.dat:f32")
    assert Path("result.dat").read_bytes() == (a @ b + 0).tobytes()
