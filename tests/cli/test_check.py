"""`tilemul check` and `run --exact`. tests/python has the planted bugs and the rational sums."""

import json
import os
import pty
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

FILES = ["c.npy", "a.npy", "b.npy"]


@pytest.fixture
def product(tilemul):
    random = np.random.default_rng(8)
    a, b = (random.standard_normal(shape, np.float32) for shape in ((70, 4096), (4096, 90)))
    for name, array in zip(FILES, (a @ b, a, b), strict=True):
        np.save(name, array)
    return a, b


def test_a_right_result_exits_0(tilemul, product):
    assert tilemul("check", *FILES, "--strict").stdout.startswith(b"PASS: all 6300 elements")


def test_a_wrong_tile_exits_1_and_is_mapped_three_ways(tilemul, product):
    a, b = product
    c = a @ b
    c[32:64, 64:] = a[32:64, :4000] @ b[:4000, 64:]
    c[0, 1] = np.nan
    np.save("c.npy", c)
    result = tilemul.start("check", *FILES, "--tile", "32x32", "--svg", "map.svg")
    assert result.returncode == 1
    for words in ("worst: [0, 1] is nan", "first 4000 of 4096", "row  0  x..", "row 32  ..#"):
        assert words in result.stdout.decode()
    tips = [tip.text for tip in ElementTree.parse("map.svg").findall(".//{*}title")]
    assert [tip.partition(":")[0] for tip in tips] == [
        "rows 0 to 31, columns 0 to 31",
        "rows 32 to 63, columns 64 to 89",
    ]
    report = json.loads(tilemul.start("check", *FILES, "--tile", "32x32", "--json").stdout)
    assert (report["passed"], report["cause"]) == (False, "dropped_k_tail")
    assert (report["worst"]["index"], report["worst"]["result"]) == ([0, 1], "nan")
    assert report["bad_tiles"] == [
        {"row": 0, "column": 0, "bad": 1},
        {"row": 32, "column": 64, "bad": report["bad"] - 1},
    ]


def test_strict_fails_on_a_warning(tilemul, product):
    command = ["check", *FILES, "--accumulator", "bf16"]
    assert b"warning: the bound of 6300 elements is wider" in tilemul(*command).stdout
    assert tilemul.start(*command, "--strict").returncode == 1


@pytest.mark.parametrize("exact", [[], ["--exact"]])
def test_it_takes_the_options_of_run(tilemul, product, exact):
    np.save("bt.npy", product[1].T.copy())
    np.save("bias.npy", product[1][0])
    formula = ["a.npy", "bt.npy", "--trans-b", "--bias", "bias.npy", "--post-op", "gelu"]
    output = "out.bin:i8:70x90:nz,scale=0.5,zero_point=3"
    tilemul("run", *formula, "-o", output, *exact)
    tilemul("check", output, *formula)
    assert tilemul.start("check", output, *formula, "--alpha", "1.1").returncode == 1


def test_beta_needs_the_old_output(tilemul, operands):
    np.save("old.npy", np.load("c.npy"))
    tilemul.product("a.npy", "b.npy", "--beta", "2")
    assert "--old" in tilemul.refuses("check", *FILES, "--beta", "2")
    tilemul("check", *FILES, "--beta", "2", "--old", "old.npy")


def test_bad_input_exits_2(tilemul, operands):
    assert "result has shape [3, 5]" in tilemul.refuses("check", "a.npy", "a.npy", "b.npy")
    assert "missing.npy" in tilemul.refuses("check", "missing.npy", "a.npy", "b.npy")
    assert "--out-type is f16" in tilemul.refuses("check", *FILES, "--out-type", "f16")


def test_exact_keeps_what_cancels_and_shows_progress_only_on_a_terminal(tilemul):
    np.save("a.npy", np.float32([[1e30, 3, -1e30]]))
    np.save("b.npy", np.ones((3, 1), np.float32))
    assert tilemul.product("a.npy", "b.npy") == 0
    command = ["run", "a.npy", "b.npy", "-o", "c.npy", "--exact"]
    assert tilemul(*command).stderr == b""
    assert np.load("c.npy") == 3
    ours, theirs = pty.openpty()
    subprocess.run([tilemul.path, *command], stderr=theirs, check=True)
    shown = b""
    while not shown.endswith(b"\x1b[K"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"100%" in shown
