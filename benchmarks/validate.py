#!/usr/bin/env python3
"""Compares TIP3P water at 300 K and 1 bar between GROMACS and cellfmm-md.

Each run takes one core and leaves its files in FOLDER, so runs can go side by side. `report`
tabulates those that it finds. Needs ParmEd, NumPy and SciPy.

  benchmarks/validate.py FOLDER prepare gromacs leap-frog cellfmm report
"""

import argparse
import os
import struct
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from compare import BUILD
from programs import MDP, TIME_STEP, barostat_mdp, execute
from scipy.io import netcdf_file
from systems import (
    ANGSTROM,
    BenchError,
    System,
    read_rectangular_xyz,
    rigid_water,
    write_amber_files,
    write_gromacs_files,
)

MOLECULES = 512
DEGREES = 6 * MOLECULES - 3
KT = 0.00831446261815 * 300  # kJ/mol
ROW_STEPS = 100
FRAME_STEPS = 200
SETTLING = 10  # ps left out at the start
BLOCKS = 20
EDGES = np.arange(0.24, 0.805, 0.01)  # of the O-O histogram, in nm

NPT_MDP = (
    MDP
    | barostat_mdp("isotropic")
    | {
        "tau-t": "0.1",
        "nsttcouple": "10",
        "tau-p": "1",
        "DispCorr": "EnerPres",
        "nstenergy": str(ROW_STEPS),
        "nstxout": str(FRAME_STEPS),
        "ld-seed": "1",
    }
)
# cellfmm-md's own is velocity Verlet, whose temperature is that of the whole steps.
INTEGRATORS = {"gromacs": "md-vv", "leap-frog": "md"}

Array = Any  # of NumPy


@dataclass(frozen=True)
class Samples:
    potential: Array
    kinetic: Array
    density: Array
    pressure: Array
    frames: list[tuple[float, Array]]  # the edge of the box and all positions, in nm


def run(options: argparse.Namespace, stage: str) -> None:
    folder: Path = options.folder
    steps = round(options.ps / TIME_STEP)
    prmtop, inpcrd, top, gro = (folder / f"water.{x}" for x in ("prmtop", "inpcrd", "top", "gro"))
    water = System("water", prmtop, inpcrd, top, gro)

    def call(*command: object) -> None:
        execute(command, folder, sorted(os.sched_getaffinity(0)), OMP_NUM_THREADS="1")

    if stage == "prepare":
        folder.mkdir(parents=True, exist_ok=True)
        call(options.md, "--water", 3 * MOLECULES, "--forces", "water.xyz")
        write_amber_files(rigid_water("water", *read_rectangular_xyz(folder / "water.xyz")), water)
        write_gromacs_files(water)
    elif stage == "cellfmm":
        files = ["--topology", water.prmtop, "--coordinates", water.inpcrd, "--steps", steps]
        output = ["--output", stage, "--overwrite", "--trajectory-every", FRAME_STEPS]
        call(options.md, *files, *output, "--ensemble", "npt", "--pressure-time", 1)
    else:
        mdp = NPT_MDP | {"integrator": INTEGRATORS[stage], "nsteps": str(steps)}
        (folder / f"{stage}.mdp").write_text("".join(f"{k} = {v}\n" for k, v in mdp.items()))
        call(options.gmx, "grompp", "-f", stage, "-c", water.gro, "-p", water.top, "-o", stage)
        call(options.gmx, "mdrun", "-deffnm", stage, "-nt", 1)


def read_gromacs(folder: Path, stage: str, gmx: str) -> Samples:
    terms = "Potential Kinetic Pressure Density"  # in the order in which they are written
    script = f'printf "%s\\n" {terms} | "$0" energy -f {stage} -o {stage} -xvg none -dp'
    execute(["sh", "-c", script, gmx], folder, sorted(os.sched_getaffinity(0)), GMX_MAXBACKUP="-1")
    _, potential, kinetic, pressure, density = np.loadtxt(folder / f"{stage}.xvg").T
    data = (folder / f"{stage}.trr").read_bytes()
    header, numbers = 84, 9 + 9 * MOLECULES  # a frame in single precision: the box, the positions
    if struct.unpack_from(">i", data, 52)[0] != 36 * MOLECULES:
        raise BenchError(f"{stage}.trr is not in single precision")
    size = header + 4 * numbers
    rows = [
        np.frombuffer(data, ">f4", numbers, k * size + header) for k in range(len(data) // size)
    ]
    frames = [(float(row[0]), row[9:].reshape(-1, 3)) for row in rows]
    return Samples(potential, kinetic, density, pressure, frames)


def read_cellfmm(folder: Path) -> Samples:
    rows: Array = np.genfromtxt(folder / "cellfmm.csv", delimiter=",", names=True)
    with netcdf_file(folder / "cellfmm.nc", mmap=False) as file:
        edges, positions = (
            file.variables[x][:] * ANGSTROM for x in ("cell_lengths", "coordinates")
        )
    frames = list(zip(edges[:, 0], positions, strict=True))
    return Samples(rows["potential"], rows["kinetic"], rows["density"], rows["pressure"], frames)


def oxygen_distribution(edge: float, positions: Array) -> Array:
    oxygens = positions[::3].astype(float)
    first, second = np.triu_indices(MOLECULES, 1)
    d = oxygens[first] - oxygens[second]
    counts = np.histogram(np.linalg.norm(d - edge * np.round(d / edge), axis=1), EDGES)[0]
    return counts / (len(first) * 4 / 3 * np.pi * np.diff(EDGES**3) / edge**3)


def settled(series: Array, steps_apart: int) -> Array:
    return np.asarray(series)[round(SETTLING / TIME_STEP / steps_apart) :]


def mean_and_error(series: Array) -> tuple[Array, Array]:
    """The standard error is that of block averages."""
    means = np.array([block.mean(axis=0) for block in np.array_split(series, BLOCKS)])
    return series.mean(axis=0), means.std(axis=0, ddof=1) / np.sqrt(BLOCKS)


def report(options: argparse.Namespace) -> None:
    folder: Path = options.folder
    found = [stage for stage in INTEGRATORS if (folder / f"{stage}.trr").exists()]
    runs = {stage: read_gromacs(folder, stage, options.gmx) for stage in found}
    if (folder / "cellfmm.nc").exists():
        runs["cellfmm"] = read_cellfmm(folder)
    curves = {}
    for name, samples in runs.items():
        kinetic = settled(samples.kinetic, ROW_STEPS)
        variance = (kinetic - kinetic.mean()) ** 2
        g = settled([oxygen_distribution(*frame) for frame in samples.frames], FRAME_STEPS)
        curves[name] = mean_and_error(g)
        print(f"{name}, {(len(kinetic) - 1) * ROW_STEPS * TIME_STEP:.0f} ps")
        for label, series in {
            "density, kg/m^3": settled(samples.density, ROW_STEPS),
            "potential, kJ/mol a molecule": settled(samples.potential, ROW_STEPS) / MOLECULES,
            "temperature, K": 300 * kinetic / (DEGREES * KT / 2),
            "pressure, bar": settled(samples.pressure, ROW_STEPS),
            "kinetic variance / canonical": variance / (DEGREES * KT**2 / 2),
            "g(r), 0.27 to 0.28 nm": g[:, 3],
        }.items():
            print("  {:<30}{:>10.3f} +- {:.3f}".format(label, *mean_and_error(series)))
    for name in found if "cellfmm" in curves else []:
        (ours, our_error), (theirs, their_error) = curves["cellfmm"], curves[name]
        scores = (ours - theirs) / np.hypot(our_error, their_error)
        print(
            f"g(r) against {name}: largest difference {np.abs(ours - theirs).max():.4f}, "
            f"RMS {np.sqrt(np.mean(scores**2)):.2f} standard errors over {len(ours)} bins"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("folder", type=lambda text: Path(text).resolve())
    add("stages", nargs="+", choices=["prepare", *INTEGRATORS, "cellfmm", "report"])
    add("--ps", type=float, default=410, help="the length of a run (default: %(default)s)")
    add("--gmx", default=os.environ.get("GMX", "gmx"), help="default: $GMX, else gmx on PATH")
    add("--md", default=str(BUILD / "bin" / "cellfmm-md"), help="default: the build's cellfmm-md")
    options = parser.parse_args()
    try:
        for stage in options.stages:
            if stage == "report":
                report(options)
            else:
                run(options, stage)
    except (BenchError, OSError) as error:
        sys.exit(f"validate: {error}")


if __name__ == "__main__":
    main()
