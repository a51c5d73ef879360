"""Fit a skewed bell to a log density of coordinates c, as a function of a few scales h.

Along each of its axes, the bell has the density's peak, and matches its fall some way out on both
sides. That takes values alone, and no smoothness. It is exact for independent log-normal terms, and
for a Gaussian whose principal axes do not turn with h. The coordinates should be centred on the
region that matters, and of order 1 there.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from tiltwise.checks import Array
from tiltwise.numerics.lattice import interpolant
from tiltwise.numerics.regression import spread

_REACH = 3.0  # deviations: a Gaussian matched so far out suits heavier tails too
_FALL = _REACH**2 / 2
_REGION = 100.0  # the deviation of a wide Gaussian factor, which gives every density a peak
_FAR = 30.0  # far enough out that no heavy tail looks convex
_NODES = 3  # for each deviation of a scale
_MOST_STEPS = 24
_AS_PREDICTED = 0.02  # nats
_SETTLED = 0.03  # a change in the logarithm of a width
_STEP, _ROUNDING = 0.3, 1e-6  # of the differences that give a curvature
_MOST_NUMBERS = 2**20

LogDensity = Callable[[Array, Array], Array]  # of rows of h, and of c


class Bell:
    """`scales` holds typical rows of h, from the one of least density to the one of most."""

    @np.errstate(all="ignore")
    def __init__(self, log_density: LogDensity, scales: Array, size: int) -> None:
        self._log_density = log_density
        self._lattice = interpolant(self._fits, scales.mean(axis=0), spread(scales) / _NODES)
        scales = scales[[-1, len(scales) // 2]]
        axes = linalg.eigh(*(_curvature(log_density, h, size) for h in scales))[1]
        self._axes = (axes / np.linalg.norm(axes, axis=0)).T
        self._duals = np.linalg.inv(self._axes)
        self._start, self._spans = np.zeros(size), np.ones(size)
        self._confining = np.full(size, _REGION**-2)
        self._confining += 1.2 * self._convexities(scales)
        self._start, behind, ahead = self._fitted(scales[:1])[0]
        self._spans = np.exp(np.minimum(behind, ahead))

    def residuals(self, h: Array, c: Array) -> Array:
        """Half their sum of squares is the bell's fall from its peak."""
        new = np.append(True, (h[1:] != h[:-1]).any(axis=1))  # differences repeat each row of h
        peaks, behind, ahead = self._lattice(h[new])[new.cumsum() - 1].swapaxes(0, 1)
        offsets, skews = c @ self._duals - peaks, ahead - behind
        skews = np.where(np.abs(skews) < _ROUNDING, _ROUNDING, skews)
        stretched = 1 + offsets * np.exp(-ahead) * np.expm1(skews)
        # The logarithm goes on straight before it meets its pole.
        curved = np.maximum(stretched, np.exp(-2 * np.abs(skews)))
        return _REACH * (np.log(curved) + (stretched - curved) / curved) / skews

    @np.errstate(all="ignore")
    def _fits(self, h: Array) -> Array:
        piece = max(_MOST_NUMBERS // len(self._axes) ** 2, 1)
        return np.concatenate([self._fitted(h[at : at + piece]) for at in range(0, len(h), piece)])

    def _convexities(self, h: Array) -> Array:
        """How fast it rises far out on each axis, as one that cancels a prior does."""
        origins = np.zeros((len(h), len(self._axes)))
        ends = self._along(h, origins, origins[:, None] + [[-_FAR], [_FAR]])
        rises = (ends - self._values(h, origins[:, None])).sum(axis=0) / _FAR**2
        return np.nan_to_num(rises, posinf=0).max(axis=0, initial=0)

    def _fitted(self, h: Array) -> Array:
        """For each row: the peak, and the log widths behind it and ahead of it, along the axes."""
        peaks, widths = self._climbed(h)
        return np.concatenate([peaks[:, None], self._log_widths(h, peaks, widths)], axis=1)

    def _climbed(self, h: Array) -> tuple[Array, Array]:
        """Peaks and rough widths, by parabolas along each axis, or by steps where those mislead."""
        peaks, spans = (np.tile(row, (len(h), 1)) for row in (self._start, self._spans))
        widths, rows = spans.copy(), np.arange(len(h))
        for _ in range(_MOST_STEPS):
            peak, span = peaks[rows], spans[rows]
            top = self._values(h[rows], peak[:, None])
            behind, ahead = self._along(h[rows], peak, np.stack([-span, span], 1)) - top
            bends = -(behind + ahead)
            concave = np.isfinite(bends) & (bends > 0)
            vertex = np.where(concave, span * (ahead - behind) / bends / 2, 0)
            gain = self._along(h[rows], peak, vertex[:, None])[0] - top
            surprises = np.abs(gain - bends * np.square(vertex / span) / 2)
            gains = np.nan_to_num([0 * span, gain, behind, ahead], nan=0, posinf=0)
            best, hoped = gains.argmax(axis=0), gains.max(axis=0).sum(axis=1, keepdims=True)
            steps = np.choose(best, [0, vertex, -span, span])
            # Steps along all axes at once overshoot where the axes are not the principal ones.
            short = hoped - (self._values(h[rows], (peak + steps)[:, None]) - top)
            peaks[rows] += steps / np.fmax(1 + short / (hoped + _ROUNDING), 1)
            spans[rows] = np.where(best > 1, 2 * span, np.maximum(2 * np.abs(steps), span / 3))
            widths[rows] = np.where(concave, _REACH * span / np.sqrt(bends), widths[rows])
            arrived = (concave & (surprises < _AS_PREDICTED)).all(axis=1)
            rows = rows[~(arrived & (short[:, 0] < _AS_PREDICTED)) & np.isfinite(top[:, 0])]
            if rows.size == 0:
                break
        return peaks, widths

    def _log_widths(self, h: Array, peaks: Array, rough: Array) -> Array:
        """By secants in logarithms, which are exact for any power of the distance."""
        tops, logs = self._values(h, peaks[:, None]), np.log(np.stack([rough, rough], 1))
        lows, highs = logs - np.inf, logs + np.inf
        excesses, steps = np.full((2, *logs.shape), np.nan)
        rows = np.flatnonzero(np.isfinite(tops))
        for _ in range(_MOST_STEPS):
            if rows.size == 0:
                break
            here = logs[rows]
            falls = tops[rows] - self._along(h[rows], peaks[rows], np.exp(here) * [[-1], [1]])
            excess = np.log(np.maximum(falls, 0) / _FALL).swapaxes(0, 1)
            low = lows[rows] = np.where(excess < 0, here, lows[rows])
            high = highs[rows] = np.where(excess < 0, highs[rows], here)
            powers = np.nan_to_num((excess - excesses[rows]) / steps[rows], nan=2, posinf=2)
            there = here - np.clip(excess / np.maximum(powers, 0.3), -3, 3)
            margin = np.nan_to_num(high - low, posinf=0) / 4  # or it could bounce from end to end
            inside = np.where(excess < 0, there <= high - margin, there >= low + margin)
            there = np.where(inside, there, (low + high) / 2)
            logs[rows] = there = np.where(np.abs(steps[rows]) < _SETTLED, here, there)
            excesses[rows], steps[rows] = excess, there - here
            rows = rows[np.abs(there - here).max(axis=(1, 2)) > _SETTLED]
        return logs

    def _along(self, h: Array, points: Array, shifts: Array) -> Array:
        """Values as each axis alone is shifted: (sets, rows, axes), from (rows, sets, axes)."""
        count, sets, size = shifts.shape
        moved = points[:, None, None] + shifts[..., None] * np.eye(size)
        values = self._values(h, moved.reshape(count, -1, size))
        return values.reshape(count, sets, size).swapaxes(0, 1)

    def _values(self, h: Array, points: Array) -> Array:
        """`points` has shape (rows of h, points, axes)."""
        c = points.reshape(-1, len(self._axes)) @ self._axes
        values = self._log_density(np.repeat(h, points.shape[1], axis=0), c)
        return values.reshape(len(h), -1) - np.square(points) @ self._confining / 2


def _curvature(log_density: LogDensity, h: Array, size: int) -> Array:
    """Minus the Hessian at c = 0, made positive definite."""
    steps = _STEP * np.eye(size + 1, size, -1)
    pairs = np.triu_indices(size + 1)
    values = np.zeros((size + 1, size + 1))
    c = steps[pairs[0]] + steps[pairs[1]]
    values[pairs] = values[pairs[::-1]] = log_density(np.tile(h, (len(c), 1)), c)
    bends = (values[:1, 1:] + values[1:, :1] - values[1:, 1:] - values[0, 0]) / _STEP**2
    # Independent noise keeps its own axes, the only ones along which its tails show.
    bends = np.where(np.isfinite(bends) & (np.abs(bends) > _ROUNDING), bends, 0)
    strengths, axes = np.linalg.eigh(bends)
    return axes * (np.abs(strengths) + _ROUNDING * (1 + np.abs(strengths).max())) @ axes.T
