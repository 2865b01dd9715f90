#!/usr/bin/env python3
"""Times GROMACS and cellfmm-md in turns on the same cores.

Both take 2 fs NVT steps with bonds to hydrogen constrained, Lennard-Jones to 1.0 nm (for a CHAMBER
file, a force switch from 1.0 to 1.2 nm) and their default accuracy. The second half of each run is
timed. On several cores both run as ranks and as threads, and the better counts. Force errors are
RMS, in kJ/mol/nm: cellfmm's against an Ewald sum on a sample of atoms, and GROMACS's against
converged PME on all.

  ./dev bench
  ./dev bench --data DIR dhfr water:1,1,4 --cores 2 --md-args="--depth 2"
  ./dev bench --data DIR water --barostat semi-isotropic
"""

import argparse
import json
import os
import platform
import re
import shlex
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from typing import Any

from programs import Cellfmm, Gromacs, Layout, Program, Run, barostat_mdp
from report import Comparison, plot, table
from systems import BenchError, Catalogue, System

BUILD = Path(os.environ.get("CELLFMM_BUILD_DIR", Path(__file__).resolve().parents[1] / "build"))


def first_match(pattern: str, path: Path, fallback: str) -> str:
    match = re.search(pattern, path.read_text()) if path.is_file() else None
    return match[1] if match else fallback


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def counts(text: str) -> list[int]:
    return [count(word) for word in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add(
        "systems",
        nargs="*",
        default=["water", "water:2,2,2", "water-lj"],
        metavar="NAME[:X,Y,Z]",
        help="systems, tiled X,Y,Z times (default: water water:2,2,2 water-lj);\n"
        "water and water-lj (Lennard-Jones on every atom) need no files",
    )
    add(
        "--data",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="a folder with NAME/system.prmtop and NAME/system.inpcrd,\n"
        "or NAME.top and NAME.gro; may be repeated",
    )
    add("--cores", type=counts, default="1,2", help="numbers of cores (default: %(default)s)")
    add("--rounds", type=count, default=3, help="runs to take the best of (default: %(default)s)")
    add("--seconds", type=float, default=8, help="time for one run, roughly (default: %(default)s)")
    add("--barostat", choices=["isotropic", "semi-isotropic"], help="run at constant pressure")
    add("--only", choices=[Gromacs.name, Cellfmm.name], help="run one program alone")
    add("--md-args", default="", metavar="TEXT", help="more options for cellfmm-md")
    add("--output", default=BUILD / "bench", metavar="PREFIX", help="writes PREFIX.json and .svg")
    add("--gmx", default=os.environ.get("GMX", "gmx"), help="default: $GMX, else gmx on PATH")
    add("--md", default=str(BUILD / "bin" / "cellfmm-md"), help="default: the build's cellfmm-md")
    launcher = first_match(r"MPIEXEC_EXECUTABLE:\w+=(.+)", BUILD / "CMakeCache.txt", "mpiexec")
    add("--mpiexec", default=launcher, help="default: the build's MPI launcher")
    return parser.parse_intermixed_args()


def physical_cpus(wanted: int) -> tuple[int, ...]:
    """One hardware thread from each of the first cores that this process may use."""
    by_core: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        by_core.setdefault(first_match("(.+)", siblings, str(cpu)), cpu)
    if len(by_core) < wanted:
        raise BenchError(f"--cores asks for {wanted}, but there are {len(by_core)}")
    return tuple(by_core.values())[:wanted]


def steps_within(seconds: float, pilot: Run) -> int:
    """The timed half of a run is a whole number of list intervals, and at least one."""
    unit = 2 * pilot.list_interval
    return unit * max(1, round(1000 * seconds / (pilot.ms_per_step * unit)))


def compare(
    programs: Sequence[Program], system: System, cpus: tuple[int, ...], rounds: int, seconds: float
) -> Comparison:
    layouts = dict.fromkeys([Layout(len(cpus), 1, cpus), Layout(1, len(cpus), cpus)])
    pilots = {
        (program, layout): pilot
        for layout in layouts
        for program in programs
        if (pilot := program.pilot(system, layout))
    }
    if len({pilot.atoms for pilot in pilots.values()}) > 1:
        raise BenchError(f"{system.prmtop} and {system.top} have different numbers of atoms")
    best: dict[tuple[Program, Layout], Run] = {}
    for _ in range(rounds):
        for (program, layout), pilot in pilots.items():
            run = program.time(system, layout, steps_within(seconds, pilot))
            if run.ms_per_step <= best.get((program, layout), run).ms_per_step:
                best[program, layout] = replace(run, force_error=pilot.force_error)
    runs: dict[str, list[Run]] = {program.name: [] for program in programs}
    for (program, _layout), run in sorted(best.items(), key=lambda item: item[1].ms_per_step):
        runs[program.name].append(run)
    return Comparison(system.label, len(cpus), runs)


def benchmark(options: argparse.Namespace, scratch: Path) -> None:
    cpus = physical_cpus(max(options.cores))
    caption = first_match(r"model name\s*: (.+)", Path("/proc/cpuinfo"), platform.machine())
    summary: dict[str, Any] = {"date": str(date.today()), "cpu": caption}
    summary |= {key: getattr(options, key) for key in ("rounds", "seconds", "md_args", "barostat")}
    md_args = shlex.split(options.md_args)
    mdp: dict[str, str] = {}
    if options.barostat:
        md_args += ["--ensemble", "npt", "--barostat", options.barostat]
        mdp = barostat_mdp(options.barostat)
        caption += f"; {options.barostat} NPT"

    def cellfmm() -> Cellfmm:
        return Cellfmm(options.md, options.mpiexec, md_args, scratch)

    programs: list[Program] = []
    if options.only != Cellfmm.name:
        programs.append(gromacs := Gromacs(options.gmx, scratch, cpus, mdp))
        summary["gromacs"] = gromacs.describe()
        caption += "; GROMACS {version}, {simd}".format(**summary["gromacs"])
    if options.only != Gromacs.name:
        programs.append(cellfmm())

    (scratch / "systems").mkdir()
    catalogue = Catalogue(
        options.data, scratch / "systems", lambda path: cellfmm().make_water(path, cpus)
    )
    systems = [catalogue.get(text) for text in options.systems]
    json_path, svg_path = Path(f"{options.output}.json"), Path(f"{options.output}.svg")
    json_path.parent.mkdir(parents=True, exist_ok=True)

    print(caption + "\n", flush=True)
    results: list[Comparison] = []
    for system in systems:
        for cores in options.cores:
            results.append(compare(programs, system, cpus[:cores], options.rounds, options.seconds))
            print(table(results[-1]), flush=True)
            # Written each time, so that a run that is cut short keeps what it measured.
            summary["results"] = [
                {"atoms": each.atoms, "ratio": each.ratio} | asdict(each) for each in results
            ]
            json_path.write_text(json.dumps(summary, indent=2) + "\n")
    try:
        plot(results, caption, svg_path)
    except ImportError:
        print(f"Wrote {json_path}. The plot needs matplotlib (Debian's python3-matplotlib).")
    else:
        print(f"Wrote {json_path} and {svg_path}.")


def main() -> None:
    options = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="cellfmm-bench-") as scratch:
            benchmark(options, Path(scratch))
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
