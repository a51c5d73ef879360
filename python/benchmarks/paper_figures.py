"""The figures of docs/published-methods.md."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from paper_runs import DEFAULT, STUDIES
from paper_tables import Findings

from tiltwise.problems import BENCHMARKS

# Okabe and Ito's colours, with markers that tell the methods apart in grey too.
STYLES: dict[str, dict[str, Any]] = {
    "MLSMC": {"color": "#e69f00", "marker": "s"},
    "MLSMC, adaptive sweeps": {"color": "#d55e00", "marker": "D", "linestyle": "--"},
    "LightSB": {"color": "#009e73", "marker": "^"},
    "TransportMH": {"color": "#0072b2", "marker": "o"},
    DEFAULT: {"color": "#000000", "marker": "P"},
}
COSTS = {"work": "mean work", "seconds": "mean CPU seconds"}


def draw_errors(findings: Findings, path: Path) -> None:
    figure = Figure(figsize=(10, 6.2), layout="constrained")
    grid = figure.subplots(len(COSTS), len(STUDIES), sharey="col", squeeze=False)
    for row, (cost, label) in zip(grid, COSTS.items(), strict=True):
        for axes, (name, study) in zip(row, STUDIES.items(), strict=True):
            axes.axhline(BENCHMARKS[name].rtol, color="grey", ls=":", label="published target")
            for method, style in STYLES.items():
                curve = findings.curve(name, method)
                points = [(runs[cost].mean(), runs.rmse, runs.rmse_error) for runs in curve]
                axes.errorbar(*zip(*points, strict=True), label=method, markersize=5, **style)
            axes.set(xscale="log", yscale="log", xlabel=label, title=study.title)
        row[0].set_ylabel("relative RMSE")
    _save(figure, path)


def draw_spreads(findings: Findings, path: Path) -> None:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    row = figure.subplots(1, len(STUDIES), squeeze=False)[0]
    for axes, (name, study) in zip(row, STUDIES.items(), strict=True):
        for method, style in STYLES.items():
            if method != DEFAULT:  # its levels are corrected, so its terms are other quantities
                axes.plot(findings.main(name, method).spreads, label=method, markersize=5, **style)
        axes.set(yscale="log", xlabel="level", title=study.title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    row[0].set_ylabel("sd of the term / posterior mean")
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
        for axis in (axes.xaxis, axes.yaxis):
            # Under two decades, the powers of ten alone may be a single tick.
            if axis.get_scale() == "log" and np.ptp(np.log10(axis.get_view_interval())) < 2:
                axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axis.set_major_formatter(lambda x, _: f"{x:g}".replace("e+0", "e"))
                axis.set_minor_formatter(NullFormatter())
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    figure.savefig(path, dpi=90)
