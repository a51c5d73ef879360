"""A result as a figure: the parameters' marginals against their priors, then the levels."""

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import InputError
from tiltwise.files import FilePath, check_writable, checked_path, replacing
from tiltwise.marginals import prior_density, prior_scores
from tiltwise.result import Result
from tiltwise.solving.ledger import Ledger

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 64

_DEFAULT_PANELS = 12
_BLUE, _GREY = "#2b6cb0", "#555555"
_SKEWED = 30  # the ratio of a positive parameter's extremes beyond which its axis is logarithmic


def plot(result: Result, parameters: Sequence[int | str] | None = None) -> Figure:
    """The figure is pyplot's, so that `plt.show()` and notebooks show it."""
    columns = _chosen(result, parameters)
    _require_matplotlib()
    from matplotlib import pyplot

    return _draw(pyplot.figure(), result, columns)


def check_plot_path(path: FilePath) -> None:
    _require_matplotlib()
    if _format(path) not in ("png", "pdf", "svg", "jpg", "jpeg"):
        raise InputError(f"can't draw {path}: its name must end in .png, .pdf, .svg or .jpg")
    check_writable(path)


def save_plot(result: Result, path: FilePath) -> None:
    """Needs no display."""
    from matplotlib.figure import Figure

    figure = _draw(Figure(), result, _chosen(result, None))
    with replacing(path) as file:
        figure.savefig(file, format=_format(path), dpi=130)


def _format(path: FilePath) -> str:
    return checked_path(path).suffix[1:].lower()


def _require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise InputError("a plot needs Matplotlib: pip install 'tiltwise[plot]'") from error


def _chosen(result: Result, parameters: Sequence[int | str] | None) -> list[int]:
    labels = result.parameter_labels
    if parameters is None:
        return sorted(np.argsort(-_information(result), kind="stable")[:_DEFAULT_PANELS].tolist())
    asked: list[Any] = [parameters] if isinstance(parameters, str | Integral) else list(parameters)
    if not 1 <= len(asked) <= MOST_PANELS:
        raise InputError(f"parameters must list 1 to {MOST_PANELS} of them, not {len(asked)}")
    for item in asked:
        if item not in labels and not (isinstance(item, Integral) and 0 <= int(item) < len(labels)):
            raise InputError(f"no parameter {item!r}; give names, or numbers below {len(labels)}")
    return [labels.index(item) if isinstance(item, str) else int(item) for item in asked]


def _information(result: Result) -> Array:
    """How far the data moved each parameter: a divergence between normal fits to the scores."""
    points, weights = result.sample.points, result.sample.weights
    if result.prior_quantiles is None:
        return np.zeros(points.shape[1])
    pairs = zip(result.prior_quantiles.T, points.T, strict=True)
    scores = np.transpose([prior_scores(*pair) for pair in pairs])
    mean = weights @ scores
    variance = weights @ np.square(scores - mean) + 1e-300
    return mean**2 + variance - np.log(variance)


def _draw(figure: Figure, result: Result, columns: list[int]) -> Figure:
    across = len(columns) if len(columns) <= 4 else 3 if len(columns) in (5, 6, 9) else 4
    down = -(-len(columns) // across)
    heights = 2.1 * down + 0.6, 3.0
    figure.set_size_inches(10, sum(heights))
    figure.set_layout_engine("constrained", w_pad=0.12)
    grid = figure.add_gridspec(2, height_ratios=heights)
    top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    for place, column in enumerate(columns, start=1):
        _marginal(top.add_subplot(down, across, place), result, column)
    top.legend(*top.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    top.legends[0].set_frame_on(False)
    total = result.sample.points.shape[1]
    shown = f"{len(columns)} of {total} parameters" if len(columns) < total else "Parameters"
    warning = "" if result.converged else "NOT CONVERGED. "
    size = result.sample.effective_size
    top.suptitle(f"{warning}{shown}, from an effective sample of {size:,.0f}")
    _levels(bottom.subplots(1, 3), result)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _marginal(axes: Axes, result: Result, column: int) -> None:
    values, weights = result.sample.points[:, column], result.sample.weights
    low, high = np.quantile(values, [0.001, 0.999], weights=weights, method="inverted_cdf")
    low, high = (low, high) if low < high else (low - abs(low) / 20 - 1e-300, high + abs(high) / 20)
    quantiles = None if result.prior_quantiles is None else result.prior_quantiles[:, column]
    logarithmic = quantiles is not None and _is_skewed(quantiles, low, high)
    bins = int(np.clip(1.8 * result.sample.effective_size ** (1 / 3), 8, 50))
    edges = (np.geomspace if logarithmic else np.linspace)(low, high, bins + 1)
    to_axis, from_axis = (np.log, np.exp) if logarithmic else (np.asarray, np.asarray)
    heights = np.histogram(values, edges, weights=weights)[0] / np.diff(to_axis(edges))
    axes.stairs(heights, edges, fill=True, color=_BLUE, alpha=0.75, label="posterior")
    ends = to_axis([low, high])
    if quantiles is not None:
        points, density = prior_density(to_axis(quantiles))
        axes.plot(from_axis(points), density, color=_GREY, linestyle="--", label="prior")
        ends = _view(ends, to_axis(quantiles))
    axes.set(xscale="log" if logarithmic else "linear", xlim=from_axis(ends), yticks=[])
    axes.set_ylim(0, 1.1 * heights.max())
    axes.set_xlabel(result.parameter_labels[column], parse_math=False)
    axes.spines["left"].set_visible(False)
    if logarithmic:
        axes.tick_params(which="minor", labelbottom=False)
    else:
        axes.locator_params(axis="x", nbins=4)
        axes.ticklabel_format(axis="x", scilimits=(-3, 4))


def _is_skewed(quantiles: Array, low: float, high: float) -> bool:
    """Whether both the prior and the posterior spread over decades."""
    lower, median, upper = np.quantile(quantiles, [0.3, 0.5, 0.7])
    return bool(
        quantiles[0] > 0 and high > _SKEWED * low > 0 and upper - median > 3 * (median - lower)
    )


def _view(posterior: Array, quantiles: Array) -> Array:
    """As much of the prior as leaves the posterior a quarter of the width."""
    width = posterior[1] - posterior[0]
    prior = np.quantile(quantiles, [0.2, 0.8])
    low = np.clip(prior[0], posterior[0] - 1.5 * width, posterior[0])
    high = np.clip(prior[1], posterior[1], posterior[1] + 1.5 * width)
    return np.array([low, high]) + 0.03 * (high - low) * np.array([-1, 1])


def _levels(panels: Any, result: Result) -> None:
    variance, ess, work = panels
    relative = np.array([_relative_variance(term.variance, result.sd) for term in result.terms])
    _terms(variance, result, np.where(relative > 0, relative, np.nan))
    variance.set(title="Variance of each term", ylabel="relative to the posterior's")
    if (relative > 0).any():
        variance.set_yscale("log")
    _terms(ess, result, np.array([term.ess for term in result.terms]))
    ess.set(title="Effective sample size", ylabel="fraction", ylim=(0, 1.05))
    if not all(term.samples for term in result.terms):
        ess.legend(frameon=False, fontsize="small", loc="lower right")
    _work(work, result.ledger)
    count = len(result.ledger.cost)
    for axes in panels:
        emulated = axes is not work and any(term.level < 0 for term in result.terms)
        ticks = [-1] * emulated + list(range(0, count, 1 + count // 12))
        axes.set_xticks(ticks, ["E" if tick < 0 else str(tick) for tick in ticks])
        axes.set(xlabel="level" + " (E: emulator)" * emulated, xlim=(ticks[0] - 0.6, count - 0.4))


def _terms(axes: Axes, result: Result, values: Array) -> None:
    levels = np.array([term.level for term in result.terms])
    sampled = np.array([term.samples > 0 for term in result.terms], dtype=bool)
    axes.plot(levels, values, color=_BLUE, linewidth=1)
    for chosen, face, label in ((sampled, _BLUE, "sampled"), (~sampled, "white", "predicted")):
        axes.plot(levels[chosen], values[chosen], "o", color=_BLUE, mfc=face, label=label)


def _work(axes: Axes, ledger: Ledger) -> None:
    below = np.zeros(len(ledger.cost))
    for name, phase in (ledger.phases or {"all": ledger}).items():
        axes.bar(range(len(below)), phase.solves * ledger.cost, bottom=below, label=name)
        below = below + phase.solves * ledger.cost
    axes.set(title="Work", ylabel="solves × cost", ylim=(0, 1.1 * (below.max() or 1)))
    axes.ticklabel_format(axis="y", scilimits=(-3, 4))
    axes.legend(frameon=False, fontsize="small")


def _relative_variance(variance: Array, sd: Array) -> float:
    """The largest over the quantity's components."""
    varies = np.ravel(sd) > 0
    return float((np.ravel(variance)[varies] / np.ravel(sd)[varies] ** 2).max(initial=0))
