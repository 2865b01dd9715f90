#!/usr/bin/env python3
"""Runs the scaling and halo benchmarks, and draws the plots of docs/scaling.md.

Needs SimGrid (Debian: libsimgrid-dev), matplotlib, and
  ./dev build cellfmm-halo cellfmm-halo-smpi cellfmm-scaling-smpi

Results are kept in FOLDER/scaling.json as they come, and a run that is there is not repeated:
delete the file, or name another folder, to measure anew.
"""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from simulator import Grid, Result, RunError, Simulator, triple

BUILD = Path(os.environ.get("CELLFMM_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
STEPS_PER_SORT = 14  # of water at 300 K
ATOMS_PER_RANK = 3000
STRONG_ATOMS = 51200
LEAST_SECONDS = 10  # that a simulation is repeated for
WEAK_SIDES = [2, 3, 4, 6, 8]
TREE_SIDES = [2, 4, 8]
STRONG_GRIDS = [(2, 2, 2), (2, 4, 4), (4, 4, 8), (8, 8, 8)]
HALOS = {
    "3,000 atoms": ["block=4,4,4", "values=47", "below=2,2,0"],
    "100 atoms": ["block=2,2,2", "values=13", "below=3,3,0", "above=3,3,3"],
    "multipoles": ["block=1,1,1", "values=96", "arrays=1", "below=2,2,2", "above=3,3,3"],
}

Results = dict[str, Result]


def fastest(run: Callable[[], Result]) -> Result:
    """A short run can fall wholly within a slow spell of the machine, where a long one cannot."""
    start = time.monotonic()
    best = run()
    while "steady" in best and time.monotonic() - start < LEAST_SECONDS:
        best = min(best, run(), key=mean)
    return best


def runs(simulator: Simulator, launcher: str) -> Iterator[tuple[str, Callable[[], Result]]]:
    """Each run has a name, whose first word is its series."""

    def step(torus: Grid, *arguments: str, latency_us: float = 1) -> Callable[[], Result]:
        once = partial(simulator.run, "cellfmm-scaling", torus, *arguments, latency_us=latency_us)
        return partial(fastest, once)

    for side in WEAK_SIDES:
        torus = (side, side, side)
        yield f"weak {side**3}", step(torus, f"ranks={triple(torus)}")
    yield "crowded 8", step((8, 8, 8), "ranks=2,2,2", "copies=64")
    for side in TREE_SIDES:
        torus = (side, side, side)
        cells = f"cells={triple((4 * side,) * 3)}"
        depth = f"depth={side.bit_length() - 1}"
        yield f"tree {side**3}", step(torus, f"ranks={triple(torus)}", cells, depth, "share=0")
    for side in [*WEAK_SIDES, 16, 32, 48]:
        size = f"atoms={ATOMS_PER_RANK * side**3}"
        yield f"model {side**3}", step((2, 2, 2), f"model={side**3}", size)
    for torus in STRONG_GRIDS:
        for cross in ["returned", "recomputed"]:
            strong = [f"atoms={STRONG_ATOMS}", f"ranks={triple(torus)}", f"cross={cross}"]
            yield f"strong {math.prod(torus)} {cross}", step(torus, *strong, "check=1")
    for latency in [1, 10, 100]:
        for cross in ["returned", "recomputed"]:
            small = ["atoms=6400", "ranks=4,4,4", f"cross={cross}"]
            yield f"latency {latency} {cross}", step((4, 4, 4), *small, latency_us=latency)
        for overlap in [0, 1]:
            yield (
                f"overlap {latency} {overlap}",
                step((2, 2, 2), f"overlap={overlap}", latency_us=latency),
            )
    for shape in ["slab", "droplet"]:
        for balance in [0, 1]:
            carved = ["atoms=192000", f"shape={shape}", f"balance={balance}"]
            equal = [] if balance else ["ranks=2,2,2"]
            yield f"balance {shape} {balance}", step((2, 2, 2), *carved, *equal)
    for name, halo in HALOS.items():
        yield (
            f"halo simulated {name}",
            partial(simulator.run, "cellfmm-halo", (4, 4, 4), *halo, "methods=sd", "repeat=2"),
        )
        yield (
            f"real-halo {name}",
            partial(simulator.launch, [launcher, "-np", "2"], "cellfmm-halo", *halo),
        )


def series(results: Results, name: str) -> list[Result]:
    found = [result for key, result in results.items() if key.split()[0] == name]
    return sorted(found, key=lambda result: int(result["ranks"]))


def mean(run: Result, figure: str = "ms") -> float:
    """Over the steps from one sort to the next."""
    total: float = run["steady"][figure] * (STEPS_PER_SORT - 1) + run["sort"][figure]
    return total / STEPS_PER_SORT


def summary(name: str, run: Result) -> str:
    if "steady" not in run:
        return f"{name}: {json.dumps(run)}"
    steady = run["steady"]
    return (
        f"{name}: {mean(run):.3f} ms; ranks {triple(run['grid'])}, cells {triple(run['cells'])}, "
        f"depth {run['depth']}, order {run['order']}; {steady['messages']} messages, "
        f"{steady['bytes'] / 1e3:.0f} kB, heap {run['heap_bytes'] / 1e6:.1f} MB, "
        f"busiest/mean {mean(run, 'busiest_ms') / mean(run, 'compute_ms'):.2f}"
        + (f", forces differ by {run['difference']:.1e}" if "difference" in run else "")
    )


def growth(name: str, first: Result, last: Result) -> str:
    ratios = {"time": mean(last) / mean(first), "heap": last["heap_bytes"] / first["heap_bytes"]}
    ratios |= {key: last["steady"][key] / first["steady"][key] for key in ["messages", "bytes"]}
    figures = ", ".join(f"{key} {ratio:.3f}" for key, ratio in ratios.items())
    return f"{name}, {last['ranks']} ranks over {first['ranks']}: {figures}"


def model_times(results: Results) -> dict[int, float]:
    """The cost model in ms, by ranks. Only the simulation of 8 ranks calibrates it."""
    rate = results["model 8"]["fmas"] / mean(results["weak 8"])
    return {each["ranks"]: each["fmas"] / rate for each in series(results, "model")}


def plot(results: Results, folder: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    def draw(name: str, title: str, lines: list[tuple[str, str, dict[int, float]]]) -> None:
        figure = Figure(figsize=(7.5, 3.8), layout="constrained")
        axes = figure.subplots()
        for label, style, points in lines:
            axes.plot(list(points), list(points.values()), style, label=label)
        axes.set(title=title, xlabel="ranks", ylabel="ms a step", xscale="log")
        ticks = [8**k for k in range(1, 7) if any(8**k <= max(line[2]) for line in lines)]
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        if name == "strong":
            axes.set_yscale("log")
        else:
            axes.minorticks_off()
            axes.set_ylim(bottom=0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
        with rc_context({"svg.hashsalt": "cellfmm", "svg.fonttype": "none"}):
            figure.savefig(folder / f"scaling_{name}.svg", metadata={"Date": None})

    def times(found: list[Result], figure: str = "ms") -> dict[int, float]:
        return {run["ranks"]: mean(run, figure) for run in found}

    weak, strong = series(results, "weak"), series(results, "strong")
    if "weak 8" in results and "model 8" in results:
        lines = [
            ("simulated, tuned layout", "C0o-", times(weak)),
            ("simulated, tuned layout, computing alone", "C0.:", times(weak, "compute_ms")),
            ("modelled, tuned layout", "C0--", model_times(results)),
            ("simulated, a tree under a small top grid", "C1s-", times(series(results, "tree"))),
        ]
        draw("weak", f"Water, {ATOMS_PER_RANK:,} atoms a rank", lines)
    if strong:
        lines = [
            (f"simulated, forces {cross}", style, times([r for r in strong if r["cross"] == cross]))
            for cross, style in [("returned", "C0o-"), ("recomputed", "C1s-")]
        ]
        first = mean(strong[0]) * strong[0]["ranks"]
        ideal = {run["ranks"]: first / run["ranks"] for run in strong}
        lines = [line for line in lines if line[2]] + [("ideal", "k:", ideal)]
        draw("strong", f"Water, {strong[0]['atoms']:,} atoms", lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", help="runs whose names start so, such as 'weak' or 'strong 8' (all)")
    add("--folder", type=Path, default=BUILD / "scaling", help="for the results and the plots")
    add("--time-limit", type=int, default=900, metavar="SECONDS", help="for one run (900)")
    add("--mpiexec", default="mpiexec", help="the launcher of the real runs")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    store = arguments.folder / "scaling.json"
    results: Results = json.loads(store.read_text()) if store.exists() else {}
    for name, run in runs(Simulator(BUILD / "bin", arguments.time_limit), arguments.mpiexec):
        if name.startswith(tuple(arguments.names or [""])):
            if name not in results:
                results[name] = run()
                rows = [f"{json.dumps(key)}: {json.dumps(each)}" for key, each in results.items()]
                store.write_text("{\n" + ",\n".join(rows) + "\n}\n")
            print(summary(name, results[name]), flush=True)
    for name in ["weak", "tree"]:
        if len(found := series(results, name)) > 1:
            print(growth(name, found[0], found[-1]))
    if "weak 8" in results and "model 8" in results:
        for ranks, ms in model_times(results).items():
            print(f"modelled {ranks}: {ms:.3f} ms")
    plot(results, arguments.folder)


if __name__ == "__main__":
    try:
        main()
    except RunError as error:
        sys.exit(f"scaling.py: {error}")
