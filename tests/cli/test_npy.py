"""Every legal kind of .npy file opens, and every other is refused by name."""

import os
import resource
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

RUN = ("run", "a.npy", "b.npy", "-o", "c.npy")


def write_by_hand(path, header, data):
    text = header.encode() + b"\n"
    Path(path).write_bytes(b"\x93NUMPY\x02\x00" + len(text).to_bytes(4, "little") + text + data)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f8", "<f4", "<f2", ">f8", ">f4", ">f2"])
def test_versions_orders_and_types(tilemul, integers, version, order, dtype):
    a, b = integers(2, 3, 5, dtype=dtype), integers(5, 4, dtype=dtype)
    for name, array in [("a.npy", a), ("b.npy", b)]:
        with Path(name).open("wb") as file:
            np.lib.format.write_array(file, np.asarray(array, order=order), version)
    assert_array_equal(tilemul.product("a.npy", "b.npy"), a @ b, strict=True)


@pytest.mark.parametrize(
    "header",
    [
        "{'shape':(3,5),'fortran_order':False,'descr':'<f4'}",
        '{ "descr" : "=f4" , "fortran_order" : False , "shape" : ( 3 , 5 , ) , }',
        "{u'descr': u'<f4', u'fortran_order': False, u'shape': (3L, 5L), }",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (3, 5), }" + " " * 70_001,
    ],
    ids=["reordered", "spaced", "python2", "long and misaligned"],
)
def test_headers_from_other_writers(tilemul, operands, header):
    a, b = operands
    write_by_hand("a.npy", header, a.tobytes())
    assert_array_equal(tilemul.product("a.npy", "b.npy"), a @ b)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 4, 5), (5,)),
        ((0, 5), (5, 3)),
        ((4, 0), (0, 3)),
        ((2, 1, 3, 1, 1, 2, 1, 1, 1, 1, 4, 5), (2, 1, 1, 3, 1, 1, 1, 1, 2, 5, 3)),
    ],
)
def test_shapes_follow_numpy(tilemul, integers, a_shape, b_shape):
    a, b = integers(*a_shape), integers(*b_shape)
    np.save("a.npy", a)
    np.save("b.npy", b)
    assert_array_equal(tilemul.product("a.npy", "b.npy"), a @ b, strict=True)


@pytest.mark.parametrize("stored", [ml_dtypes.bfloat16, np.uint16, "V2"])
def test_bf16_needs_a_stated_type(tilemul, operands, stored):
    a, b = operands
    np.save("a.npy", a.astype(ml_dtypes.bfloat16).view(stored))
    assert "add :bf16" in tilemul.refuses(*RUN)
    assert_array_equal(tilemul.product("a.npy:bf16", "b.npy"), a @ b)
    assert_array_equal(tilemul.product("a.npy,dtype=BFloat16", "b.npy"), a @ b)


def test_bf16_output_loads_in_numpy(tilemul, operands):
    a, b = operands
    c = tilemul.product("a.npy", "b.npy", "--out-type", "bf16").view(ml_dtypes.bfloat16)
    assert_array_equal(c.astype(np.float32), a @ b)


@pytest.mark.parametrize("dtype", [np.int64, np.complex64, bool, object, "U3", [("x", "f4")]])
def test_other_types_are_refused(tilemul, operands, dtype):
    np.save("a.npy", np.zeros((3, 5), dtype))
    assert "a.npy: it holds" in tilemul.refuses(*RUN)


def test_a_stated_type_never_converts(tilemul, operands):
    assert "holds f32, not f16" in tilemul.refuses("run", "a.npy:f16", "b.npy", "-o", "c.npy")


def test_a_file_cut_anywhere_is_refused(tilemul, operands):
    whole = Path("a.npy").read_bytes()
    for length in [*range(1, 14), 60, 127, 128, len(whole) - 1]:
        Path("a.npy").write_bytes(whole[:length])
        assert "a.npy: it is cut off" in tilemul.refuses(*RUN)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ("(3, -5)", "negative"),
        ("(4611686018427387904, 4)", "too large"),
        ("(99999999999999999999, 4)", "damaged"),
        ("(3 5)", "damaged"),
        ("(" + "1," * 13 + ")", "12 dimensions"),
    ],
)
def test_damaged_shapes(tilemul, operands, shape, cause):
    write_by_hand(
        "a.npy", f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}", b"0" * 60
    )
    assert cause in tilemul.refuses(*RUN)


@pytest.mark.skipif(bool(os.environ.get("TILEMUL_SANITIZE")), reason="needs unlimited memory")
def test_a_large_file_is_mapped_not_copied(tilemul):
    # The limit counts the heap and anonymous memory, but not a read-only mapping.
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))

    a = np.lib.format.open_memmap("a.npy", "w+", np.float32, (16384, 4096))
    a[-1] = 1
    a.flush()
    np.save("b.npy", np.ones(4096, np.float32))
    tilemul(*RUN, "--threads", "2", preexec_fn=limit_memory)
    assert np.load("c.npy")[-2:].tolist() == [0, 4096]
