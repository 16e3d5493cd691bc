"""Runs each fuzzer from valid seeds: briefly, or for TILEMUL_FUZZ_SECONDS."""

import io
import os
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

FUZZERS = Path(os.environ["FUZZERS"])
PACKED = {p.name: p.read_bytes() for p in (Path(__file__).parent.parent / "data").glob("*.packed")}
VALUES = np.arange(24).reshape(4, 6)
OPERANDS = [
    "f.npy",
    "v.npy:bf16",
    "u.npy:i4:4x11",
    "u.npy:u4,scale=s.npy,zero_point=z.npy,block=2x12,global_scale=0.5",
    "u.npy,dtype=e2m1,scale=x.bin:e8m0:4x128",
    "m.safetensors:w:i4:2x5",
    "m.safetensors:b,scale=2",
    "x.bin:f16:16x16:nz",
    "x.bin:i4:2x4x128,zero_point=3",
    "m.npz:w:u8",
    "model.index.json:b",
    ".:b,scale=deflated.npz:w",
    "-:w",
    "t.csv",
    *PACKED,
]
WORDS = [
    *["f64", "f32", "f16", "bf16", "e4m3", "e5m2", "hif8", "e2m1", "e8m0", "i32", "i8", "u8"],
    *["i4", "u4", ":zn", "True", "V1", "<f1", ">i8", "F4", "F8_E8M0", "BF16", "null", "0, "],
    *["4294967296", "288230376151711744", "9223372036854775807", "18446744073709551615"],
]


def npy(array, version=(1, 0)):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz(save):
    file = io.BytesIO()
    save(file, w=VALUES.astype(np.int32), other=np.ones(3))
    return file.getvalue()


FILES = {
    "f.npy": npy(np.asfortranarray(VALUES.astype(">f4")), (2, 0)),
    "v.npy": npy(VALUES.astype(ml_dtypes.bfloat16).view("V2"), (3, 0)),
    "u.npy": npy(VALUES.astype(np.uint8)),
    "s.npy": npy(np.ones((2, 1), np.float16)),
    "z.npy": npy(np.ones((2, 1), np.int64)),
    "e.npy": npy(np.ones((0, 3, 2))),
    "m.safetensors": safetensors.numpy.save(
        {"w": np.ones((2, 3), np.uint8), "b": np.ones(3, np.float32)}, {"format": "np"}
    ),
    "one.safetensors": safetensors.numpy.save({"w": np.ones((0, 2, 2), np.float16)}),
    "m.npz": npz(np.savez),
    "deflated.npz": npz(np.savez_compressed),
    "model.index.json": b'{"metadata": {}, "weight_map": {"w": "m.npz", "b": "m.safetensors"}}',
    "t.csv": b"1,2\n3,4\n",
    "x.bin": bytes(range(256)) * 2,
    **PACKED,
}


@pytest.mark.parametrize(
    "parser", ["format", "index", "npy", "npz", "operand", "packed", "safetensors"]
)
def test_no_input_crashes_hangs_or_leaks(parser, tmp_path):
    folder, seeds, corpus = tmp_path / "files", tmp_path / "seeds", FUZZERS / "corpus" / parser
    for path in (folder, seeds, corpus):
        path.mkdir(parents=True, exist_ok=True)
    for name, contents in FILES.items():
        (folder / name).write_bytes(contents)
        if parser == "format" or name.removesuffix(".json").endswith(parser):
            (seeds / name).write_bytes(contents)
    for number, argument in enumerate(OPERANDS if parser == "operand" else []):
        (seeds / str(number)).write_text(argument)
    (tmp_path / "words").write_text("".join(f'"{word}"\n' for word in WORDS))
    seconds = os.environ.get("TILEMUL_FUZZ_SECONDS")
    flags = [f"-max_total_time={seconds}"] if seconds else ["-runs=3000", "-seed=1"]
    flags += ["-timeout=60", "-max_len=4096", f"-dict={tmp_path}/words"]
    flags += [f"-artifact_prefix={FUZZERS}/{parser}-"]
    result = subprocess.run(
        [FUZZERS / f"fuzz_{parser}", *flags, corpus, seeds],
        cwd=folder,
        input=FILES["m.npz"],
        capture_output=True,
        check=False,
    )
    log = result.stderr.decode(errors="replace")
    (FUZZERS / f"{parser}.log").write_text(log)
    assert result.returncode == 0, log[-6000:]
