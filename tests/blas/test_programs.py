"""The examples: programs that know nothing of tilemul, reached by linking and by preloading."""

import os
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def build(run):
    def build(source, *libraries):
        result = run(os.environ.get("CC", "cc"), "-O2", EXAMPLES / source, *libraries)
        assert result.returncode == 0, result.stderr
        return "./a.out"

    return build


def test_linking_ahead_of_another_blas_takes_the_call(run, build, library):
    program = build("blas_call.c", library, "-lblas", f"-Wl,-rpath,{Path(library).parent}")
    result = run(program, TILEMUL_VERBOSE="1")
    assert result.stdout == "4 5\n10 11\n"
    assert "tilemul: cblas_sgemm" in result.stderr
    assert run(program).stderr == ""


@pytest.mark.parametrize("name", ["TILEMUL_MAX_ISA", "TILEMUL_NUM_THREADS", "TILEMUL_DETERMINISM"])
def test_a_bad_setting_is_only_a_warning(run, build, library, name):
    result = run(build("blas_call.c", "-lblas"), LD_PRELOAD=library, **{name: "0"})
    assert f"tilemul: ignoring {name}" in result.stderr
    assert result.stdout == "4 5\n10 11\n"


def test_scalapack_runs_on_four_local_ranks(run, build, library):
    program = build("scalapack_gemm.c", "-lscalapack-openmpi")
    local = ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
    preloaded = ["-x", f"LD_PRELOAD={library}", "-x", "TILEMUL_VERBOSE=1"]
    ranks = ["--allow-run-as-root", "--oversubscribe", "--tag-output", "-n", "4"]
    result = run("mpirun", *ranks, *local, *preloaded, program)
    assert result.returncode == 0, result.stderr
    for rank in range(4):
        assert f"rank {rank} of 4: 0 of " in result.stdout
        assert f",{rank}]<stderr>:tilemul: dgemm_" in result.stderr
