"""Runs the races, and writes results.md with its charts."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

from race import cases, chart, limits, method, report, sweep
from race.contender import Entry, environment
from race.method import Race

BENCH = Path(__file__).resolve().parent.parent
RACES = ["all-cores", "one-thread", "blas", "plan", "numkong", "schedules", "self"]
SETS_WITHOUT_VNNI = {"avx2", "avx512"}
SWEEPS = ["sweep", "models"]
PROGRAMS = ["plans", "formats", "cliffs", "libxsmm_brgemm", "tile_kernel", "scaling_model"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m race", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build folder")
    parser.add_argument("--peers", type=Path, required=True, help="where race.peers installed")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    parser.add_argument("--cases", type=Path, default=BENCH / "cases.csv")
    parser.add_argument("--match", default="", help="only cases whose group or name matches")
    parser.add_argument("--races", nargs="+", choices=RACES + SWEEPS, default=RACES)
    parser.add_argument(
        "--programs", nargs="*", choices=PROGRAMS, help="by default all, unless --races is given"
    )
    parser.add_argument("--seed", type=int, default=1, help="of the sweep's random shapes")
    parser.add_argument("--count", type=int, default=300, help="how many of those")
    parser.add_argument("--benchdnn", type=Path, nargs="+", default=[], help="the models' shapes")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--isa", choices=limits.SETTINGS, help="hold every contender to this set")
    return parser.parse_args()


def plan_races(arguments: argparse.Namespace) -> dict[str, Race]:
    build, peers_folder = arguments.build, arguments.peers

    def matching(listed: list[cases.Case]) -> list[cases.Case]:
        return [case for case in listed if re.search(arguments.match, f"{case.group} {case.name}")]

    def entry(name: str, program: str, *variant: str) -> Entry:
        return Entry(name, (build / "bench" / f"contender_{program}", *variant))

    def script(name: str, peer: str, file: str) -> Entry:
        return Entry(name, (peers_folder / peer / "bin/python", "-B", BENCH / "contenders" / file))

    ours = entry("tilemul", "tilemul")
    repeatable = entry("repeatable", "tilemul", "repeatable")
    peers = [
        entry("OpenBLAS", "openblas"),
        entry("BLIS", "blis"),
        entry("MKL", "mkl"),
        entry("MKL packed", "mkl", "packed"),
        entry("oneDNN", "onednn"),
        entry("oneDNN gemm", "onednn", "gemm"),
        entry("ggml", "ggml"),
        entry("ggml repack", "ggml", "repack"),
        script("PyTorch", "pytorch", "pytorch.py"),
        script("ONNX Runtime", "onnxruntime", "onnx_runtime.py"),
        script("OpenVINO", "openvino", "open_vino.py"),
        script("FBGEMM", "pytorch", "fb_gemm.py"),
    ]
    batched = [entry("OpenBLAS batch", "openblas", "batch"), entry("MKL batch", "mkl", "batch")]
    forced = [entry(name, "tilemul", name) for name in ("data_parallel", "split_k", "stream_k")]
    cores = len(os.sched_getaffinity(0))
    chosen = matching(cases.load(arguments.cases))
    small = [case for case in chosen if case.group == "small"]
    lacks_vnni = fact_of_machine(build, "isa").split()[0] in SETS_WITHOUT_VNNI
    targets = cases.TARGETS_WITHOUT_VNNI if lacks_vnni else cases.TARGETS

    def against_peers(title: str, threads: int) -> Race:
        return Race(title, threads, chosen, ours, peers, targets, [repeatable], repeatable)

    def sweep_of(title: str, listed: list[cases.Case], rivals: list[Entry]) -> Race:
        return Race(
            f"{title}, {cores} threads",
            cores,
            matching(listed),
            ours,
            rivals,
            sweep.TARGETS_WITHOUT_VNNI if lacks_vnni else sweep.TARGETS,
            in_free_order=repeatable,
            is_sweep=True,
        )

    return {
        "sweep": sweep_of(
            f"Random shapes from seed {arguments.seed}",
            sweep.random_cases(arguments.count, arguments.seed),
            peers,
        ),
        "models": sweep_of(
            "Models' shapes", sweep.model_cases(arguments.benchdnn), peers + batched
        ),
        "all-cores": against_peers(f"{cores} threads", cores),
        "one-thread": against_peers("One thread", 1),
        "blas": Race(
            "Through cblas_sgemm, one thread",
            1,
            small,
            entry("tilemul's BLAS", "tilemul_blas"),
            peers,
            cases.TARGETS,
        ),
        "plan": Race(
            "A reused Plan against generated kernels, one thread",
            1,
            small,
            entry("Plan", "tilemul", "plan"),
            [entry("libxsmm", "libxsmm"), entry("MKL JIT", "mkl_jit")],
            cases.PLAN_TARGETS,
        ),
        "numkong": Race(
            "Against NumKong, one thread",
            1,
            [case for case in chosen if case.type in ("bf16", "fp8")],
            ours,
            [script("NumKong", "numkong", "num_kong.py")],
            {},
        ),
        "schedules": Race(
            "The automatic schedule against the best forced one",
            cores,
            chosen,
            ours,
            forced,
            cases.SCHEDULE_TARGETS,
        ),
        "self": Race(
            "The noise: tilemul against itself",
            cores,
            chosen,
            ours,
            [entry("again", "tilemul")],
            {},
        ),
    }


def output_of(*command: Path | str, threads: int) -> str:
    return subprocess.run(
        command, check=True, capture_output=True, text=True, env=environment(threads)
    ).stdout


def fact_of_machine(build: Path, label: str) -> str:
    """One line of `tilemul info`."""
    lines = output_of(build / "tilemul", "info", threads=1).splitlines()
    return next(line.partition(":")[2].strip() for line in lines if line.startswith(f"{label}:"))


def describe_machine(build: Path) -> tuple[str, str]:
    """Returns the CPU's name, and a table of its ceilings."""
    rows = []
    for threads in dict.fromkeys([len(os.sched_getaffinity(0)), 1]):
        gflops, bandwidth = output_of(build / "bench/ceilings", threads=threads).split()
        rows.append([str(threads), f"{float(gflops):.0f}", f"{float(bandwidth):.1f}"])
    name = fact_of_machine(build, "cpu")
    return name, report.table(["Threads", "f32 FMA ceiling, GFLOP/s", "Reads, GB/s"], rows)


def main() -> None:
    arguments = parse_arguments()
    limits.hold_to(arguments.isa)
    races = plan_races(arguments)
    for race in races.values() if arguments.isa else ():
        race.title += f", held to {arguments.isa}"
        race.rivals = [rival for rival in race.rivals if rival.name not in limits.UNLIMITED_PEERS]
    if not any(races[key].cases for key in arguments.races):
        sys.exit("those races have no case; check --match, --cases and --benchdnn")
    arguments.out.mkdir(parents=True, exist_ok=True)
    cpu, ceilings = describe_machine(arguments.build)

    versions: dict[str, str] = {}
    sections = []
    for key in arguments.races:
        race = races[key]
        print(f"\n{race.title}: case, ratio to the best rival, GFLOP/s", flush=True)
        outcomes = []
        for outcome in method.run(race, arguments.rounds, versions):
            print(report.progress(outcome), flush=True)
            outcomes.append(outcome)
        print(report.group_table(race, outcomes))
        if race.is_sweep:
            method.race_again(race, report.worst_first(outcomes)[:10], arguments.rounds)
        sections.append(report.section(race, outcomes))
        if key == "all-cores":
            chart.draw(race, outcomes, f"{cpu}, {race.title}", arguments.out / "chart.svg")
        if race.is_sweep:
            chart.draw_sweep(outcomes, f"{cpu}: {race.title}", arguments.out / f"{key}-chart.svg")
            sections.append(f"![Each case's ratio against the size of its job]({key}-chart.svg)")
            (arguments.out / f"{key}-cases.md").write_text(report.ranked_table(race, outcomes))

    peers = [rival.name for key in ("all-cores", "plan", "numkong") for rival in races[key].rivals]
    libraries = report.table(
        ["Peer", "Version"], ([p, versions[p]] for p in peers if p in versions)
    )
    cores = len(os.sched_getaffinity(0))
    usual = PROGRAMS if arguments.races == RACES else []
    for program in usual if arguments.programs is None else arguments.programs:
        if (path := arguments.build / "bench" / program).exists():
            sections.append(output_of(path, threads=cores).rstrip())
    introduction = (
        f"Written by `make bench` on: {cpu}. Speeds are GFLOP/s, each with its output's worst\n"
        "sampled error, relative to the sum of the products' magnitudes, in brackets."
    )
    title = "# Sweep results" if set(arguments.races) <= set(SWEEPS) else "# Benchmark results"
    page = [title, introduction, ceilings, libraries, *sections]
    (arguments.out / "results.md").write_text("\n\n".join(page) + "\n")
    print(f"\n{ceilings}\n\n{libraries}\n\nWrote the results to {arguments.out}")


if __name__ == "__main__":
    main()
