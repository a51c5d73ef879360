"""Tempering: carry a cloud of points from prior · likelihood^beta to a higher beta."""

from collections.abc import Callable

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import RunError
from tiltwise.numerics.moves import Cloud, Model, StepSizes, Walkers
from tiltwise.numerics.reference import Reference
from tiltwise.numerics.reference_fit import Conditioning, Directions, Form, fit_reference
from tiltwise.numerics.sensitivity import Sensitivity
from tiltwise.numerics.straighten import Informant
from tiltwise.numerics.weights import next_beta, resample

_MOST_STEPS = 600
_MOST_SWEEPS = 100, 40  # with solves, and with a cheap model
_MOST_PLAIN_SWEEPS = 16
_MOST_ROUNDS = 30
_CLIMBING = 0.2  # standard deviations of the log likelihood, in one round
_FORGOTTEN = 0.25
_PLAINLY_FORGOTTEN = 0.35
_PLAIN_RATE = 0.42
_STUCK = 0.02
_APART, _SCATTER = 2.0, 0.25  # standard deviations, and more for each root of a dimension
_OUT_OF_REACH = 300  # a weight, relative to the typical one
_OUTSKIRTS = 0.005
_LOST_SHARE = 0.015


class LostError(RunError):
    """The posterior was not found."""


class Tempering:
    """Resamples and moves clouds under one model, tuning its steps as it goes.

    If the model is `cheap`, it is quicker to call it more often than to fit a mixture.
    """

    def __init__(
        self,
        model: Model,
        sensitivity: Sensitivity,
        sizes: StepSizes,
        rng: np.random.Generator,
        cheap: bool = False,
    ) -> None:
        self.model, self.sensitivity, self.sizes, self.rng = model, sensitivity, sizes, rng
        self._cheap, self._mixture = cheap, not cheap
        self._richest = Form.SMALL_MIXTURE if cheap else Form.MIXTURE
        self._directions: Directions | None = None

    @property
    def is_plain(self) -> bool:
        """Whether one Gaussian has served so far, and served well."""
        return not self._mixture and self.sizes.longest_rate > _PLAIN_RATE

    def reference(
        self,
        cloud: Cloud,
        beta: float,
        form: Form,
        aid: Informant | Conditioning | None = None,
    ) -> Reference:
        size = worth(cloud)
        self._directions = self._directions or Directions(self.sensitivity, cloud.z, size, beta)
        return fit_reference(cloud.z, size, self._directions, beta, form, aid)

    def advance(
        self,
        cloud: Cloud,
        beta: float,
        goal: float,
        size: int,
        stop: Callable[[Cloud, float], bool],
    ) -> tuple[Cloud, float]:
        """From an equally weighted cloud at `beta` to one at `goal`, or at a beta that says `stop`.

        Each step halves the ESS.
        """
        for _ in range(_MOST_STEPS):
            before, beta = beta, next_beta(cloud.log_likelihood, beta, goal)
            rows = resample((beta - before) * cloud.log_likelihood, size, self.rng)
            cloud = self.refresh(cloud[rows], beta, size)
            if beta == goal or stop(cloud, beta):
                return cloud, beta
        raise LostError(f"{_MOST_STEPS} steps of tempering did not reach the posterior")

    def refresh(self, cloud: Cloud, beta: float, size: int, rounds: int = 1) -> Cloud:
        """`size` points at `beta` that have mostly forgotten the equally weighted `cloud`."""
        alive = np.where(np.isfinite(cloud.log_likelihood), 0, -np.inf)
        cloud = cloud[resample(alive, size, self.rng)]
        for done in range(1, _MOST_ROUNDS + 1):
            before, cloud = cloud.log_likelihood.mean(), self._move_halves(cloud, beta)
            # A cloud that lags behind its temperature is still climbing.
            with np.errstate(invalid="ignore", over="ignore"):
                climb = cloud.log_likelihood.mean() - before
                climbing = climb > _CLIMBING * cloud.log_likelihood.std()
            if done >= rounds and not climbing:
                break
        return cloud[self.rng.permutation(size)]

    def covers(self, cloud: Cloud, others: Cloud, beta: float) -> bool:
        """Whether a reference fitted to `cloud` reaches nearly all of another sample at `beta`."""
        forms = (Form.PLAIN, Form.MIXTURE) if self.is_plain else (Form.MIXTURE,)
        references = (self.reference(cloud, beta, form) for form in forms)
        return any(_out_of_reach(q, cloud, others, beta).mean() <= _LOST_SHARE for q in references)

    def lie_apart(self, cloud: Cloud, others: Cloud) -> np.ndarray:
        """Which of `others` lie where a posterior sample has no points, or far too few."""
        reference = self.reference(cloud, 1.0, Form.MIXTURE)
        own, theirs = (
            reference.place(c.z).log_ratio - np.square(c.z).sum(axis=1) / 2 for c in (cloud, others)
        )
        return (theirs < np.quantile(own, _OUTSKIRTS)) | _out_of_reach(reference, cloud, others, 1)

    def move(self, cloud: Cloud, reference: Reference, beta: float, memory: float) -> Cloud:
        """Move the cloud until the average point remembers only that much of where it was."""
        return self._sweep(cloud, reference, beta, memory, _MOST_SWEEPS[self._cheap])[0]

    def _move_halves(self, cloud: Cloud, beta: float) -> Cloud:
        # A reference fitted to the very points that it moves lets those in the tails leave too
        # easily, and the cloud shrinks. So each half is moved by a fit to the other.
        families, size = np.unique(cloud.z[:, 0], return_inverse=True)[1], len(cloud)
        order = np.argsort(self.rng.permutation(size)[families])
        first, second = cloud[order[: size // 2]], cloud[order[size // 2 :]]
        first = self._move_half(first, second, beta)
        return Cloud.join([first, self._move_half(second, first, beta)])

    def _move_half(self, cloud: Cloud, guide: Cloud, beta: float) -> Cloud:
        if not self._mixture:
            plain = self.reference(guide, beta, Form.PLAIN)
            cloud, forgot = self._sweep(cloud, plain, beta, _PLAINLY_FORGOTTEN, _MOST_PLAIN_SWEEPS)
            if forgot:
                return cloud
        reference = self.reference(guide, beta, self._richest)
        self._mixture = reference.is_mixture or not self._cheap
        return self.move(cloud, reference, beta, _FORGOTTEN)

    def _sweep(
        self, cloud: Cloud, reference: Reference, beta: float, memory: float, most: int
    ) -> tuple[Cloud, bool]:
        """Also returns whether the cloud forgot in time."""
        walkers, memories = Walkers.at(cloud, self.model, reference, beta), np.ones(len(cloud))
        sweeps = 0
        while sweeps < most:
            memories *= 1 - walkers.sweep(self.sizes, self.rng, tune=True)
            sweeps += 1
            if memories.mean() < memory:
                if not _is_stuck_apart(walkers, memories):
                    return walkers.cloud, True
                most = min(most, 2 * sweeps + 4)
        return walkers.cloud, False


def _out_of_reach(reference: Reference, cloud: Cloud, others: Cloud, beta: float) -> np.ndarray:
    """Which of `others` would weigh far too much, under a reference fitted to `cloud`."""
    own, theirs = (
        beta * c.log_likelihood - reference.place(c.z).log_ratio for c in (cloud, others)
    )
    return theirs > np.median(own) + np.log(_OUT_OF_REACH)


def _is_stuck_apart(walkers: Walkers, memories: Array) -> bool:
    """A small mode that never moves would die of resampling. Its points lie far out together."""
    stuck = memories > 0.8
    t = walkers.informed
    if stuck.mean() < _STUCK:
        return False
    t = t - t.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(t @ t.T / t.shape[1])
    far = (
        axes.T
        @ t[:, stuck]
        / np.sqrt(np.maximum(variances, 1e-15 * variances[-1]) + 1e-300)[:, None]
    )
    direction = np.linalg.eigh(far @ far.T)[1][:, -1]
    return bool(
        (np.abs(direction @ far) > _APART + _SCATTER * np.sqrt(len(t))).sum() >= _STUCK * len(stuck)
    )


def worth(cloud: Cloud) -> float:
    """The number of independent points that a cloud is worth at most, given its duplicates."""
    counts = np.unique(cloud.z[:, 0], return_counts=True)[1]
    return float(len(cloud) ** 2 / np.square(counts).sum())
