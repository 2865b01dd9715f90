#!/usr/bin/env python3
"""Checks cellfmm-lammps against LAMMPS's own Ewald sum, and times it beside PPPM.

./dev lammps --peptide LAMMPS_SOURCE/examples/peptide
./dev lammps water --accuracy 1e-5
"""

import argparse
import math
import random
import sys
from itertools import product
from operator import itemgetter
from pathlib import Path

from runner import DUMP, THERMO, RunError, Runner

FORCE, ENERGY = range(3), range(3, 4)
UNIT_FORCE = 332.06371  # kcal/mol/Å, between two unit charges 1 Å apart.

# The tables are fine enough to hide neither sum's error; LAMMPS's own erfc is good to 1e-6 only.
EXACT_PAIRS = "pair_modify table 20 tabinner 0.5"

PEPTIDE = """units real
atom_style full
pair_style lj/charmm/coul/long 8 10 {cutoff}
bond_style harmonic
angle_style charmm
dihedral_style charmm
improper_style harmonic
read_data "{data}"
{coulomb}
{change}
{thermo}
{dump}
run 0
"""
TILTED = "change_box all triclinic xy final 3 xz final -2 yz final 1 remap"
CHANGES = {
    "as it is": "",
    "triclinic": TILTED,
    "weights": "dihedral_style none\nspecial_bonds coul 0.1 0.3 0.5\ndielectric 2",
    "npt": f"""{TILTED}
fix rigid all shake 1e-10 100 0 b 4 6 8 10 12 14 18 a 31
fix move all npt temp 275 275 100 tri 1 1 200
run 10
unfix rigid
reset_timestep 0""",
}
REFUSALS = {
    "Coulomb twice": "pair_style lj/charmm/coul/long 8 10\n",
    "hybrid would": "pair_style hybrid lj/cut 8 coul/cut 8\npair_coeff * * coul/cut\n"
    "pair_coeff 1 1 lj/cut 0 1\ndihedral_style none\nkspace_style none\n",
    "respa": "dihedral_style none\nrun_style respa 2 2\n",
    "stress/atom": "compute s all stress/atom NULL\ndump s all custom 1 s.dump c_s[1]\n",
    "must come before": "unfix cellfmm\nfix still all setforce 0 0 0\ncellfmm 1e-4\n",
    "cannot read": "cellfmm 1e-4 precision half\n",
}


def check_peptide(runner: Runner, data: Path) -> bool:
    def script(cutoff: float, coulomb: str, change: str) -> str:
        return PEPTIDE.format(
            data=data, cutoff=cutoff, coulomb=coulomb, change=change, thermo=THERMO, dump=DUMP
        )

    print("Peptide: relative differences from LAMMPS's Ewald sum, which must be below 1e-5")
    print("case       ranks    forces    energy  pressure  per-atom energy")
    ours = "pair_modify table 0\nkspace_style zero 1e-4\ncellfmm 1e-8"
    passed = True
    for name, change in CHANGES.items():
        exact = runner.run("ewald", script(10, f"{EXACT_PAIRS}\nkspace_style ewald 1e-10", change))
        energy, _, *pressure = exact.thermo
        for ranks in (1, 2):
            result = runner.run("peptide", script(0.001, ours, change), ranks)
            errors = [
                result.rms(FORCE, exact) / exact.rms(FORCE),
                abs(result.thermo[0] / energy - 1),
                math.dist(result.thermo[2:], pressure) / math.hypot(*pressure),
                result.rms(ENERGY, exact) / exact.rms(ENERGY),
            ]
            passed &= all(error < 1e-5 for error in errors)
            print(f"{name:<11}{ranks:>5}" + "".join(f"{e:>10.1e}" for e in errors), flush=True)
    for reason, change in REFUSALS.items():
        try:
            runner.run("refused", script(0.001, ours, change), 2)
            refused = False
        except RunError as error:
            refused = any(
                line.count("cellfmm-lammps: ") and reason in line
                for line in str(error).splitlines()
            )
        passed &= refused
        print(f"refusal '{reason}': {'given' if refused else 'MISSING'}")
    return passed


WATER = """units real
atom_style full
bond_style zero
angle_style zero
pair_style {pair_style}
read_data {data} nocoeff
{coulomb}
pair_coeff * * 0 1 0.1
pair_coeff 1 1 0.1521 3.1507 10
bond_coeff 1 0.9572
angle_coeff 1 104.52
timestep 2
"""
SHAKE = "fix rigid all shake 1e-5 50 0 b 1 a 1"


def water_with_cellfmm(data: str, accuracy: float) -> str:
    """Hydrogens have no pair term left, and the multi list seeks no neighbours for them."""
    coulomb = f"cellfmm {accuracy}\nneighbor 2 multi"
    return WATER.format(pair_style="lj/cut/opt 10", data=data, coulomb=coulomb)


def water_with_pppm(data: str, cutoff: float, kspace: str) -> str:
    return WATER.format(pair_style=f"lj/cut/coul/long/opt 10 {cutoff}", data=data, coulomb=kspace)


def write_lattice(path: Path, side: int) -> None:
    """TIP3P at 0.985 g/cm3 on a cubic lattice, each molecule turned at random."""
    spacing, half = 3.12, math.radians(104.52 / 2)
    generator = random.Random(1)
    atoms, bonds, angles = [], [], []
    for m, site in enumerate(product(range(side), repeat=3)):
        i, j, _ = generator.sample(range(3), 3)
        along = generator.choice((-1, 1)) * 0.9572 * math.cos(half)
        for k, across in enumerate((0, 0.9572 * math.sin(half), -0.9572 * math.sin(half))):
            r = [spacing * (n + 0.5) for n in site]
            r[i] += along if k else 0
            r[j] += across
            kind = "2 0.417" if k else "1 -0.834"
            atoms.append(f"{3 * m + k + 1} {m + 1} {kind} {r[0]} {r[1]} {r[2]}")
        bonds += [f"{2 * m + k} 1 {3 * m + 1} {3 * m + 1 + k}" for k in (1, 2)]
        angles.append(f"{m + 1} 1 {3 * m + 2} {3 * m + 1} {3 * m + 3}")
    lines = ["Water", "", f"{len(atoms)} atoms", f"{len(bonds)} bonds", f"{len(angles)} angles"]
    lines += ["2 atom types", "1 bond types", "1 angle types"]
    lines += [f"0 {side * spacing} {x}lo {x}hi" for x in "xyz"]
    sections = {"Masses": ["1 15.9994", "2 1.008"], "Atoms": atoms, "Bonds": bonds}
    for name, rows in (sections | {"Angles": angles}).items():
        lines += ["", name, "", *rows]
    path.write_text("\n".join(lines) + "\n")


def make_water(runner: Runner) -> None:
    """Melts 1,000 molecules, tiles them, and lets the eight tiles part."""
    write_lattice(runner.folder / "lattice.data", 10)
    heat = "velocity all create 300 1\nfix heat all temp/berendsen 300 300 40\nfix move all nve"
    dynamics = f"{SHAKE}\n{heat}"
    tile = "unfix rigid\nunfix cellfmm\nunfix heat\nunfix move\nreplicate 2 2 2\ncellfmm 1e-4"
    steps = f"{dynamics}\nrun 1500\n{tile}\n{dynamics}\nrun 200\nwrite_data water.data nocoeff\n"
    script = water_with_cellfmm("lattice.data", 1e-4) + steps
    runner.run("melt", script)


def time_water(runner: Runner, options: argparse.Namespace) -> bool:
    """Sets the fastest PPPM against the fastest cellfmm whose measured error is no larger."""
    if not (runner.folder / "water.data").exists():
        make_water(runner)
    once = f"{DUMP}\nrun 0\nundump forces\n"
    converged = f"{EXACT_PAIRS}\nkspace_style pppm 1e-8\nkspace_modify order 7"
    exact = runner.run("exact", water_with_pppm("water.data", 12, converged) + once)
    bath = "nvt temp 300 300 100"
    if options.barostat:
        bath = f"npt temp 300 300 100 {options.barostat} 1 1 1000"
    steps = f"{SHAKE}\nfix move all {bath}\nrun 2\nrun {options.steps}\n"

    def measure(name: str, script: str) -> list[float]:
        one, two = (runner.run(name, script + once + steps, ranks) for ranks in (1, 2))
        row = [one.rms(FORCE, exact) / UNIT_FORCE, one.ms_per_step, two.ms_per_step]
        print(f"{name:<16}{row[0]:>11.2e}{row[1]:>17.1f}{row[2]:>9.1f}", flush=True)
        return row

    print(f"Water, {len(exact.rows)} atoms. Errors are RMS, in the unit of kspace_style.")
    print("run             force error  ms a step: 1 rank  2 ranks")
    kspace = f"kspace_style pppm {options.accuracy}"
    theirs = [
        measure(f"pppm-{cutoff:g}A", water_with_pppm("water.data", cutoff, kspace))
        for cutoff in options.pppm_cutoffs
    ]
    # The solver stays several times below a request, and PPPM does not.
    ours = [
        measure(f"cellfmm-{accuracy:g}", water_with_cellfmm("water.data", accuracy))
        for accuracy in (options.accuracy, 3 * options.accuracy)
    ]
    for ranks in (1, 2):
        best = min(theirs, key=itemgetter(ranks))
        times = [row[ranks] for row in ours if row[0] <= best[0]]
        if not times:
            return False
        print(f"With -np {ranks}, cellfmm is {best[ranks] / min(times):.2f} times as fast.")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="peptide, water, or by default both")
    parser.add_argument("--peptide", type=Path, help="its data file, or a folder with that")
    parser.add_argument("--accuracy", type=float, default=1e-4, help="of both, for water")
    parser.add_argument("--pppm-cutoffs", type=float, nargs="+", default=[6, 7, 10], help="in Å")
    parser.add_argument("--barostat", choices=["iso", "aniso"], help="default: NVT")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--lammps", type=Path, required=True, help="the prefix of LAMMPS")
    parser.add_argument("--program", type=Path, required=True, help="cellfmm-lammps")
    parser.add_argument("--work", type=Path, required=True, help="a folder for scripts and logs")
    options = parser.parse_args()
    parts = set(options.parts or ["water"] + ["peptide"] * bool(options.peptide))
    if parts - {"peptide", "water"}:
        parser.error("the parts are peptide and water")
    given = options.peptide
    files = [given, given / "data.peptide", given / "system.data"] if given else []
    data = next((path.resolve() for path in files if path.is_file()), None)
    if "peptide" in parts and not data:
        parser.error("--peptide must name the data file of LAMMPS's examples/peptide")
    if not options.parts and not data:
        print("With no --peptide, the check against Ewald is left out.")

    options.work.mkdir(parents=True, exist_ok=True)
    runner = Runner(options.lammps.resolve(), options.program.resolve(), options.work.resolve())
    try:
        if data and "peptide" in parts and not check_peptide(runner, data):
            sys.exit("The peptide check failed.")
        if "water" in parts and not time_water(runner, options):
            sys.exit("cellfmm's error is the larger, so these times do not compare.")
    except RunError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
