"""Find seams near the posterior: places where a model's outputs jump, or bend sharply.

They are sought in the outputs, since the scatter of a log likelihood in many directions hides them.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tiltwise.checks import Array
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.polynomial import fit_linear
from tiltwise.numerics.weights import distinct_rows
from tiltwise.solving.solver import failed

_LINES = 10
_STATIONS = np.linspace(-0.25, 1.25, 16)  # from an ordinary point to an odd one
_SHARP = 5.0  # a second difference, relative to those two and three stations away
_REACH = 3.0  # stations over which a bend is followed, to see if it matters
_BESIDE = np.arange(-2, 3)


class Scale(NamedTuple):
    """Measures changes of the outputs in nats, and in the quantity's posterior deviations."""

    model: BaseLevel
    sd: Array

    @staticmethod
    def of(model: BaseLevel, sample: Cloud) -> Scale:
        values = np.nan_to_num(model.scorer.quantity(sample.z, model.predicted(sample).outputs))
        sizes = np.abs(values).max(axis=0) + 1e-290  # their squares may overflow
        return Scale(model, sizes * ((values / sizes).std(axis=0) + 1e-9))

    def effects(self, cloud: Cloud, outputs: Array) -> tuple[Array, Array]:
        """The rise in log likelihood, and the quantity's move, from a cloud's predicted outputs."""
        scorer = self.model.scorer
        before, after = (scorer.quantity(cloud.z, o) for o in (cloud.outputs, outputs))
        with np.errstate(invalid="ignore", over="ignore"):
            rises = scorer.probe(scorer.problem.prior_map(cloud.z), outputs) - cloud.log_likelihood
            moves = np.abs(after - before) / self.sd
        return np.nan_to_num(rises), np.nan_to_num(moves).max(axis=1)

    def matters(self, cloud: Cloud, changes: Array) -> np.ndarray:
        cloud = self.model.predicted(cloud)
        effects = [self.effects(cloud, cloud.outputs + sign * changes) for sign in (1, -1)]
        return np.abs(effects).max(axis=(0, 1)) > 1


def beside_seams(
    scale: Scale, live: Cloud, outside: Cloud, least: float, rng: np.random.Generator
) -> Cloud:
    """Points on both sides of the seams that matter, between a `live` sample and points outside.

    On one side at least, the log likelihood must be above the `least`.
    """
    starts, ends = _ordinary_and_odd(scale, live, outside, rng)
    if len(starts) == 0:
        return live[:0]
    z = starts[:, None] + _STATIONS[:, None] * (ends - starts)[:, None]
    lines = scale.model(z.reshape(-1, z.shape[2]))
    spikes = _spikes(lines.outputs.reshape(*z.shape[:2], -1)).reshape(lines.outputs.shape)
    rows = np.flatnonzero(spikes.any(axis=1))
    if rows.size:
        rows = rows[scale.matters(lines[rows], _REACH * spikes[rows])]
    line, station = np.divmod(rows, len(_STATIONS))
    stations = np.clip(station[:, None] + _BESIDE, 0, len(_STATIONS) - 1)
    around = line[:, None] * len(_STATIONS) + stations
    beside = lines[np.unique(around[(lines.log_likelihood[around] > least).any(axis=1)])]
    return beside[~failed(beside.outputs)]


def _ordinary_and_odd(
    scale: Scale, live: Cloud, outside: Cloud, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Pairs of points. At the second, some output is far from its median or from a linear fit."""
    live = live[distinct_rows(live.z)]
    points = Cloud.join([live, outside])
    inputs = scale.model.solver.problem.prior_map.natural(points.z)
    residuals = fit_linear(inputs, points.outputs, np.ones(len(points))).held_out
    oddness = np.maximum(_in_median_deviations(residuals), _in_median_deviations(points.outputs))
    odd, open_ = list[tuple[int, int]](), np.ones(oddness.shape[1], dtype=bool)
    left = oddness * scale.matters(points, residuals)[:, None]
    # Outputs take turns, so that one seam can't hide another.
    while len(odd) < _LINES and left.any():
        open_ |= not open_.any()
        row, output = np.divmod(int(np.argmax(left * (open_ + 1e-30))), len(open_))
        odd.append((row, output))
        open_ &= left[row] < left.max(axis=0) / 2
        left[row] = 0
    rows, outputs = np.array(odd, dtype=int).reshape(-1, 2).T
    ordinary = np.argsort(oddness[: len(live), outputs], axis=0)
    picks = rng.integers(len(live) // 2 + 1, size=len(rows))
    return live.z[ordinary[picks, np.arange(len(rows))]], points.z[rows]


def _in_median_deviations(values: Array) -> Array:
    deviations = np.abs(values - np.median(values, axis=0))
    return deviations / (np.median(deviations, axis=0) + 1e-3 * deviations.max(axis=0) + 1e-300)


def _spikes(outputs: Array) -> Array:
    """Second differences along axis 1, but zero unless they stand out from those on both sides."""
    bends = np.pad(np.nan_to_num(np.diff(outputs, 2, axis=1)), ((0, 0), (1, 1), (0, 0)))
    sizes = np.abs(bends)
    around = sliding_window_view(np.pad(sizes, ((0, 0), (3, 3), (0, 0))), 7, axis=1)
    sharp = (sizes > _SHARP * around[..., [0, 1, 5, 6]].max(axis=3)) & (sizes == around.max(axis=3))
    sharp[:, :3] = sharp[:, -3:] = False  # there, steep growth would pass for a seam
    return bends * sharp
