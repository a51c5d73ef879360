"""Look for modes that tempering has lost.

Tempering follows the mass, and a narrow mode may hold next to none until the last steps. A climber
that starts anywhere in its basin finds it all the same.
"""

from collections.abc import Callable

import numpy as np
from scipy import special
from scipy.stats import qmc

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.tempering import Tempering
from tiltwise.numerics.weights import resample

_USUAL_STEPS, _MOST_STEPS = 7, 16
_FEWEST, _MOST = 12, 128
_DIFFERENCE = 1e-4
_DAMPINGS = np.array([0, 1e-4, 1e-2, 1])  # relative to the greatest curvature
_LENGTHS = 0.4 ** np.arange(4)  # relative to the radius in which a linear model is trusted
_SIDEWAYS = np.append(0, np.outer([1, -1], 0.7 * 0.45 ** np.arange(7)))
_TRIED_STEPS = len(_DAMPINGS) * (1 + len(_LENGTHS))
_MOST_NUMBERS = 2**23
_ABSURD = 1e60  # a slope or a rise that is taken for a failed solve
_MOST_AXES = 64  # searching more takes longer than all else
_LONGEST = 1.0
_ARRIVED = 0.3  # nats
_NEGLIGIBLE = 7.0  # nats of mass
_DOUBTFUL = 200.0  # nats that a coarse level may be wrong by, where it has no pilots
_MANY_PEAKS, _MOST_PEAKS = 4, 16
_WIDER = 1.4
_SAME_PEAK = 3.0  # standard deviations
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
    def affordable(solves: float, dimension: int, outputs: int) -> int:
        """How many climbers the solves and memory allow. Under a dozen would add nothing."""
        room = _MOST_NUMBERS // ((dimension + _TRIED_STEPS) * (dimension + outputs))
        count = min(int(solves / (_USUAL_STEPS * (dimension + 1))), room, _MOST)
        return count if count >= _FEWEST else 0

    @staticmethod
    def starts(count: int, dimension: int, rng: np.random.Generator) -> Array:
        """Spread evenly, and wider than the prior: data can put a mode far out in its tail."""
        return np.clip(_WIDER * special.ndtri(qmc.Halton(dimension, rng=rng).random(count)), -4, 4)

    @property
    def found_many_peaks(self) -> bool:
        """Where there are many, there are likely to be more."""
        everyone = np.arange(len(self.cloud))
        return len(self._distinct(everyone, _height(self.cloud))) >= _MANY_PEAKS

    def discoveries(
        self, tempering: Tempering, posterior: Cloud, finer: Callable[[Array], Array] | None = None
    ) -> Array:
        """Peaks that matter, and that the `posterior` sample lacks.

        If the corrections were learnt elsewhere, each is judged by the outputs of `finer` levels.
        """
        if len(self.cloud) == 0:
            return self.cloud.z
        volumes = self._log_volumes()
        masses, apart = _height(self.cloud) + volumes, tempering.lie_apart(posterior, self.cloud)
        usual = np.median(_height(posterior)) + np.median(volumes)
        least = masses[~apart].max(initial=min(usual, masses.max())) - _NEGLIGIBLE
        rows = self._distinct(np.flatnonzero(apart & (masses > least - _DOUBTFUL)), masses)
        if rows.size and finer and not self._model.exact:
            rows, z, heights = self._judged(rows, finer(self.cloud.z[rows]))
            return z[heights + volumes[rows] > least]
        return self.cloud.z[rows[masses[rows] > least]]

    def _log_volumes(self) -> Array:
        return -np.log1p(self._curvatures).sum(axis=1) / 2

    def _distinct(self, rows: np.ndarray, masses: Array) -> np.ndarray:
        """One climber from each of the heaviest peaks."""
        rows, chosen = rows[np.argsort(-masses[rows])], list[int]()
        while rows.size and len(chosen) < _MOST_PEAKS:
            chosen.append(rows[0])
            offsets, first = self.cloud.z[rows] - self.cloud.z[rows[0]], np.full_like(rows, rows[0])
            apart = np.maximum(self._squares(offsets, rows), self._squares(offsets, first))
            rows = rows[apart > _SAME_PEAK**2]
        return np.array(chosen, dtype=np.intp)

    def _squares(self, offsets: Array, rows: np.ndarray) -> Array:
        """Squared lengths, each in the standard deviations of that climber's peak."""
        along = np.einsum("ni,nij->nj", offsets, self._axes[rows])
        return (np.square(along) * (1 + self._curvatures[rows])).sum(axis=1)

    def _judged(self, rows: np.ndarray, outputs: Array) -> tuple[np.ndarray, Array, Array]:
        """The rows whose solves succeeded, their peaks given those outputs, and their heights."""
        z, score = self.cloud.z[rows], self._model.scorer.log_likelihood
        alive = np.isfinite(score(z, outputs))
        rows, here = rows[alive], Cloud(z, outputs, score(z, outputs))[alive]
        if rows.size == 0:
            return rows, here.z, here.log_likelihood
        slopes = self._differences(self._model.predicted(self.cloud[rows]))[0]
        near = here.outputs[:, None] + _DIFFERENCE * slopes
        moved = _neighbours(here.z)
        gradients = _gradients(here, Cloud(moved, near, score(moved, near.reshape(len(moved), -1))))
        self._radii[rows] = _LONGEST
        step, gain = self._best_step(rows, here, slopes, gradients)
        return rows, here.z + step, _height(here) + np.maximum(gain, 0)

    def surroundings(self, rng: np.random.Generator) -> Cloud:
        """Draws from Laplace approximations about where they stand."""
        if len(self.cloud) == 0:
            return self.cloud
        # The heavier get more, though their masses are too rough to be followed closely.
        rows = resample((_height(self.cloud) + self._log_volumes()) / 3, _SETTLERS, rng)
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
        near = self._model.predicted(self._model(_neighbours(here.z)))
        slopes = (near.outputs.reshape(*here.z.shape, -1) - here.outputs[:, None]) / _DIFFERENCE
        return np.where(np.abs(slopes) < _ABSURD, slopes, 0), _gradients(here, near)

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
        if (
            type(self._model.scorer.problem.likelihood) is not Gaussian
            and axes.shape[1] <= _MOST_AXES
        ):
            for axis in axes.transpose(2, 0, 1):
                step, gain = best(step[:, None] + radii * _SIDEWAYS[:, None] * axis[:, None])
        return step, gain


def _neighbours(z: Array) -> Array:
    return (z[:, None] + _DIFFERENCE * np.eye(z.shape[1])).reshape(-1, z.shape[1])


def _gradients(here: Cloud, neighbours: Cloud) -> Array:
    rises = _height(neighbours).reshape(here.z.shape) - _height(here)[:, None]
    return np.where(np.abs(rises) < _ABSURD, rises, 0) / _DIFFERENCE


def _height(cloud: Cloud) -> Array:
    return cloud.log_likelihood - np.square(cloud.z).sum(axis=1) / 2
