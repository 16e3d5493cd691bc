"""A checkpoint in several files, read by its index or its folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file

INDEX = Path("model/model.safetensors.index.json")
SHARDS = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]


def write_index(shards, **options):
    text = json.dumps({"metadata": {"total_size": 1}, "weight_map": shards}, indent=2)
    INDEX.write_text(text, **options)


@pytest.fixture
def product(tilemul, operands):
    a, b = operands
    Path("model").mkdir()
    save_file({"fc.input": a}, f"model/{SHARDS[0]}")
    save_file({"fc.weight": b, "fc.scale": np.full((1, 1), 2, np.float16)}, f"model/{SHARDS[1]}")
    write_index({"fc.input": SHARDS[0], "fc.weight": SHARDS[1], "fc.scale": SHARDS[1]})
    Path("model/config.json").write_text("{}")
    Path("model/._model.safetensors").write_text("what macOS adds")
    return a @ b


def refusal(tilemul, name):
    return tilemul.refuses("convert", name, "c.npy")


@pytest.mark.parametrize("name", [INDEX, "model", "model/"])
def test_by_index_or_folder(tilemul, product, name):
    c = tilemul.product(f"{name}:fc.input", f"{name}:fc.weight,scale={name}:fc.scale")
    assert_array_equal(c, 2 * product)
    assert "it holds fc.weight, fc.input, fc.scale" in refusal(tilemul, f"{name}:fc.w")


def test_an_index_saved_on_windows(tilemul, product):
    write_index({"fc.weight": SHARDS[1]}, encoding="utf-8-sig", newline="\r\n")
    assert_array_equal(tilemul.product("a.npy", "model"), product)


def test_a_hub_cache_holds_links(tilemul, product):
    Path("blobs").mkdir()
    for number, file in enumerate(list(Path("model").iterdir())):
        file.rename(f"blobs/{number}")
        file.symlink_to(f"../blobs/{number}")
    for name in (INDEX, "model"):
        assert_array_equal(tilemul.product("a.npy", f"{name}:fc.weight"), product)


def test_a_folder_with_no_index(tilemul, product):
    INDEX.unlink()
    assert_array_equal(tilemul.product("model:fc.input", "model:fc.weight"), product)
    shutil.copy(f"model/{SHARDS[0]}", "model/copy.safetensors")
    assert f"in each of copy.safetensors, {SHARDS[0]}" in refusal(tilemul, "model:fc.input")


def test_a_missing_shard_costs_only_its_tensors(tilemul, product):
    Path("model", SHARDS[0]).unlink()
    for name in (INDEX, "model"):
        message = refusal(tilemul, f"{name}:fc.input")
        assert f"{SHARDS[0]}, which is missing; the folder has {SHARDS[1]}" in message
        assert_array_equal(tilemul.product("a.npy", f"{name}:fc.weight"), product)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "it is empty"),
        (b"\x40\0\0\0\0\0\0\0{", "cut off"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\2\0\0\0\0\0\0\0{}", "no tensor 'fc.input'"),
    ],
)
def test_a_bad_shard_is_named(tilemul, product, contents, cause):
    Path("model", SHARDS[0]).write_bytes(contents)
    message = refusal(tilemul, "model:fc.input")
    assert SHARDS[0] in message
    assert cause in message


@pytest.mark.parametrize(
    "text", ['{"weight_map": {"w"', '{"weight_map": {"w": 1}}', "{}", '{"weight_map":' + "[" * 999]
)
def test_a_damaged_index(tilemul, product, text):
    INDEX.write_text(text)
    assert "the index is damaged" in refusal(tilemul, "model:w")


def test_an_index_stays_in_its_folder(tilemul, product):
    save_file({"w": product}, "private.safetensors")
    for shard in ["../private.safetensors", str(Path("private.safetensors").resolve())]:
        write_index({"w": shard})
        assert "not inside its folder" in refusal(tilemul, "model:w")


def test_a_folder_that_is_not_one_checkpoint(tilemul, product):
    shutil.copy(INDEX, "model/other.safetensors.index.json")
    assert f"name one of {INDEX.name}, other." in refusal(tilemul, "model:w")
    Path("notes").mkdir()
    Path("notes/readme.md").touch()
    assert "it holds readme.md" in refusal(tilemul, "notes:w")


@pytest.mark.parametrize("name", [INDEX, "model"])
def test_a_checkpoint_is_only_read(tilemul, product, name):
    before = {file: file.read_bytes() for file in Path("model").iterdir()}
    assert "shard" in tilemul.refuses("convert", "a.npy", f"{name}:fc.input")
    assert {file: file.read_bytes() for file in Path("model").iterdir()} == before
