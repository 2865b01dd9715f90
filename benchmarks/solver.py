#!/usr/bin/env python3
"""Times cellfmm-coulomb on water in several boxes, on a Plummer sphere and on two far droplets.

Each solve is on one core, from shuffled arrays. The force error is measured on a sample against a
plain Ewald or direct sum, and is over the RMS force.

  ./dev bench solver
  ./dev bench solver periodic open --tolerance 1e-7 --precision double
"""

import argparse
import math
import random
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from itertools import product
from pathlib import Path

Vector = tuple[float, float, float]
Charge = tuple[Vector, float]
Case = tuple[list[Charge], list[Vector]]  # With no box vectors, it is open.


def run(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def moved(charges: Iterable[Charge], by: Vector) -> list[Charge]:
    return [((x + by[0], y + by[1], z + by[2]), q) for (x, y, z), q in charges]


@cache
def water(programs: Path, atoms: int) -> tuple[list[Charge], float]:
    """A cube of TIP3P with whole molecules, and its edge."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "water.xyz"
        run(programs / "cellfmm-md", "--water", atoms, "--steps", 100, "--forces", path)
        _, header, *rows = path.read_text().splitlines()
    edge = float(re.findall(r'Lattice="(\S+)', header)[0])
    charges: list[Charge] = []
    for first in range(0, len(rows), 3):
        molecule = [
            ((float(x), float(y), float(z)), -0.834 if element == "O" else 0.417)
            for element, x, y, z, *_ in map(str.split, rows[first : first + 3])
        ]
        x, y, z = (-edge * math.floor(value / edge) for value in molecule[0][0])
        charges += moved(molecule, (x, y, z))
    return charges, edge


def cube(programs: Path) -> Case:
    tile, a = water(programs, 23262)
    tiles = [moved(tile, (i * a, j * a, k * a)) for i, j, k in product((0, 1), repeat=3)]
    return sum(tiles, []), [(2 * a, 0, 0), (0, 2 * a, 0), (0, 0, 2 * a)]


def octahedron(programs: Path) -> Case:
    """Four cubes fill one cell of a body-centred lattice."""
    tile, a = water(programs, 46524)
    tiles = [moved(tile, by) for by in [(0, 0, 0), (a, 0, 0), (0, a, 0), (0, 0, a)]]
    return sum(tiles, []), [(-a, a, a), (a, -a, a), (a, a, -a)]


def droplets(programs: Path) -> Case:
    charges, box = cube(programs)
    radius = box[0][0] / 2
    inside = [math.dist(r, [radius] * 3) < radius for r, _ in charges[::3]]
    one = [charge for i, charge in enumerate(charges) if inside[i // 3]]
    return one + moved(one, (1000, 0, 0)), []


def plummer(count: int) -> Case:
    """Equal charges, with a scale radius of 1, out to a radius of 50."""
    generator = random.Random(1)
    charges: list[Charge] = []
    for _ in range(count):
        mass = generator.uniform(1e-12, (50 / math.hypot(1, 50)) ** 3)
        x, y, z = (generator.gauss(0, 1) for _ in range(3))
        scale = 1 / math.sqrt(mass ** (-2 / 3) - 1) / math.hypot(x, y, z)
        charges.append(((x * scale, y * scale, z * scale), 1))
    return charges, []


CASES: dict[str, Callable[[Path], Case]] = {
    "periodic": cube,
    "open": lambda programs: (cube(programs)[0], []),
    "octahedron": octahedron,
    "droplets": droplets,
    "plummer-1e5": lambda _: plummer(10**5),
    "plummer-1e6": lambda _: plummer(10**6),
}


def write(path: Path, case: Case) -> None:
    charges, box = case
    lattice = " ".join(str(value) for vector in box for value in vector)
    header = "Properties=species:S:1:pos:R:3:charge:R:1" + (f' Lattice="{lattice}"' if box else "")
    rows = (f"X {x} {y} {z} {q}\n" for (x, y, z), q in charges)
    path.write_text(f"{len(charges)}\n{header}\n" + "".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help="default: " + " ".join(CASES))
    parser.add_argument("--tolerance", default="1e-4")
    parser.add_argument("--precision", default="single")
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[1] / "build/bin")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error("there is no case " + ", ".join(sorted(unknown)))

    print("case            charges  forces/ms  +potentials  +virial  us/charge  force error")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "charges.xyz"
        for name in options.cases or CASES:
            case = CASES[name](options.programs)
            write(path, case)
            command = [options.programs / "cellfmm-coulomb", path, "--threads", 1, "--repeat", 2]
            command += ["--tolerance", options.tolerance, "--precision", options.precision]
            texts = [run(*command, "--time", what) for what in ("forces", "potentials")]
            texts.append(run(*command, "--check-forces", 200))
            ms = [float(re.findall(r"(\S+) ms a solve", text)[0]) for text in texts]
            error = re.findall(r"or (\S+) of the scale", texts[2])[0]
            count = len(case[0])
            print(
                f"{name:<13}{count:>10}{ms[0]:>11.0f}{ms[1]:>13.0f}{ms[2]:>9.0f}"
                f"{1e3 * ms[2] / count:>11.2f}{error:>13}",
                flush=True,
            )


if __name__ == "__main__":
    main()
