"""The emulator notices the loss of any one barrier or wait in the kernels."""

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
    if re.search(r"ptx::(sync_block|sync_warp|wait_for_copies)\b", line)
]


def passes(skipped):
    result = subprocess.run(
        [os.environ["CONFORMANCE"], "pipelines"],
        env=os.environ | {"TILEMUL_EMULATOR_SKIP": skipped},
        capture_output=True,
        timeout=120,
        check=False,
    )
    return result.returncode == 0


def test_the_whole_kernels_pass():
    assert len(SITES) >= 10
    assert passes("nowhere:1")


@pytest.mark.parametrize("site", SITES)
def test_a_deleted_barrier_or_wait_is_caught(site):
    assert not passes(site)
