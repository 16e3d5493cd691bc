"""`Quantized` and `Packed`: their attributes, their files and their pickles."""

import copy
import gc
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tilemul as tm

DATA = Path(__file__).parents[1] / "data"
# The relative error that each leaves in normal values.
ERRORS = {"int8": 0.01, "uint8": 0.01, "e4m3": 0.03, "e5m2": 0.06, "hif8": 0.25, "mxfp8": 0.04}
ERRORS |= {"int4": 0.1, "uint4": 0.1, "e2m1": 0.12, "mxfp4": 0.13, "nvfp4": 0.11}


@pytest.mark.parametrize("name", ERRORS)
@pytest.mark.parametrize("shape", [(70, 18), (2, 64, 17)])
@pytest.mark.parametrize("order", "CF")
def test_quantize_gives_parts_that_make_the_same_operand(normal, name, shape, order):
    w = normal(*shape).copy(order)
    q = tm.quantize(w, name)
    assert q.shape == shape
    assert 0 < np.linalg.norm(q.dequantize() - w) / np.linalg.norm(w) < ERRORS[name]
    names = ["dtype", "scale", "zero_point", "block", "global_scale"]
    rebuilt = tm.Quantized(q.data, **{name: getattr(q, name) for name in names})
    assert np.array_equal(rebuilt.dequantize(), q.dequantize())


def test_groups_and_blocks(normal):
    w = normal(100, 60)
    assert tm.quantize(w, "int4", group_size=64).scale.shape == (2, 60)
    assert tm.quantize(w, "int4", axis=-1).scale.shape == (100, 2)
    assert tm.quantize(w, np.int8, block=(64, 16), scale_dtype="f16").scale.dtype == np.float16
    assert tm.quantize(w, "mxfp4").scale.dtype == ml_dtypes.float8_e8m0fnu


@pytest.mark.parametrize("order", "CF")
def test_bytes_hold_two_codes_low_nibble_first(order):
    data = np.array([[0x21, 0xF3], [0x54, 0x86]], np.uint8, order=order)
    assert tm.Quantized(data, dtype="uint4").dequantize().tolist() == [[1, 2, 3, 15], [4, 5, 6, 8]]
    assert tm.Quantized(data, dtype="i4").T.dequantize()[3].tolist() == [-1, -8]
    zero_points = tm.Quantized(data[:1], dtype="u4")
    shifted = tm.Quantized(data, dtype="u4", zero_point=zero_points)
    assert shifted.dequantize().tolist() == [[0, 0, 0, 0], [3, 3, 3, -7]]


def test_a_transpose_copies_nothing(normal):
    q = tm.quantize(normal(64, 6), "uint8", group_size=16)
    assert (q.T.shape, q.T.block, q.T.scale.shape, q.T.T.block) == (
        (6, 64),
        (1, 16),
        (6, 4),
        (16, 1),
    )
    for name in ("data", "scale", "zero_point"):
        assert np.shares_memory(getattr(q.T, name), getattr(q, name))
    packed = tm.pack(q)
    assert (packed.T.shape, packed.T.dtype, packed.to("cpu")) == ((6, 64), "u8", packed)


def test_a_global_scale_multiplies_the_sum():
    q = tm.Quantized(np.ones((3, 1), np.int8), scale=0.5, global_scale=np.float32(4))
    assert tm.matmul(np.ones(3, np.float32), q) == 6
    assert (q.dequantize() == 2).all()


def test_files(normal, tmp_path):
    packed = tm.pack(tm.quantize(normal(2, 70, 18), "uint4")).T
    path = tmp_path / "w\udcff.packed"
    packed.save(path)
    assert path.read_bytes() == packed.to_bytes().tobytes()
    reopened = [tm.load(str(path)).T.T, tm.Packed.from_bytes(path.read_bytes()).T.T]
    assert path.stat().st_ino in [
        int(line.split()[4]) for line in Path("/proc/self/maps").read_bytes().splitlines()
    ]
    gc.collect()
    for each in reopened:
        assert np.array_equal(each.dequantize(), packed.dequantize())
    del reopened, each

    path.write_bytes(path.read_bytes()[:-1] + b"!")
    assert tm.load(path, verify=False).shape == packed.shape
    with pytest.raises(ValueError, match="damaged"):
        tm.load(path)
    with pytest.raises(FileNotFoundError):
        tm.load(tmp_path / "absent")
    with pytest.raises(ValueError, match="No such file"):
        packed.save(tmp_path / "absent" / "w")


@pytest.mark.parametrize("name", ERRORS)
@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_pickles_and_copies(normal, name, protocol):
    q = tm.quantize(normal(70, 17), name)
    for operand in (q, q.T, tm.pack(q), tm.pack(q).T):
        for restored in (pickle.loads(pickle.dumps(operand, protocol)), copy.deepcopy(operand)):
            assert (type(restored), restored.dtype) == (type(operand), operand.dtype)
            assert np.array_equal(restored.dequantize(), operand.dequantize())


def test_pickles_of_version_1_open():
    quantized, packed = pickle.loads((DATA / "v1-operands.pickle").read_bytes())
    expected = [[0, 2], [1, 4], [6, 20], [8, 22]]
    assert (quantized.dequantize() == expected).all()
    assert (packed.dequantize() == expected).all()


def test_a_later_pickle_is_refused():
    with pytest.raises(ValueError, match="upgrade"):
        tm.Packed.__new__(tm.Packed).__setstate__({"version": 2})
