"""Laplace approximations in some coordinates, given the others, for many points at once."""

from collections.abc import Callable

import numpy as np

from tiltwise.checks import Array

_MOST_STEPS, _MOST_FAILURES = 12, 2
_LONGEST_STEP = 1.5
_DIFFERENCE = 1e-3
_AS_PREDICTED = 0.5  # how far the residuals may stray from a linear model's, in the last step

Residuals = Callable[[Array], Array]  # at rows: half their sum of squares is the misfit


def laplace(residuals: Residuals, starts: Array, spare: Array) -> tuple[Array, Array]:
    """Modes and precisions of each row's first len(spare) coordinates, whose prior is N(0, I).

    Those start at `spare` if their own solve fails. Where failed solves bar the way, the mode is
    that of the model as linearised short of them.
    """
    points, rows, free = starts.copy(), np.arange(len(starts)), len(spare)
    here, slopes = differences(residuals, points, free)
    if (lost := ~here.any(axis=1)).any():
        points[lost, :free] = spare
        here[lost], slopes[lost] = differences(residuals, points[lost], free)
    radii = np.full(len(points), _LONGEST_STEP * max(np.sqrt(free) / 2, 1))
    failures = np.zeros(len(points))
    for _ in range(_MOST_STEPS):
        steps, whole = _steps(points[rows, :free], here[rows], slopes[rows], radii[rows])
        tried = points[rows]
        tried[:, :free] += steps
        there = residuals(tried)
        with np.errstate(over="ignore", invalid="ignore"):
            better = _misfits(tried, there) <= _misfits(points[rows], here[rows])
            surprises = there - here[rows] - (steps[:, None] @ slopes[rows])[:, 0]
            arrived = whole & (np.linalg.norm(surprises, axis=1) < _AS_PREDICTED)
        failures[rows] += np.isnan(there).any(axis=1)
        arrived |= failures[rows] == _MOST_FAILURES
        points[rows[better]] = tried[better]
        radii[rows[~better]] = np.linalg.norm(steps[~better], axis=1) / 3
        rows, moved = rows[~arrived & slopes[rows].any(axis=(1, 2))], rows[better & ~arrived]
        if rows.size == 0:
            break
        if moved.size:
            here[moved], slopes[moved] = differences(residuals, points[moved], free)
    barred, modes = failures == _MOST_FAILURES, points[:, :free]
    endless = np.full(barred.sum(), np.inf)
    modes[barred] += _steps(modes[barred], here[barred], slopes[barred], endless)[0]
    return modes, _precisions(slopes)


def differences(residuals: Residuals, t: Array, count: int) -> tuple[Array, Array]:
    """Residuals (n, m), and their slopes (n, count, m). Both are zero where a solve fails."""
    offsets = _DIFFERENCE * np.eye(count + 1, t.shape[1], -1)
    found = residuals((t[:, None] + offsets).reshape(-1, t.shape[1])).reshape(len(t), count + 1, -1)
    found[~(np.abs(found) < 1e50).all(axis=(1, 2))] = 0
    return found[:, 0], (found[:, 1:] - found[:, :1]) / _DIFFERENCE


def _steps(points: Array, here: Array, slopes: Array, radii: Array) -> tuple[Array, np.ndarray]:
    """Levenberg–Marquardt steps within the `radii`, and which of them needed no damping."""
    gradients, precisions = points[..., None] + slopes @ here[..., None], _precisions(slopes)
    steps = -np.linalg.solve(precisions, gradients)[..., 0].astype(float)
    far = np.linalg.norm(steps, axis=1) > radii
    dampings = np.linalg.norm(gradients[far], axis=1) / (radii[far, None] + 1e-12)
    damped = precisions[far] + dampings[..., None] * np.eye(points.shape[1])
    steps[far] = -np.linalg.solve(damped, gradients[far])[..., 0]
    return steps, ~far


def _precisions(slopes: Array) -> Array:
    curvatures = slopes @ slopes.swapaxes(1, 2)
    return curvatures + np.eye(slopes.shape[1]) * (1 + 1e-12 * curvatures)


def _misfits(points: Array, residuals: Array) -> Array:
    return np.square(points).sum(axis=1) + np.square(residuals).sum(axis=1)
