"""Netlib's four level-3 testers, from Debian's libblas-test, with our GEMM preloaded."""

import re
import sysconfig
from pathlib import Path

import pytest

FOLDER = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH") / "blas"
# The testers' own sizes stop at 9; these reach whole tiles and their edges. 65 is their limit.
SIZES = "0 1 2 3 5 9 17 40 65"


@pytest.mark.parametrize(
    ("tester", "settings", "routine", "symbol"),
    [
        ("xblat3s", "sblat3.in", "SGEMM", "sgemm_"),
        ("xblat3d", "dblat3.in", "DGEMM", "dgemm_"),
        ("xscblat3", "sin3", "cblas_sgemm", "cblas_sgemm"),
        ("xdcblat3", "din3", "cblas_dgemm", "cblas_dgemm"),
    ],
)
def test_tester_passes(run, library, tmp_path, tester, settings, routine, symbol):
    text = (FOLDER / settings).read_text()
    text = re.sub(r".*NUMBER OF VALUES OF N\n.*", f"{len(SIZES.split())}\n{SIZES}", text)
    result = run(
        FOLDER / tester,
        stdin=text,
        LD_PRELOAD=library,
        LD_LIBRARY_PATH=str(FOLDER),
        TILEMUL_VERBOSE="1",
    )
    report = result.stdout + "".join(path.read_text() for path in tmp_path.glob("*.out"))

    # A tester exits with 0 whatever it found.
    assert "*****" not in report, report
    passed = re.findall(r"(\w+) +PASSED THE (.*)", report)
    ours = [what for name, what in passed if name == routine]
    assert ours[0].startswith("TESTS OF ERROR-EXITS")
    assert len(ours) == (3 if routine.startswith("cblas") else 2)
    # The other five routines resolved to the tester's own BLAS.
    assert len(passed) == 6 * len(ours)
    calls = sum(int(re.search(r"(\d+) CALLS", what)[1]) for what in ours[1:])
    assert result.stderr.count(f"tilemul: {symbol},") == calls
