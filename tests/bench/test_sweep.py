"""The second race of a sweep's worst cases. Its contenders here only recite their times."""

import sys
from pathlib import Path

from test_compare import CONTENDER

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))

from race import method, report
from race.cases import Case
from race.contender import Entry


def reciting(folder, times):
    folder.mkdir()
    program = folder / "contender"
    program.write_text(CONTENDER.format(python=sys.executable, times=times))
    program.chmod(0o755)
    return Entry(folder.name, (program,))


def test_the_first_ratio_stays_beside_the_median_of_fresh_ones(tmp_path):
    ours = reciting(tmp_path / "ours", {"1": [2, 1, 0.5, 1.25], "2": [1.25, 2, 2, 1]})
    cases = [Case("f32", "f32", m, 7, 7, "nnt", "plain") for m in (1, 2)]
    rivals = [reciting(tmp_path / "peer", {})]
    race = method.Race("", 1, cases, ours, rivals, {}, is_sweep=True, rivals_are_peers=False)
    outcomes = list(method.run(race, 1, {}))
    method.race_again(race, outcomes, 1)
    rows = report.case_table(race, outcomes).splitlines()[2:]
    assert [row.split(" | ")[-2:] for row in rows] == [["0.50", "1.00 |"], ["0.80", "0.50 |"]]
