"""A frame for a model that is linear once a few of its parameters are given.

Those are mostly the unknown scales of a prior. They make funnels in many directions at once, but
given them, a Laplace approximation of all the others is exact.
"""

from dataclasses import replace

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.conditional import conditional_frame
from tiltwise.numerics.frame import Frame
from tiltwise.numerics.gauss_newton import Residuals, differences
from tiltwise.numerics.regression import left_singular

_PROBES = 4
_MOST_GIVEN = 6
_FEWEST_GOVERNED = 3  # parameters that matter, for each one given
_MATTERS = 0.3  # the effect of one posterior deviation, in units of the noise
_QUIETER = 30
_MOSTLY, _SCALED = 3, 0.15  # how far a scale cuts the bends, and changes the other slopes
_LINEAR = 0.1  # the squared bend that may be left, in units of the noise
_PROGRESS = 0.5  # of that bend, with every three parameters given
_INFORMED = 0.01  # what the data add to the precision, at least
_MOST_INFORMED = 128


def hierarchical(informed: Array, z: Array, residuals: Residuals, given: np.ndarray) -> Frame:
    """A frame for the cloud z, whose model is linear once the masked parameters are `given`.

    The columns of `informed` span the directions where the cloud differs from the prior. There is
    no layer if the data inform too many.
    """
    slopes = differences(residuals, z[: 4 * _PROBES], len(given))[1]
    # A parameter that only the likelihood reads, such as a noise level, is not conditioned either.
    given = given | (~slopes.any(axis=(0, 2)) & (np.square(informed).sum(axis=1) > 0.5))
    slopes[:, given] = 0
    axes, strengths = left_singular(np.hstack(list(slopes)) / np.sqrt(len(slopes)))
    thin = np.linalg.qr(axes[:, strengths > _INFORMED])[0]  # weak axes are only nearly orthogonal
    if not 0 < thin.shape[1] <= _MOST_INFORMED:
        return Frame(informed)
    basis = np.hstack([np.eye(len(given))[:, given], thin])
    wide = int(given.sum())
    return replace(conditional_frame(basis, wide, np.ones(thin.shape[1]), z, residuals), mixed=wide)


class Bends:
    """How a model's slopes change about the cloud z. `noise` masks the parameters of its level."""

    def __init__(self, z: Array, residuals: Residuals, noise: np.ndarray) -> None:
        self._points, self._residuals, self._noise = z[:_PROBES], residuals, noise
        # An unknown noise may be far lower than it is in the cloud, and effects that much greater.
        self._sd = z.std(axis=0) * (_QUIETER if noise.any() else 1)
        self._slopes = differences(residuals, self._points, z.shape[1])[1]
        # Each coordinate comes from a point of its own: along a ridge, the bends would cancel.
        rows = np.arange(self._points.size).reshape(-1, _PROBES).T + _PROBES
        self._steps = np.take_along_axis(z, rows % len(z), axis=0) - self._points

    def hyperparameters(self) -> np.ndarray:
        """A mask of the few parameters that leave the model linear; none, if it takes many.

        With unknown noise, one scale that leaves it nearly linear will do.
        """
        # With all effects made equal, the greatest bend is that of the parameter that bends most.
        effects = np.sqrt(np.square(self._slopes).sum(axis=2).mean(axis=0)) * self._sd + 1e-300
        evened = np.minimum(np.median(effects[effects > 1e-3 * effects.max()]) / effects, 1)
        given = self._noise.copy()
        most = min(_MOST_GIVEN, int((effects > _MATTERS).sum()) // _FEWEST_GOVERNED)
        left, otherwise = [self._bends(~given).sum()], np.zeros_like(given)
        while left[-1] > _LINEAR:
            stalled = len(left) > 3 and left[-1] > _PROGRESS * left[-4]
            if stalled or given.sum() >= most:
                return otherwise
            given[self._bends(evened * ~given).argmax()] = True
            left.append(self._bends(~given).sum())
            if self._noise.any() and len(left) == 2 and left[0] > _MOSTLY * left[1]:
                otherwise = given & self._scales_the_rest(given)
        for index in np.flatnonzero(given):  # a later choice can make an earlier one needless
            given[index] = False
            given[index] = not self.vanish(given)
        return given

    def vanish(self, given: np.ndarray) -> bool:
        return bool(self._bends(~given).sum() <= _LINEAR)

    def _scales_the_rest(self, given: np.ndarray) -> bool:
        moved = self._points + (given & ~self._noise) * self._steps
        changes = differences(self._residuals, moved, len(given))[1] - self._slopes
        sizes, changed = (np.square(s[:, ~given]).sum(axis=(0, 2)) for s in (self._slopes, changes))
        return bool(np.mean(changed > _SCALED**2 * sizes) > 0.5)

    def _bends(self, sizes: np.ndarray) -> Array:
        """The squared change in each parameter's effect, with all moving so many deviations."""
        moved = differences(self._residuals, self._points + sizes * self._steps, len(sizes))[1]
        return np.square(moved - self._slopes).sum(axis=2).mean(axis=0) * (sizes * self._sd) ** 2
