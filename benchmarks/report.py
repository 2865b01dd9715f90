"""Shows the comparison as a table and as a plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from programs import Run

TITLES = {"gromacs": "GROMACS", "cellfmm": "cellfmm"}
COLOURS = {"gromacs": "#999999", "cellfmm": "#0072b2"}


@dataclass(frozen=True)
class Comparison:
    """One system on one number of cores."""

    system: str
    cores: int
    runs: dict[str, list[Run]]  # by program: the best round of each layout, the fastest first

    @property
    def atoms(self) -> int:
        return next(iter(self.runs.values()))[0].atoms

    @property
    def ratio(self) -> float | None:
        """How many times as fast as GROMACS cellfmm is."""
        if self.runs.keys() != TITLES.keys():
            return None
        return self.runs["gromacs"][0].ms_per_step / self.runs["cellfmm"][0].ms_per_step

    @property
    def title(self) -> str:
        return f"{self.system}, {self.atoms:,} atoms, {self.cores} core{'s' * (self.cores > 1)}"


def table(comparison: Comparison) -> str:
    ratio = comparison.ratio
    lines = [
        comparison.title + ("" if ratio is None else f": {ratio:.2f} times as fast as GROMACS"),
        "           ranks threads  steps   ms/step  force error  peak MB",
    ]
    for program, runs in comparison.runs.items():
        lines += [
            f"  {TITLES[program]:<8}{run.ranks:>6}{run.threads:>8}{run.steps:>7}"
            f"{run.ms_per_step:>10.3f}{run.force_error:>13.3g}{run.peak_rss_mb:>9.0f}"
            for run in runs
        ]
    if "cellfmm" in comparison.runs:
        report = comparison.runs["cellfmm"][0].report
        lines.append(
            "  cellfmm: set-up {setup_s:.2f} s, cells {cells}, depth {depth}, order {order}; "
            "ms/step by phase:".format(**report)
        )
        lines += [f"    {phase:<27}{ms:>10.3f}" for phase, ms in report["phases"].items()]
    return "\n".join(lines) + "\n"


def plot(comparisons: Sequence[Comparison], caption: str, path: Path) -> None:
    """Time is per atom, so that systems of all sizes share one axis. Needs matplotlib."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8.5, 1.3 + 0.55 * len(comparisons)), layout="constrained")
    axes = figure.subplots()
    programs = list(comparisons[0].runs)
    height = 0.8 / len(programs)
    for place, program in enumerate(programs):
        times = [each.runs[program][0].ms_per_step for each in comparisons]
        bars = axes.barh(
            [row - 0.4 + (place + 0.5) * height for row in range(len(comparisons))],
            [1000 * ms / each.atoms for ms, each in zip(times, comparisons, strict=True)],
            height,
            color=COLOURS[program],
            label=TITLES[program],
        )
        labels = [
            f"{ms:.1f} ms" + (f", {each.ratio:.2f}×" if each.ratio and program == "cellfmm" else "")
            for ms, each in zip(times, comparisons, strict=True)
        ]
        axes.bar_label(bars, labels, padding=3, fontsize=9)
    axes.set_yticks(range(len(comparisons)), [each.title for each in comparisons])
    axes.invert_yaxis()
    axes.margins(x=0.3)
    axes.set_xlabel("µs per step and atom (less is better)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=2, frameon=False)
    figure.suptitle(caption, fontsize=10)
    # The same figures give the same bytes.
    with rc_context({"svg.hashsalt": "cellfmm", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
