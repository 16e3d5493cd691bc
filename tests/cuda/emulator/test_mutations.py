"""The emulator notices the loss of any one barrier or wait in the kernels."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import pytest

KERNELS = Path(__file__).resolve().parents[3] / "src/cuda/kernels"
SITES = [
    f"{path.name}:{number}"
    for path in sorted(KERNELS.iterdir())
    for number, line in enumerate(path.read_text().splitlines(), 1)
    if re.search(r"ptx::(sync_\w+|wait_for_\w+|begin_products)\b", line)
    and "Only orders memory" not in line
]


HOPPER = {"TILEMUL_EMULATOR_SM": "90", "TILEMUL_CUDA_HOPPER": "always"}


def passes(skipped, patience=120):
    is_hopper = skipped.startswith("hopper")
    result = subprocess.run(
        [os.environ["CONFORMANCE"], "hopper_pipelines" if is_hopper else "pipelines"],
        env=os.environ | {"TILEMUL_EMULATOR_SKIP": skipped} | (HOPPER if is_hopper else {}),
        capture_output=True,
        timeout=patience,
        check=False,
    )
    return result.returncode == 0


def test_the_whole_kernels_pass():
    assert len(SITES) >= 20
    assert passes("nowhere:1")
    assert passes("hopper_nowhere:1")


@pytest.mark.parametrize("site", SITES)
def test_a_deleted_barrier_or_wait_is_caught(site):
    # A kernel that never ends has been caught too.
    with contextlib.suppress(subprocess.TimeoutExpired):
        assert not passes(site, patience=15)
