"""Runs the benchmark programs on a torus that SimGrid's SMPI simulates."""

import json
import math
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Result = dict[str, Any]
Grid = tuple[int, int, int]

PLATFORM = """<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="torus" topology="TORUS" topo_parameters="{z},{y},{x}" prefix="n" suffix=""
           radical="0-{last}" speed="1Gf" bw="5GBps" lat="{latency}us"
           loopback_bw="100GBps" loopback_lat="0"/>
</platform>
"""

SETTINGS = [
    "smpi/privatization:no",  # The ranks share one copy of the program.
    "smpi/coll-selector:mpich",
    "smpi/simulate-computation:no",  # The program charges its own CPU time.
    "smpi/host-speed:1Gf",
    "smpi/test:0",
    # Links have the stated latency and bandwidth, with no corrections for TCP.
    "network/model:CM02",
    "network/crosstraffic:0",
    "network/TCP-gamma:0",
]


class RunError(Exception):
    """A program failed, or ran out of time."""


def triple(values: Grid) -> str:
    return ",".join(map(str, values))


@dataclass(frozen=True)
class Simulator:
    programs: Path
    time_limit: int  # seconds for one run

    def run(self, program: str, torus: Grid, *arguments: str, latency_us: float = 1) -> Result:
        """One rank a node, numbered with z fastest as in a ProcessGrid."""
        x, y, z = torus
        count = math.prod(torus)
        with tempfile.TemporaryDirectory() as name:
            platform, hosts = Path(name, "torus.xml"), Path(name, "hosts")
            platform.write_text(PLATFORM.format(x=x, y=y, z=z, last=count - 1, latency=latency_us))
            hosts.write_text("".join(f"n{node}\n" for node in range(count)))
            launcher = ["smpirun", "-np", str(count), "-platform", str(platform)]
            launcher += ["-hostfile", str(hosts), "--log=root.thres:warning"]
            launcher += [f"--cfg={setting}" for setting in SETTINGS]
            return self.launch(launcher, f"{program}-smpi", *arguments)

    def launch(self, launcher: list[str], program: str, *arguments: str) -> Result:
        # Unlike subprocess's own limit, timeout also ends what the launcher has started.
        command = ["timeout", str(self.time_limit), *launcher, str(self.programs / program)]
        command += arguments
        environment = {**os.environ, "OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        if done.returncode != 0:
            reason = "ran out of time" if done.returncode == 124 else done.stderr
            raise RunError(f"{program} {' '.join(arguments)}: {reason}")
        result: Result = json.loads(done.stdout)
        return result
