"""Runs a LAMMPS script with or without cellfmm, and reads what it found."""

import math
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

THERMO = "thermo_style custom step pe vol pxx pyy pzz pxy pxz pyz\nthermo_modify format float %.14g"
DUMP = """compute each all pe/atom
dump forces all custom 1000000 forces.dump id fx fy fz c_each
dump_modify forces sort id format float %.14g"""


class RunError(Exception):
    """A run failed. The text is what it said."""


@dataclass(frozen=True)
class Result:
    log: str
    rows: list[list[float]]  # By atom: the force and the energy, if the script had DUMP.

    @property
    def thermo(self) -> list[float]:
        """The last line of THERMO, without the step."""
        return [float(word) for word in re.findall(r"(.*)\nLoop time", self.log)[-1].split()[1:]]

    @property
    def ms_per_step(self) -> float:
        seconds, steps = re.findall(r"Loop time of (\S+) on \d+ procs for (\d+)", self.log)[-1]
        return 1e3 * float(seconds) / int(steps)

    def rms(self, columns: range, other: "Result | None" = None) -> float:
        """Over the atoms: of these columns, or of their difference from another result's."""
        theirs = other.rows if other else [[0.0] * 4] * len(self.rows)
        pairs = zip(self.rows, theirs, strict=True)
        return math.sqrt(sum((a[k] - b[k]) ** 2 for a, b in pairs for k in columns) / len(theirs))


@dataclass(frozen=True)
class Runner:
    prefix: Path  # Of LAMMPS and its MPI.
    program: Path
    folder: Path

    def run(self, name: str, script: str, ranks: int = 1) -> Result:
        """Leaves in.NAME and log.NAME in the folder."""
        (self.folder / f"in.{name}").write_text(script)
        dump = self.folder / "forces.dump"
        dump.unlink(missing_ok=True)
        program = self.program if "\ncellfmm " in script else self.prefix / "bin/lmp"
        command = [self.prefix / "bin/mpiexec", "-np", ranks, program, "-in", f"in.{name}"]
        as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        done = subprocess.run(
            [str(word) for word in [*command, "-log", f"log.{name}"]],
            cwd=self.folder,
            env=os.environ | as_root | {"OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
        if done.returncode != 0:
            raise RunError(f"{self.folder}/in.{name} failed:\n{done.stdout[-500:]}{done.stderr}")
        atoms = dump.read_text().rpartition("c_each\n")[2] if dump.exists() else ""
        rows = [[float(word) for word in line.split()[1:]] for line in atoms.splitlines()]
        return Result(done.stdout, rows)
