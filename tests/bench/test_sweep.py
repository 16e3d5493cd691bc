"""What a race counts and reports. Its contenders here only recite their times."""

import sys
from contextlib import closing
from pathlib import Path

from test_compare import CONTENDER

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))

from race import method, report
from race.cases import Case
from race.contender import Contender, Entry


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


def test_a_case_that_waits_on_the_fixed_order_is_reported_in_both_modes(tmp_path):
    ours = reciting(tmp_path / "ours", {"1": [2], "64": [0.5]})
    free = reciting(tmp_path / "repeatable", {"1": [0.8], "64": [4]})
    cases = [Case("skinny", "f32", m, n, 64, "nnt", "plain") for m, n in ((1, 1), (64, 64))]
    rivals = [reciting(tmp_path / "peer", {})]
    race = method.Race("", 1, cases, ours, rivals, {}, [free], free, rivals_are_peers=False)
    section = report.section(race, list(method.run(race, 1, {})))
    assert "| skinny | 1.58 | 1.25 |" in section
    assert "the worst is f32 1x1x64 nnt at 0.50" in section
    assert "| f32 1x1x64 nnt, repeatable |" in section


def test_a_rival_that_ends_while_idle_misses_only_one_case(tmp_path):
    case = Case("f32", "f32", 1, 7, 7, "nnt", "plain")
    with closing(Contender(reciting(tmp_path / "peer", {}), 1)) as rival:
        rival._process.kill()
        rival._process.wait()
        assert [method.prepare_rival(rival, case, None) for _ in range(2)] == [None, 0]
