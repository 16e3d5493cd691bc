"""Which cases the comparison of two builds lists. Its contenders here only recite their times."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[2] / "bench"
# The time of a case is 1, unless `times` lists one for each start of the process.
CONTENDER = """#!{python}
import pathlib, sys
starts = pathlib.Path(__file__).with_name("starts")
with starts.open("a") as file:
    file.write("x")
print("version", flush=True)
for line in sys.stdin:
    words = line.split()
    if words[0] == "case":
        times = {times}.get(words[2], [1] * 9)
        print("ready 0" if times and words[5] == "nnt" else "skip", flush=True)
    else:
        print(times[starts.stat().st_size - 1], flush=True)
"""


@pytest.fixture
def compare(tmp_path):
    def run(ours, base, *flags):
        for name, times in (("this", ours), ("base", base)):
            program = tmp_path / name / "bench/contender_tilemul"
            program.parent.mkdir(parents=True)
            program.write_text(CONTENDER.format(python=sys.executable, times=times))
            program.chmod(0o755)
        rows = [f"large,f32,{m},7,7,nnt,plain" for m in range(1, 6)]
        (tmp_path / "cases.csv").write_text("\n".join(["group,type,m,n,k,layout,b", *rows]))
        arguments = "--build this --base base --out . --cases cases.csv --count 0 --threads 1"
        return subprocess.run(
            [sys.executable, "-m", "race.compare", *arguments.split(), *flags],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(BENCH)},
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def test_only_a_change_that_every_trial_shows_is_listed(compare, tmp_path):
    ours = {"1": [1.25] * 4, "2": [0.5] * 4, "3": [1.3, 1.3, 1.0, 1.3], "4": [1.03] * 4}
    assert compare(ours, {"5": []}).returncode == 0
    page = (tmp_path / "compare.md").read_text()
    assert [line for line in page.splitlines() if line.startswith("| f32")] == [
        "| f32 1x7x7 nnt | large | 0.80 | 0.80 | 0.80 |",
        "| f32 2x7x7 nnt | large | 2.00 | 2.00 | 2.00 |",
    ]
    assert "Of 4 cases, 1 are slower and 1 are faster" in page
    assert "The base did not run, or was wrong on: f32 5x7x7 nnt." in page


def test_a_filter_that_leaves_nothing(compare):
    result = compare({}, {}, "--match", "nothing")
    assert result.returncode == 1
    assert "no case to race" in result.stderr
