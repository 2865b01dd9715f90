"""Runs GROMACS and cellfmm-md on chosen cores, and reads what they report."""

import json
import math
import os
import re
import shutil
import struct
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from pathlib import Path
from typing import Any, Protocol

from systems import UNTILED, BenchError, System

TIME_STEP = 0.002  # ps

# Odd, so that a force error is not taken just after the lists were rebuilt.
PILOT_STEPS = 19

# GROMACS's defaults (PME, 1.0 nm, a grid of 0.12 nm) for an NVT run.
MDP = {
    "integrator": "md",
    "dt": str(TIME_STEP),
    "nsteps": "1000",
    "coulombtype": "PME",
    "constraints": "h-bonds",
    "tcoupl": "v-rescale",
    "tc-grps": "system",
    "tau-t": "1",
    "ref-t": "300",
    "nstcalcenergy": "100",
    "nstenergy": "100",
    "nstlog": "0",
    "gen-vel": "yes",
    "gen-temp": "300",
    "gen-seed": "1",
}
# cellfmm-md's defaults for a CHARMM force field. PME's grid widens with its cutoff, at one error.
CHARMM_MDP = {
    "vdw-modifier": "force-switch",
    "rvdw-switch": "1.0",
    "rvdw": "1.2",
    "rcoulomb": "1.2",
    "fourierspacing": "0.144",
}
# The forces at the positions in the file, with no constraint applied to them first.
FORCES_MDP = {"nsteps": "0", "nstfout": "1", "continuation": "yes", "gen-vel": "no"}
# The same cutoffs, so that Lennard-Jones cancels, and an error at the level of rounding.
CONVERGED_MDP = {"ewald-rtol": "1e-8", "fourierspacing": "0.05", "pme-order": "8"}

# A process inherits the peak memory of the one that starts it, so a small one stands between.
MEASURE_MEMORY = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print("\\n", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, sep="")
sys.exit(status)
"""


@dataclass(frozen=True)
class Layout:
    ranks: int
    threads: int
    cpus: tuple[int, ...]


@dataclass(frozen=True)
class Run:
    atoms: int
    ranks: int
    threads: int
    steps: int
    ms_per_step: float
    peak_rss_mb: float  # of all ranks together
    list_interval: int
    force_error: float | None = None  # RMS, in kJ/mol/nm
    report: dict[str, Any] = field(default_factory=dict)  # the JSON of cellfmm-md


class Program(Protocol):
    name: str

    def pilot(self, system: System, layout: Layout) -> Run | None:
        """A few steps that give the force error and a rough speed; None if the layout is unfit."""

    def time(self, system: System, layout: Layout, steps: int) -> Run:
        """Runs `steps` steps and times the second half."""


def execute(command: Sequence[object], folder: Path, cpus: Sequence[int], **variables: str) -> str:
    """Returns the output, whose last line is the peak memory of the largest process in kB."""
    words = [str(word) for word in command]
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("OMP_")}
    done = subprocess.run(
        [*on_cpus(cpus), sys.executable, "-S", "-c", MEASURE_MEMORY, *words],
        cwd=folder,
        env=inherited | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode != 0:
        ending = "\n".join(done.stdout.splitlines()[-25:-1]).strip()
        raise BenchError(f"this command failed: {' '.join(words)}\n{ending}")
    return done.stdout


def barostat_mdp(barostat: str) -> dict[str, str]:
    """The settings of cellfmm-md's `--ensemble npt --barostat BAROSTAT`."""
    parts = 1 if barostat == "isotropic" else 2
    return {
        "pcoupl": "C-rescale",
        "pcoupltype": barostat.replace("-", ""),
        "tau-p": "2",
        "nstpcouple": "20",
        "ref-p": "1 " * parts,
        "compressibility": "4.5e-5 " * parts,
    }


def on_cpus(cpus: Sequence[int]) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cpus))]


def find_program(name: str, advice: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise BenchError(f"cannot run '{name}'. {advice}")
    return os.path.abspath(path)


def search(pattern: str, text: str) -> tuple[str, ...]:
    match = re.search(pattern, text)
    if not match:
        raise BenchError(f"GROMACS's output has nothing like '{pattern}'")
    return match.groups()


def read_trr_forces(path: Path) -> tuple[float, ...]:
    """The force components in a trajectory of one frame, which ends with them."""
    data = path.read_bytes()
    size, atoms = struct.unpack_from(">2i", data, 60)
    kind = "f" if size == 12 * atoms else "d"
    return struct.unpack_from(f">{3 * atoms}{kind}", data, len(data) - size)


class Gromacs:
    name = "gromacs"

    def __init__(self, program: str, scratch: Path, cpus: Sequence[int], settings: dict[str, str]):
        """`settings` are added to those of the timed runs."""
        self._program = find_program(
            program,
            "Install GROMACS with `micromamba create -y -p DIR -c conda-forge gromacs`, then pass "
            "--gmx DIR/bin/gmx or set GMX.",
        )
        self._scratch = scratch
        self._cpus = cpus
        self._settings = settings
        self._errors: dict[System, float] = {}
        self._exact: dict[System, tuple[float, ...]] = {}

    def describe(self) -> dict[str, str]:
        text = self._gmx(["--version"], self._cpus)
        keys = {"version": "GROMACS version", "simd": "SIMD instructions", "precision": "Precision"}
        return {key: search(label + r":\s*(.*)", text)[0] for key, label in keys.items()}

    def pilot(self, system: System, layout: Layout) -> Run | None:
        if system not in self._errors:
            self._errors[system] = self._force_error(system)
            self._prepare(system, system.label, self._settings)
        try:
            run = self.time(system, layout, PILOT_STEPS + 1)
        except BenchError as error:
            if "no domain decomposition" in str(error):
                return None
            raise
        return replace(run, force_error=self._errors[system])

    def time(self, system: System, layout: Layout, steps: int) -> Run:
        # mdrun counts from 0. One step more would end on a pair search that no step uses.
        timing = ["-nsteps", steps - 1, "-resethway"]
        output = self._mdrun(system.label, layout, timing)
        log = (self._scratch / "md.log").read_text()
        # Both figures have three decimals, so the larger one has more digits.
        ns_per_day, hours_per_ns = map(float, search(r"Performance:\s+(\S+)\s+(\S+)", log))
        if ns_per_day > hours_per_ns:
            hours_per_ns = 24 / ns_per_day
        return Run(
            atoms=sum(map(int, re.findall(r"There are: (\d+) (?:Atoms|VSites)", log))),
            ranks=layout.ranks,
            threads=layout.threads,
            steps=steps,
            ms_per_step=hours_per_ns * 3600 * TIME_STEP,
            peak_rss_mb=int(output.split()[-1]) / 1024,
            list_interval=int(search(r"updated every +(\d+) steps", log)[0]),
        )

    def _force_error(self, system: System) -> float:
        """Tiling repeats the exact forces, so the costly ones are computed for one box only."""
        single = replace(system, tiles=UNTILED)
        if single not in self._exact:
            self._exact[single] = self._forces(single, CONVERGED_MDP)
        forces = self._forces(system, {})
        squares = sum((a - b) ** 2 for a, b in zip(forces, cycle(self._exact[single])))
        return math.sqrt(3 * squares / len(forces))

    def _forces(self, system: System, settings: dict[str, str]) -> tuple[float, ...]:
        self._prepare(system, "forces", FORCES_MDP | settings)
        self._mdrun("forces", Layout(1, 1, tuple(self._cpus[:1])), ["-o", "forces.trr"])
        return read_trr_forces(self._scratch / "forces.trr")

    def _prepare(self, system: System, stem: str, settings: dict[str, str]) -> None:
        mdp = MDP | (CHARMM_MDP if system.is_charmm else {})
        mdp |= {"include": f"-I{system.top.parent}"} | settings
        (self._scratch / "grompp.mdp").write_text("".join(f"{k} = {v}\n" for k, v in mdp.items()))
        system.write_tiled_top(self._scratch / "topol.top")
        system.write_tiled_gro(self._scratch / "conf.gro")
        # A net charge, for one, is a warning.
        self._gmx(["grompp", "-o", f"{stem}.tpr", "-maxwarn", 3], self._cpus)

    def _mdrun(self, stem: str, layout: Layout, options: Sequence[object]) -> str:
        parallel = ["-ntmpi", layout.ranks, "-ntomp", layout.threads, "-pin", "on", "-nb", "cpu"]
        command = ["mdrun", "-s", f"{stem}.tpr", "-noconfout", *parallel, *options]
        return self._gmx(command, layout.cpus)

    def _gmx(self, arguments: Sequence[object], cpus: Sequence[int]) -> str:
        return execute([self._program, *arguments], self._scratch, cpus, GMX_MAXBACKUP="-1")


class Cellfmm:
    name = "cellfmm"

    WATER_ATOMS = 23262
    WATER_STEPS = 500
    SAMPLED_ATOMS = 5000  # A few atoms in the corners of cells carry much of the error.
    # For a report that gives no `list_interval`.
    USUAL_LIST_INTERVAL = 20

    def __init__(self, program: str, launcher: str, arguments: list[str], scratch: Path):
        self._program = find_program(program, "Run ./dev build, or pass --md.")
        self._launcher = find_program(launcher, "Pass the MPI launcher with --mpiexec.")
        self._arguments = arguments
        self._scratch = scratch

    def make_water(self, path: Path, cpus: Sequence[int]) -> None:
        options = ["--water", self.WATER_ATOMS, "--steps", self.WATER_STEPS, "--forces", path]
        self._launch(Layout(1, len(cpus), tuple(cpus)), options)

    def pilot(self, system: System, layout: Layout) -> Run | None:
        return self._run(system, layout, PILOT_STEPS, ["--check-forces", self.SAMPLED_ATOMS])

    def time(self, system: System, layout: Layout, steps: int) -> Run:
        return self._run(system, layout, steps, [])

    def _run(self, system: System, layout: Layout, steps: int, options: Sequence[object]) -> Run:
        files = ["--topology", system.prmtop, "--coordinates", system.inpcrd]
        length = ["--replicate", ",".join(map(str, system.tiles)), "--steps", steps]
        output = ["--output", "run", "--overwrite"]
        self._launch(layout, [*files, *length, *output, *options, *self._arguments])
        report = json.loads((self._scratch / "run.json").read_text())
        if (report["ranks"], report["threads"]) != (layout.ranks, layout.threads):
            raise BenchError(f"cellfmm-md did not run on {layout}; is --mpiexec the right one?")
        return Run(
            atoms=report["atoms"],
            ranks=layout.ranks,
            threads=layout.threads,
            steps=steps,
            ms_per_step=report["ms_per_step"],
            peak_rss_mb=report["peak_rss_mb"] * layout.ranks,
            list_interval=report.get("list_interval", self.USUAL_LIST_INTERVAL),
            force_error=report.get("force_error"),
            report=report,
        )

    def _launch(self, layout: Layout, options: Sequence[object]) -> None:
        # One command for each rank pins it in the same way under any MPI.
        command: list[object] = [self._launcher]
        for rank in range(layout.ranks):
            own = layout.cpus[rank * layout.threads :][: layout.threads]
            command += ["-n", 1, *on_cpus(own), self._program, "--threads", layout.threads]
            command += [*options, ":"]
        execute(command[:-1], self._scratch, layout.cpus, OMP_PROC_BIND="true")
