"""The vector kernels have no race and no stray access, as a GPU and as a CPU."""

import os

import pytest


@pytest.mark.parametrize("persona", ["gpu frugal", "lanes8"])
def test_small_products(require_clean, persona):
    assert "Oclgrind" in require_clean(persona, os.environ["CONFORMANCE"], "small")


def test_random_products_on_a_gpu(require_clean):
    require_clean("gpu", os.environ["CONFORMANCE"], "random_shallow", TILEMUL_TEST_ROUNDS="2")


def test_tile_kernels_on_a_gpu(require_clean):
    require_clean("gpu", os.environ["SUBSET_TEST"], "opencl", "maps", "products")


def test_a_race_would_be_seen(interpret):
    output = interpret("gpu twins", os.environ["CONFORMANCE"], "small_products_share")
    assert "data race" in output
    assert "Kernel:" in output
