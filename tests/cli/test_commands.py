"""`bench`, `info`, the help and the environment."""

import re

import pytest


@pytest.mark.parametrize(
    ("command", "phrase"),
    [([], "TILEMUL_NUM_THREADS"), (["run"], "x.bin:f16:128x4096"), (["bench"], "MxNxK")],
)
def test_help(tilemul, command, phrase):
    assert phrase in tilemul(*command, "--help").stdout.decode()


@pytest.mark.parametrize("arguments", [[], ["multiply"], ["info", "extra"], ["bench"]])
def test_bad_usage_exits_2(tilemul, arguments):
    assert "help" in tilemul.refuses(*arguments)


def test_bench_prints_a_speed_for_each_shape(tilemul):
    flags = ["--b-type", "bf16", "--packed", "--trans-b", "--seconds", "0.01", "--threads", "3"]
    output = tilemul("bench", "8x8x8", "1x70x300", *flags).stdout.decode()
    rows = re.findall(r"^(\S+) +f32 x bf16 -> f32 +3 +[\d.]+ [nmu]s +[\d.]+$", output, re.MULTILINE)
    assert rows == ["8x8x8", "1x70x300"]


@pytest.mark.parametrize(
    "shape", ["8x8", "8x8x8x8", "8xx8", "8x8x1e3", "99999999x99999999x99999999"]
)
def test_bench_refuses_bad_shapes(tilemul, shape):
    assert shape[:2] in tilemul.refuses("bench", shape)


def test_info_follows_the_environment(tilemul):
    settings = {
        "TILEMUL_MAX_ISA": "generic",
        "TILEMUL_NUM_THREADS": "5",
        "TILEMUL_DETERMINISM": "Portable",
    }
    output = " ".join(tilemul("info", env=settings).stdout.decode().split())
    assert "isa: generic" in output
    assert "threads: 5 (TILEMUL_NUM_THREADS)" in output
    assert "determinism: portable" in output


@pytest.mark.parametrize("name", ["TILEMUL_MAX_ISA", "TILEMUL_NUM_THREADS", "TILEMUL_DETERMINISM"])
def test_a_bad_setting_is_named(tilemul, name):
    message = tilemul.refuses("info", env={name: "many"})
    assert name in message
    assert "'many'" in message


def test_verbose_reports_each_call(tilemul, operands):
    result = tilemul("run", "a.npy", "b.npy", "-o", "c.npy", env={"TILEMUL_VERBOSE": "1"})
    assert "1 of 3x4x5 f32 x f32 -> f32" in result.stderr.decode()
