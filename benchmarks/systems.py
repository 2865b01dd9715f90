"""Finds or makes the benchmark systems, as files for both programs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

# sigma (nm) and epsilon (kJ/mol) of the hydrogens: none in TIP3P (Jorgensen et al., J. Chem. Phys.
# 79, 926, 1983), and small ones in CHARMM's form of it.
WATER_HYDROGENS = {"water": (0.0, 0.0), "water-lj": (0.040001, 0.192464)}
WATER_OXYGEN = (0.31507524, 0.635968)

ANGSTROM = 0.1  # nm
KCAL = 4.184  # kJ

Tiles = tuple[int, int, int]
UNTILED: Tiles = (1, 1, 1)


class BenchError(Exception):
    """A fault that the user can mend, shown without a traceback."""


@dataclass(frozen=True)
class System:
    """The files of one box, and how often to repeat it."""

    name: str
    prmtop: Path
    inpcrd: Path
    top: Path
    gro: Path
    tiles: Tiles = UNTILED

    @property
    def label(self) -> str:
        return self.name + ("" if self.tiles == UNTILED else ":{},{},{}".format(*self.tiles))

    @property
    def is_charmm(self) -> bool:
        with self.prmtop.open() as file:
            return "%FLAG CTITLE" in file.read(1000)

    def write_tiled_top(self, path: Path) -> None:
        parts = re.split(r"(?m)(^\s*\[\s*molecules\s*\].*\n)", self.top.read_text())
        if len(parts) != 3:
            raise BenchError(f"{self.top} must have one [ molecules ] section")
        x, y, z = self.tiles
        path.write_text(parts[0] + parts[1] + (parts[2] + "\n") * (x * y * z))

    def write_tiled_gro(self, path: Path) -> None:
        """Leaves out velocities. `gmx genconf` would round positions to 0.001 nm."""
        lines = self.gro.read_text().splitlines()
        count = int(lines[1])
        rows = lines[2 : 2 + count]
        first_point = rows[0].index(".", 20)
        width = rows[0].index(".", first_point + 1) - first_point
        positions = [[float(row[20 + k * width :][:width]) for k in range(3)] for row in rows]
        box = ([float(word) for word in lines[2 + count].split()] + [0.0] * 6)[:9]
        # The vector and the component of each number in the last line of a .gro file.
        places = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)]
        entry = dict(zip(places, box, strict=True))
        copies = list(product(*map(range, self.tiles)))
        with path.open("w") as out:
            out.write(f"{self.label}\n{count * len(copies)}\n")
            for copy in copies:
                dx, dy, dz = (sum(copy[v] * entry[v, k] for v in range(3)) for k in range(3))
                for row, (x, y, z) in zip(rows, positions, strict=True):
                    out.write(f"{row[:20]}{x + dx:12.7f}{y + dy:12.7f}{z + dz:12.7f}\n")
            out.write(" ".join(f"{self.tiles[v] * entry[v, k]:.7f}" for v, k in places) + "\n")


def import_parmed() -> Any:
    try:
        import parmed
    except ImportError as error:
        raise BenchError(
            "ParmEd is needed to convert topologies. Install Debian's python3-parmed and run "
            "/usr/bin/python3, or conda-forge's parmed and run its Python."
        ) from error
    return parmed


def correct_elements(structure: Any) -> None:
    """ParmEd guesses elements from masses, which may be repartitioned. It would then miss the
    bonds to hydrogen, and give GROMACS water that is flexible where it should use SETTLE."""
    for atom in structure.atoms:
        if atom.name.startswith("H") and atom.mass < 4.5:
            atom.atomic_number = 1
        elif atom.name.startswith("O") and len(atom.residue) == 3:
            atom.atomic_number = 8


def write_gromacs_files(system: System) -> None:
    structure = import_parmed().load_file(str(system.prmtop), str(system.inpcrd))
    if structure.box is None:
        raise BenchError(f"{system.inpcrd} has no box, and PME needs one")
    correct_elements(structure)
    structure.save(str(system.top))
    structure.save(str(system.gro), precision=7)


def write_amber_files(structure: Any, system: System) -> None:
    amber = import_parmed().amber.AmberParm.from_structure(structure)
    amber.write_parm(str(system.prmtop))
    amber.write_rst7(str(system.inpcrd), netcdf=False)


def rigid_water(name: str, positions: Sequence[Sequence[float]], box: Sequence[float]) -> Any:
    """A ParmEd structure from positions in the order O, H, H and a box, in ParmEd's units."""
    parmed = import_parmed()
    molecule = parmed.Structure()
    for label, element, mass, charge, (sigma, epsilon) in [
        ("O", 8, 15.9994, -0.834, WATER_OXYGEN),
        ("H1", 1, 1.008, 0.417, WATER_HYDROGENS[name]),
        ("H2", 1, 1.008, 0.417, WATER_HYDROGENS[name]),
    ]:
        kind = label[0] + "W"
        atom = parmed.Atom(name=label, type=kind, atomic_number=element, mass=mass, charge=charge)
        atom.atom_type = parmed.AtomType(kind, None, mass, element)
        atom.atom_type.set_lj_params(epsilon / KCAL, sigma / ANGSTROM * 2 ** (1 / 6) / 2)
        molecule.add_atom(atom, "WAT", 1)
    for length, pairs in [(0.9572, [(0, 1), (0, 2)]), (1.5136, [(1, 2)])]:
        bond = parmed.BondType(553.0, length, list=molecule.bond_types)
        molecule.bond_types.append(bond)
        molecule.bonds.extend([parmed.Bond(molecule[i], molecule[j], bond) for i, j in pairs])
    structure = molecule * (len(positions) // 3)
    structure.coordinates = positions
    structure.box = box
    return structure


def read_rectangular_xyz(path: Path) -> tuple[list[list[float]], list[float]]:
    """The positions and box in a file from `cellfmm-md --forces`, in ParmEd's units."""
    _, header, *rows = path.read_text().splitlines()
    lattice = header.partition('Lattice="')[2].partition('"')[0].split()
    positions = [[float(word) / ANGSTROM for word in row.split()[1:4]] for row in rows]
    return positions, [float(word) / ANGSTROM for word in lattice[::4]] + [90.0] * 3


def parse_system(text: str) -> tuple[str, Tiles]:
    match = re.fullmatch(r"([^:/]+)(?::([1-9]\d*),([1-9]\d*),([1-9]\d*))?", text)
    if not match:
        raise BenchError(f"a system is written NAME or NAME:X,Y,Z, not '{text}'")
    x, y, z = (int(count or 1) for count in match.groups()[1:])
    return match[1], (x, y, z)


class Catalogue:
    """Takes each program's files from the user's folders, and converts or makes the rest."""

    def __init__(self, folders: list[Path], scratch: Path, make_water: Callable[[Path], None]):
        """`make_water` writes equilibrated water to the XYZ file that it is given."""
        self._folders = folders
        self._scratch = scratch
        self._make_water = make_water
        self._ready: dict[str, System] = {}

    def get(self, text: str) -> System:
        name, tiles = parse_system(text)
        if name not in self._ready:
            try:
                self._ready[name] = self._prepare(name)
            except import_parmed().exceptions.ParmedError as error:
                raise BenchError(
                    f"ParmEd cannot convert {name} ({error}). Give its files in both AMBER's and "
                    "GROMACS's formats, with --data."
                ) from error
        return replace(self._ready[name], tiles=tiles)

    def _find(self, first: str, second: str) -> tuple[Path, Path] | None:
        for folder in self._folders:
            if (folder / first).is_file() and (folder / second).is_file():
                return (folder / first).resolve(), (folder / second).resolve()
        return None

    def _prepare(self, name: str) -> System:
        def made(*suffixes: str) -> list[Path]:
            return [self._scratch / (name + suffix) for suffix in suffixes]

        amber = self._find(f"{name}/system.prmtop", f"{name}/system.inpcrd")
        gromacs = self._find(f"{name}.top", f"{name}.gro")
        prmtop, inpcrd = amber or made(".prmtop", ".inpcrd")
        top, gro = gromacs or made(".top", ".gro")
        system = System(name, prmtop, inpcrd, top, gro)
        if gromacs and not amber:
            structure = import_parmed().load_file(str(top), xyz=str(gro))
            correct_elements(structure)
            write_amber_files(structure, system)
        elif not amber:
            write_amber_files(self._water(name), system)
        if not gromacs:
            write_gromacs_files(system)
        return system

    def _water(self, name: str) -> Any:
        if name not in WATER_HYDROGENS:
            raise BenchError(
                f"no --data folder has {name}/system.prmtop and system.inpcrd, or {name}.top and "
                f"{name}.gro. These systems need no files: {', '.join(WATER_HYDROGENS)}."
            )
        parmed = import_parmed()
        if name != "water":
            plain = parmed.amber.Rst7.open(str(self.get("water").inpcrd))
            return rigid_water(name, plain.coordinates[0], plain.box)
        self._make_water(self._scratch / "water.xyz")
        return rigid_water(name, *read_rectangular_xyz(self._scratch / "water.xyz"))
