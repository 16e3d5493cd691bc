"""Limits, hostile names, and a machine that runs out of something."""

import json
import os
import resource
import signal
import struct
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from safetensors.numpy import load_file

RUN = ["run", "a.npy", "b.npy", "-o", "c.npy"]


def write_safetensors(header, data=b""):
    Path("x.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)


def files():
    return {path.name: path.stat().st_mtime_ns for path in Path().iterdir()}


def test_twelve_dimensions_and_no_more(tilemul, operands):
    a, b = operands
    np.save("a.npy", a.reshape((1,) * 10 + a.shape))
    assert (tilemul.product("a.npy", "b.npy") == a @ b).all()
    np.save("a.npy", a.reshape((1,) * 11 + a.shape))
    assert "more than 12 dimensions" in tilemul.refuses(*RUN)


def test_thirty_two_post_ops_and_no_more(tilemul, operands):
    a, b = operands
    assert (tilemul.product("a.npy", "b.npy", *["--post-op=add=1"] * 32) == a @ b + 32).all()
    assert "32" in tilemul.refuses(*RUN, *["--post-op=add=1"] * 33)
    assert "64 commas" in tilemul.refuses(*RUN, "--post-op=clip=" + "0," * 30_000)


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("x.npy", b"\x93NUMPY\2\0" + struct.pack("<I", 100_000_001)),
        ("x.safetensors", struct.pack("<Q", 100_000_001)),
    ],
)
def test_a_header_over_100_mb_is_refused_unread(tilemul, name, start):
    Path(name).write_bytes(start + b"{")
    os.truncate(name, 200_000_000)
    result = tilemul.start("convert", name, "out.npy")
    assert result.returncode == 2
    assert b"claims 100000001 bytes" in result.stderr


def test_nesting_is_limited_but_brackets_in_a_name_are_free(tilemul):
    write_safetensors(b'{"x":' + b"[" * 1_000_000)
    assert "nested over 128 deep" in tilemul.refuses("convert", "x.safetensors", "out.npy")
    entry = {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}
    write_safetensors(json.dumps({'\\"' + "[" * 200: entry}).encode(), b"\7")
    tilemul("convert", "x.safetensors", "out.npy")
    assert np.load("out.npy") == [7]
    tilemul("convert", "x.safetensors:" + '\\"' + "[" * 200 + ":i8" * 30_000, "out.npy")
    assert np.load("out.npy").dtype == np.int8


def test_many_groups(tilemul, integers):
    groups = 20_000
    a, b = integers(groups, 2), integers(groups, 2, 3)
    np.save("a.npy", a)
    np.save("b.npy", b)
    c = tilemul.product("a.npy", "b.npy", "--offsets", ",".join(map(str, range(1, groups + 1))))
    assert (c == (a[:, None] @ b)[:, 0]).all()


def test_names_are_escaped(tilemul, operands):
    name = '"}<&\\\n\x1b[2J'
    tilemul(*RUN[:-1], f"x.safetensors:{name}")
    assert list(load_file("x.safetensors")) == [name]
    message = tilemul.refuses("convert", "x.safetensors:other", "out.npy")
    assert "\x1b" not in message
    assert "\\x1b[2J" in message
    assert b"\\x1b\\x9b" in tilemul.start(*RUN, "--alpha", "\x1b\x9b").stderr
    tilemul("explain", "64x64x64", "--svg", "plan.svg")
    assert "->" not in Path("plan.svg").read_text()
    assert "f32 -> f32" in "".join(ElementTree.parse("plan.svg").getroot().itertext())


@pytest.mark.skipif(bool(os.environ.get("TILEMUL_SANITIZE")), reason="they reserve terabytes")
@pytest.mark.parametrize(
    "command",
    [
        "run a.npy a.npy -o out --threads 16",
        "run a.npy a.npy -o out --exact",
        "pack a.npy --quantize int4 -o out",
    ],
)
def test_running_out_of_memory_at_any_point(tilemul, integers, command):
    np.save("a.npy", integers(700, 700))
    refusals = 0
    for megabytes in range(12, 300):
        limit = (megabytes << 20,) * 2
        result = tilemul.start(
            *command.split(), preexec_fn=lambda x=limit: resource.setrlimit(resource.RLIMIT_AS, x)
        )
        if result.returncode == 0:
            break
        # Below some limit the program cannot even be loaded.
        if refusals > 0 or result.returncode == 2:
            assert result.returncode == 2, result.stderr
            assert b"memory" in result.stderr
            refusals += 1
        assert list(files()) == ["a.npy"]
    assert refusals > 0
    assert Path("out").exists()


def start_reading_a_pipe(tilemul, *arguments):
    """Returns once the command has opened its output, and waits for its scale."""
    os.mkfifo("scale")
    run = subprocess.Popen(
        [tilemul.path, *arguments, "-o", "c.npy,scale=scale"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    return run, Path("scale").open("wb")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_says_so_and_changes_nothing(tilemul, operands, number):
    before = files()
    run, pipe = start_reading_a_pipe(tilemul, *RUN[:3])
    with run, pipe:
        run.send_signal(number)
        assert b"interrupted" in run.communicate()[1]
    assert run.returncode == -number
    Path("scale").unlink()
    assert files() == before


def test_an_input_that_shrinks_meanwhile(tilemul, operands):
    np.save("one.npy", np.float32(1))
    before = Path("c.npy").read_bytes()
    run, pipe = start_reading_a_pipe(tilemul, *RUN[:3])
    with run:
        with pipe:
            os.truncate("a.npy", 0)
            pipe.write(Path("one.npy").read_bytes())
        assert b"shrank" in run.communicate()[1]
    assert run.returncode == 2
    assert Path("c.npy").read_bytes() == before


def test_codes_and_scales_are_replaced_together(tilemul, integers):
    arguments = ["convert", "w.npy", "codes.npy,scale=scale.npy", "--quantize", "int8"]
    np.save("w.npy", integers(512, 64))
    tilemul(*arguments)
    before = files()
    # The scales fit, and the codes do not.
    result = tilemul.start(
        *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))
    )
    assert result.returncode == 2
    assert b"codes.npy" in result.stderr
    assert files() == before
