"""Find a model's hyperparameters, from how its slopes change about a cloud of points."""

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.gauss_newton import Residuals, differences

MOST_GIVEN = 6

_PROBES = 4
_FEWEST_GOVERNED = 3  # parameters that matter, for each one given
_MATTERS = 0.3  # the effect of one posterior deviation, in units of the noise
_QUIETER = 30
_NUDGE = 1e-3
_LINEAR = 0.1  # the squared bend that may be left, in units of the noise
_PROGRESS = 0.5  # of that bend, with every three parameters given


class Bends:
    """`noise` masks the parameters that shape the likelihood, which are hyperparameters anyway."""

    def __init__(self, z: Array, residuals: Residuals, noise: np.ndarray) -> None:
        self.points, self._residuals, self._noise = z[:_PROBES], residuals, noise
        self.here, self.slopes = differences(residuals, self.points, z.shape[1])
        self._sd = z.std(axis=0)
        # An unknown noise may be far lower than it is in the cloud, and effects that much greater.
        self._units = self._sd * (_QUIETER if noise.any() else 1)
        self._effects = np.sqrt(np.square(self.slopes).sum(axis=2).mean(axis=0)) * self._units
        self._most = min(MOST_GIVEN, int((self._effects > _MATTERS).sum()) // _FEWEST_GOVERNED)
        self._inwards = np.where(self.points > z.mean(axis=0), -self._sd, self._sd)
        # Each coordinate comes from a point of its own: along a ridge, the bends would cancel.
        rows = np.arange(self.points.size).reshape(-1, _PROBES).T + _PROBES
        self._steps = np.take_along_axis(z, rows % len(z), axis=0) - self.points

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

    def rescalings(self) -> Array:
        """For the likeliest few scales of the prior, how far each rescales several other effects.

        That is the change in their logarithms, as the scale moves by one posterior deviation.
        """
        found, sizes = np.zeros(len(self._noise)), np.linalg.norm(self.slopes, axis=2) + 1e-300
        room = max(self._most - self._noise.sum(), 0)
        others = ~self._noise & (self._effects > _MATTERS)
        for index in np.argsort(-self._couplings(), kind="stable")[: MOST_GIVEN * (room > 0)]:
            alone = np.arange(len(found)) == index
            slopes = differences(self._residuals, self.points + alone * self._inwards, len(found))
            changes = np.log((np.linalg.norm(slopes[1], axis=2) + 1e-300) / sizes)
            changes = np.abs(np.median(changes * np.sign(self._inwards[:, [index]]), axis=0))
            found[index] = np.sort(changes * (others & ~alone))[-_FEWEST_GOVERNED]
        found[self._noise] = 0
        found[np.argsort(-found)[room:]] = 0
        return found

    def vanish(self, given: np.ndarray) -> bool:
        return bool(self._bends(~given).sum() <= _LINEAR)

    @np.errstate(all="ignore")
    def _couplings(self) -> Array:
        """How much each parameter changes the others' joint effect, relative to that effect."""
        dimension, couplings = len(self._noise), []
        signs = np.where(self._steps > 0, 1, -1) * ~self._noise
        for point, inwards, sign, slopes in zip(
            self.points, self._inwards, signs, self.slopes, strict=True
        ):
            nudge = _NUDGE * sign * self._sd * _evened(np.linalg.norm(slopes, axis=1) * self._sd)
            nudges, moved = nudge * (1 - np.eye(dimension)), point + np.diag(inwards)
            changes = self._residuals(moved + nudges) - self._residuals(moved) - nudges @ slopes
            couplings.append(np.linalg.norm(changes, axis=1) / np.linalg.norm(nudge @ slopes))
        return np.median(np.nan_to_num(couplings), axis=0) * ~self._noise

    def _bends(self, sizes: np.ndarray) -> Array:
        """The squared change in each parameter's effect, with all moving so many deviations."""
        moved = differences(self._residuals, self.points + sizes * self._steps, len(sizes))[1]
        return np.square(moved - self.slopes).sum(axis=2).mean(axis=0) * (sizes * self._units) ** 2


def _evened(effects: Array) -> Array:
    """Factors that cut the greater effects down to the usual one."""
    effects = effects + 1e-300
    return np.minimum(np.median(effects[effects > 1e-3 * effects.max()]) / effects, 1)
