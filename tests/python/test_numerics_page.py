"""Three rules of docs/numerics.md and docs/quantization.md, each beside its likelier neighbour."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

import tilemul as tm


def page(name):
    return " ".join((Path(__file__).parents[2] / "docs" / name).read_text().split())


def test_an_f64_a_under_precision_int8_has_an_f32_epilogue():
    a, b = np.array([[127.0]]), np.ones((1, 1), np.int8)
    result = tm.matmul(a, b, bias=np.array([2.0**-30]), precision="int8")
    assert_array_equal(result, np.array([[127.0]]), strict=True)
    assert "an f64 A has an f32 accumulator and epilogue" in page("numerics.md")


def test_unsigned_scales_are_computed_in_f64(normal):
    low, high = -np.abs(normal(1, 500)), np.abs(normal(1, 500))
    scale = tm.quantize(np.concatenate([low, high]), "u8").scale
    assert_array_equal(scale, ((high.astype(np.float64) - low) / 255).astype(np.float32))
    assert (scale != (high - low) / np.float32(255)).any()
    assert "an unsigned format is computed in f64" in page("quantization.md")


def test_a_constant_scale_goes_into_the_pieces_of_a_cut_sum(normal):
    of_rows, of_groups = normal(200, 1), normal(2, 1)
    a = tm.Quantized(np.tile(np.int8([77, 0]), (200, 1)), scale=of_rows)
    b = tm.Quantized(np.ones((2, 1), np.int8), scale=of_groups)
    result = tm.matmul(a, b)
    assert_array_equal(result, np.float32(77) * (of_rows * of_groups[0]))
    assert (result != np.float32(77) * of_groups[0] * of_rows).any()
    assert "both scales, even if one is constant along K" in page("numerics.md")
