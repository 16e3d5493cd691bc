"""Every code and every rounding boundary, against ml_dtypes and en_dtypes; and NZ and ZN."""

from pathlib import Path

import en_dtypes
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file, save_file

ORACLES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "hif8": en_dtypes.hifloat8,
    "e8m0": ml_dtypes.float8_e8m0fnu,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "i8": np.int8,
    "u8": np.uint8,
}
FOUR_BITS = ("e2m1", "i4", "u4")

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def every_code(name):
    size = np.dtype(ORACLES[name]).itemsize
    return np.arange(16 if name in FOUR_BITS else 256**size, dtype=f"u{size}").view(ORACLES[name])


def boundaries(name):
    """Each value, each midpoint, the one past the largest value, and their neighbours in f32."""
    values = every_code(name).astype(np.float32).astype(np.float64)
    values = np.unique(values[np.isfinite(values)])
    beyond = values[-1] + (values[-1] - values[-2]) * np.array([1, 2, 4])
    grid = np.concatenate([-beyond[::-1] if values[0] < 0 else [], values, beyond])
    exact = np.concatenate([grid, (grid[1:] + grid[:-1]) / 2]).astype(np.float32)
    near = [np.nextafter(exact, np.float32(way)) for way in (-np.inf, np.inf)]
    return np.concatenate([exact, *near, np.float32([np.inf, -np.inf, np.nan, 0])])


def read_back(name, count):
    stored = np.load("c.npy").view(np.uint8).ravel()
    if name in FOUR_BITS:
        stored = np.stack([stored & 15, stored >> 4], -1).ravel()[:count]
    return stored.view(ORACLES[name]).astype(np.float32)


@pytest.mark.parametrize("name", ORACLES)
def test_every_code_decodes(tilemul, name):
    codes = every_code(name)[None]
    np.save("codes.npy", codes.view(f"V{codes.itemsize}"))
    tilemul("convert", f"codes.npy:{name}", "-o", "c.npy:f32")
    assert_array_equal(np.load("c.npy"), codes.astype(np.float32))
    if name != "e8m0":
        np.save("one.npy", np.ones((1, 1), np.float32))
        assert_array_equal(tilemul.product("one.npy", f"codes.npy:{name}"), codes.astype("f4"))


@pytest.mark.parametrize("name", ["f16", "bf16", "e4m3", "e5m2", "hif8", "e2m1", "e8m0"])
def test_every_boundary_rounds_as_the_oracle_does(tilemul, name):
    values = boundaries(name)
    if name == "e8m0":
        # ml_dtypes takes every subnormal above 2^-127 to 2^-126, nearest or not.
        values = values[~((values > 2.0**-127) & (values < 1.5 * 2.0**-127))]
    np.save("x.npy", values[None])
    wanted = values.astype(ORACLES[name]).astype(np.float32)
    tilemul("convert", "x.npy", "-o", f"c.npy:{name}", "--no-saturate")
    assert_array_equal(read_back(name, len(values)), wanted)
    if name not in ("e2m1", "e8m0"):
        np.save("one.npy", np.ones((1, 1), np.float32))
        tilemul("run", "one.npy", "x.npy", "-o", f"c.npy:{name}", "--no-saturate")
        assert_array_equal(read_back(name, len(values)), wanted)


@pytest.mark.parametrize(("name", "largest"), [("e4m3", 448), ("e5m2", 57344), ("hif8", 32768)])
def test_saturating_stops_at_the_largest_value(tilemul, name, largest):
    values = boundaries(name)
    np.save("x.npy", values[None])
    np.save("one.npy", np.ones((1, 1), np.float32))
    rounded = values.astype(ORACLES[name]).astype(np.float32)
    wanted = np.where(np.abs(values) > largest, np.copysign(largest, values), rounded)
    for command in (["convert", "x.npy"], ["run", "one.npy", "x.npy"]):
        tilemul(*command, "-o", f"c.npy:{name}")
        assert_array_equal(read_back(name, len(values)), wanted)


@pytest.mark.parametrize("name", ["i4", "u4", "i8", "u8"])
def test_integers_round_to_even_and_saturate(tilemul, name):
    values = boundaries(name)
    limits = ml_dtypes.iinfo(ORACLES[name])
    np.save("x.npy", values[None])
    tilemul("convert", "x.npy", "-o", f"c.npy:{name}")
    wanted = np.clip(np.rint(np.nan_to_num(values)), limits.min, limits.max)
    assert_array_equal(read_back(name, len(values)), wanted)


def test_a_type_that_npy_forgets_is_never_guessed(tilemul, integers):
    a = integers(3, 5, dtype=ml_dtypes.float8_e4m3fn)
    b = integers(5, 4, dtype=ml_dtypes.float8_e5m2)
    np.save("a.npy", a)
    np.save("b.npy", b)
    assert ":e4m3" in tilemul.refuses("run", "a.npy", "b.npy:e5m2", "-o", "c.npy")
    assert ":e5m2" in tilemul.refuses("run", "a.npy:e4m3", "b.npy", "-o", "c.npy")
    c = tilemul.product("a.npy:float8_e4m3fn", "b.npy,dtype=E5M2")
    assert c.dtype == np.float32
    assert_array_equal(c, a.astype(np.float32) @ b.astype(np.float32))


def test_safetensors_holds_narrow_types(tilemul, integers):
    a, b = integers(3, 8, dtype=np.int8), integers(8, 4, dtype=np.int8)
    save_file(
        {"a": a, "b": b[:, ::2].view(np.uint8) & 15 | b[:, 1::2].view(np.uint8) << 4},
        "m.safetensors",
    )
    tilemul("run", "m.safetensors:a", "m.safetensors:b:i4", "-o", "m.safetensors:c")
    assert_array_equal(load_file("m.safetensors")["c"], a.astype(np.int32) @ b)
    tilemul("convert", "m.safetensors:a", "-o", "f.safetensors:a,dtype=e4m3")
    assert b'"F8_E4M3"' in Path("f.safetensors").read_bytes()
    assert_array_equal(
        tilemul.product("f.safetensors", "m.safetensors:b,dtype=i4"), a.astype("f4") @ b
    )


def in_blocks(matrix, layout, width):
    """Straight from the definition of the offsets."""
    if layout == "zn":
        return in_blocks(matrix.T, "nz", width)
    rows, columns = -(-len(matrix) // 16) * 16, -(-matrix.shape[1] // width) * width
    r, c = np.indices(matrix.shape)
    flat = np.zeros(rows * columns, matrix.dtype)
    flat[(c // width * rows + r) * width + c % width] = matrix
    return flat


@pytest.mark.parametrize("layout", ["nz", "zn"])
@pytest.mark.parametrize(("name", "size"), [("f32", 4), ("f16", 2), ("e5m2", 1), ("u4", 0.5)])
def test_layouts_convert_both_ways_and_keep_every_bit(tilemul, layout, name, size):
    random = np.random.default_rng(1)
    bits = random.integers(0, int(256**size), (2, 37, 70), dtype=f"u{max(size, 1)}")
    blocked = np.concatenate([in_blocks(matrix, layout, int(32 / size)) for matrix in bits])
    if name == "u4":
        bits, blocked = (codes[..., ::2] | codes[..., 1::2] << 4 for codes in (bits, blocked))
    bits.tofile("x.bin")
    tilemul("convert", f"x.bin:{name}:2x37x70", "-o", f"y.bin:{layout}")
    assert Path("y.bin").read_bytes() == blocked.tobytes()
    tilemul("convert", f"y.bin:{name}:2x37x70:{layout}", "z.bin")
    assert Path("z.bin").read_bytes() == bits.tobytes()


@pytest.mark.parametrize("layouts", ["nz nz nz", "zn zn zn", "nz zn nz", "zn nz zn"])
def test_products_read_and_write_blocks(tilemul, integers, layouts):
    a, b = integers(21, 300, dtype=np.int8), integers(300, 41, dtype=np.float16)
    first, second, third = layouts.split()
    in_blocks(a, first, 32).tofile("a.bin")
    in_blocks(b, second, 16).tofile("b.bin")
    tilemul(
        "run",
        f"a.bin:i8:21x300:{first}",
        f"b.bin:f16:300x41:{second}",
        "-o",
        f"c.bin:f32:21x41:{third}",
    )
    assert_array_equal(np.fromfile("c.bin", np.float32), in_blocks(a.astype("f4") @ b, third, 8))
