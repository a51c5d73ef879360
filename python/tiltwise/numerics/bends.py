"""Find a model's hyperparameters, from how its slopes change about a cloud of points."""

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.gauss_newton import Residuals, differences

MOST_GIVEN = 6

_PROBES = 4
_FEWEST_GOVERNED = 3  # parameters that matter, for each one given
_MATTERS = 0.3  # the effect of one posterior deviation, in units of the noise
_QUIETER = 30
_SCALED = 0.08  # the change in a slope that a scale makes in one posterior deviation
_NEARLY_INFORMED = 0.03  # the effect of one prior deviation, in units of the noise
_NUDGE = 1e-3
_LINEAR = 0.1  # the squared bend that may be left, in units of the noise
_PROGRESS = 0.5  # of that bend, with every three parameters given


class Bends:
    """`noise` masks the parameters that shape the likelihood, which are hyperparameters anyway."""

    def __init__(self, z: Array, residuals: Residuals, noise: np.ndarray) -> None:
        self._points, self._residuals, self._noise = z[:_PROBES], residuals, noise
        self._sd, self._slopes = z.std(axis=0), differences(residuals, self._points, z.shape[1])[1]
        # An unknown noise may be far lower than it is in the cloud, and effects that much greater.
        self._units = self._sd * (_QUIETER if noise.any() else 1)
        self._effects = np.sqrt(np.square(self._slopes).sum(axis=2).mean(axis=0)) * self._units
        self._most = min(MOST_GIVEN, int((self._effects > _MATTERS).sum()) // _FEWEST_GOVERNED)
        self._inwards = np.where(self._points > z.mean(axis=0), -self._sd, self._sd)
        # Each coordinate comes from a point of its own: along a ridge, the bends would cancel.
        rows = np.arange(self._points.size).reshape(-1, _PROBES).T + _PROBES
        self._steps = np.take_along_axis(z, rows % len(z), axis=0) - self._points

    def linearising(self) -> np.ndarray:
        """A mask of the few parameters that leave the model linear; none, if it takes many."""
        # With all effects made equal, the greatest bend is that of the parameter that bends most.
        evened, given = _evened(self._effects), np.zeros_like(self._noise)
        left = [self._bends(~given).sum()]
        while left[-1] > _LINEAR:
            stalled = len(left) > 3 and left[-1] > _PROGRESS * left[-4]
            if stalled or given.sum() >= self._most:
                return np.zeros_like(given)
            given[self._bends(evened * ~given).argmax()] = True
            left.append(self._bends(~given).sum())
        for index in np.flatnonzero(given):  # a later choice can make an earlier one needless
            given[index] = False
            given[index] = not self.vanish(given)
        return given

    def rescaling(self) -> np.ndarray:
        """A mask of the noise's parameters, and of those that rescale several others' effects."""
        given = self._noise.copy()
        for index in np.argsort(-self._couplings(), kind="stable")[:MOST_GIVEN]:
            if given.sum() >= self._most:
                break
            moved = self._points + self._inwards * (np.arange(len(given)) == index)
            changes = differences(self._residuals, moved, len(given))[1] - self._slopes
            sizes, changed = (np.linalg.norm(s, axis=2) for s in (self._slopes, changes))
            governed = (changed > _SCALED * sizes).mean(axis=0) > 0.5
            governed[index] = False
            given[index] |= (
                governed & ~given & (self._effects > _MATTERS)
            ).sum() >= _FEWEST_GOVERNED
        return given

    def rank(self) -> int:
        """How many directions the data would inform, if the noise were somewhat lower."""
        strengths = np.linalg.svdvals(self._slopes[:, ~self._noise])
        return int(np.median((strengths > _NEARLY_INFORMED).sum(axis=1)))

    def vanish(self, given: np.ndarray) -> bool:
        return bool(self._bends(~given).sum() <= _LINEAR)

    @np.errstate(all="ignore")
    def _couplings(self) -> Array:
        """How much each parameter changes the others' joint effect, relative to that effect."""
        dimension, couplings = len(self._noise), []
        signs = np.where(self._steps > 0, 1, -1) * ~self._noise
        for point, inwards, sign, slopes in zip(
            self._points, self._inwards, signs, self._slopes, strict=True
        ):
            nudge = _NUDGE * sign * self._sd * _evened(np.linalg.norm(slopes, axis=1) * self._sd)
            nudges, moved = nudge * (1 - np.eye(dimension)), point + np.diag(inwards)
            changes = self._residuals(moved + nudges) - self._residuals(moved) - nudges @ slopes
            couplings.append(np.linalg.norm(changes, axis=1) / np.linalg.norm(nudge @ slopes))
        return np.median(np.nan_to_num(couplings), axis=0) * ~self._noise

    def _bends(self, sizes: np.ndarray) -> Array:
        """The squared change in each parameter's effect, with all moving so many deviations."""
        moved = differences(self._residuals, self._points + sizes * self._steps, len(sizes))[1]
        return np.square(moved - self._slopes).sum(axis=2).mean(axis=0) * (sizes * self._units) ** 2


def _evened(effects: Array) -> Array:
    """Factors that cut the greater effects down to the usual one."""
    effects = effects + 1e-300
    return np.minimum(np.median(effects[effects > 1e-3 * effects.max()]) / effects, 1)
