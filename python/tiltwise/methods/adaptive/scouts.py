"""Look for modes that tempering has lost.

Tempering follows the mass, and a narrow mode may hold next to none until the last steps. A climber
that starts anywhere in its basin finds it all the same.
"""

from collections.abc import Callable

import numpy as np

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.tempering import Tempering

_USUAL_STEPS, _MOST_STEPS = 7, 16
_FEWEST, _MOST = 12, 128
_DIFFERENCE = 1e-4
_DAMPINGS = np.array([0, 1e-4, 1e-2, 1])  # relative to the greatest curvature
_LENGTHS = 0.4 ** np.arange(4)  # relative to the radius in which a linear model is trusted
_SIDEWAYS = np.append(0, np.outer([1, -1], 0.7 * 0.45 ** np.arange(7)))
_LONGEST = 1.0
_ARRIVED = 0.3  # nats
_NEGLIGIBLE = 8.0  # nats of mass
_SETTLERS = 128


class Scouts:
    """Independent Gauss–Newton climbers, which start from rows z and end in `cloud`.

    `measure` puts changes of the outputs in units of the noise.
    """

    def __init__(self, model: BaseLevel, measure: Callable[[Array], Array], z: Array) -> None:
        self._model, self._measure = model, measure
        cloud = model(z)
        self.cloud = cloud[np.isfinite(cloud.log_likelihood)]
        count, dimension = self.cloud.z.shape
        self._radii = np.full(count, _LONGEST)
        self._curvatures = np.zeros((count, dimension))  # that the data add, along the axes
        self._axes = np.tile(np.eye(dimension), (count, 1, 1))
        climbing = np.arange(count)
        for _ in range(_MOST_STEPS):
            if climbing.size:
                climbing = climbing[self._step(climbing)]

    @staticmethod
    def affordable(solves: float, dimension: int) -> int:
        """How many so many solves pay for. Fewer than a dozen would add nothing to tempering."""
        count = min(int(solves / (_USUAL_STEPS * (dimension + 1))), _MOST)
        return count if count >= _FEWEST else 0

    def discoveries(self, tempering: Tempering, posterior: Cloud) -> Array:
        """Where they stand on peaks that matter, and that the `posterior` sample lacks."""
        if len(self.cloud) == 0:
            return self.cloud.z
        masses = _height(self.cloud) - np.log1p(self._curvatures).sum(axis=1) / 2
        new = tempering.out_of_reach(posterior, self.cloud, 1.0)
        new &= masses > masses[~new].max(initial=masses.max() - _NEGLIGIBLE) - _NEGLIGIBLE
        new &= self.cloud.log_likelihood > np.median(posterior.log_likelihood) - 2 * _NEGLIGIBLE
        return self.cloud.z[new]

    def surroundings(self, rng: np.random.Generator) -> Cloud:
        """Draws from Laplace approximations about where they stand."""
        rows = np.resize(np.arange(len(self.cloud)), _SETTLERS * bool(len(self.cloud)))
        noise = rng.standard_normal(self._curvatures[rows].shape)
        noise /= np.sqrt(1 + self._curvatures[rows])
        return self._model(self.cloud.z[rows] + np.einsum("nij,nj->ni", self._axes[rows], noise))

    def _step(self, rows: np.ndarray) -> np.ndarray:
        """One step for each of those climbers. Returns which have further to go."""
        here = self._model.predicted(self.cloud[rows])
        slopes, gradients = self._differences(here)
        measured = self._measure(slopes.reshape(-1, slopes.shape[2])).reshape(*gradients.shape, -1)
        curvatures, self._axes[rows] = np.linalg.eigh(measured @ measured.swapaxes(1, 2))
        self._curvatures[rows] = np.maximum(curvatures, 0)
        step, hoped = self._best_step(rows, here, slopes, gradients)
        there = self._model(here.z + step)
        gained = _height(there) - _height(here)
        self.cloud[rows[gained > 0]] = there[gained > 0]
        lengths = np.linalg.norm(step, axis=1)
        trusted = np.minimum(np.maximum(2 * lengths, self._radii[rows] / 2), _LONGEST)
        self._radii[rows] = np.where(gained > hoped / 4, trusted, lengths / 3)
        return hoped > _ARRIVED

    def _differences(self, here: Cloud) -> tuple[Array, Array]:
        """The outputs' slopes (n, d, m) and the log posterior's; zero where a solve fails."""
        count, dimension = here.z.shape
        z = (here.z[:, None] + _DIFFERENCE * np.eye(dimension)).reshape(-1, dimension)
        near = self._model.predicted(self._model(z))
        slopes = near.outputs.reshape(count, dimension, -1) - here.outputs[:, None]
        gradients = _height(near).reshape(count, dimension) - _height(here)[:, None]
        known = np.isfinite(gradients)
        return np.where(known[..., None], slopes, 0) / _DIFFERENCE, np.where(
            known, gradients, 0
        ) / _DIFFERENCE

    def _best_step(
        self, rows: np.ndarray, here: Cloud, slopes: Array, gradients: Array
    ) -> tuple[Array, Array]:
        """The best step for the linearised model, and its gain there. That takes no solves."""

        def best(steps: Array) -> tuple[Array, Array]:
            z = (here.z[:, None] + steps).reshape(-1, steps.shape[2])
            outputs = (here.outputs[:, None] + steps @ slopes).reshape(len(z), -1)
            tried = Cloud(z, outputs, self._model.scorer.log_likelihood(z, outputs))
            gains = _height(tried).reshape(len(rows), -1) - _height(here)[:, None]
            return steps[np.arange(len(rows)), gains.argmax(axis=1)], gains.max(axis=1)

        curvatures, axes = self._curvatures[rows, None], self._axes[rows]
        damped = 1 + curvatures + _DAMPINGS[:, None] * curvatures[..., -1:]
        directions = (gradients[:, None] @ axes / damped) @ axes.swapaxes(1, 2)
        norms = np.linalg.norm(directions, axis=2, keepdims=True) + 1e-300
        radii = self._radii[rows, None, None]
        factors = np.concatenate([np.minimum(radii / norms, 1), radii / norms * _LENGTHS], axis=2)
        steps = factors[..., None] * directions[:, :, None]
        step, gain = best(steps.reshape(len(rows), -1, axes.shape[1]))
        # Other likelihoods have curvatures of their own, so each axis is searched in turn.
        if type(self._model.scorer.problem.likelihood) is not Gaussian:
            for axis in axes.transpose(2, 0, 1):
                step, gain = best(step[:, None] + radii * _SIDEWAYS[:, None] * axis[:, None])
        return step, gain


def _height(cloud: Cloud) -> Array:
    return cloud.log_likelihood - np.square(cloud.z).sum(axis=1) / 2
