"""Tempering: carry a cloud of points from prior · likelihood^beta to a higher beta."""

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import RunError
from tiltwise.numerics.moves import Cloud, Model, StepSizes, Walkers
from tiltwise.numerics.reference import Directions, Form, Reference, fit_reference
from tiltwise.numerics.weights import next_beta, resample

_MOST_STEPS = 600
_MOST_SWEEPS = 100
_MOST_PLAIN_SWEEPS = 16
_FORGOTTEN = 0.25
_STUCK = 0.02
_OUT_OF_REACH = 300  # a weight, relative to the typical one
_LOST_SHARE = 0.015


class LostError(RunError):
    """The posterior was not found."""


class Tempering:
    """Resamples and moves clouds under one model, tuning its steps as it goes.

    `sensitivity` is the precision that the linearised likelihood adds to the prior's at beta = 1.
    If the model is `cheap`, it is quicker to call it more often than to fit a mixture.
    """

    def __init__(
        self,
        model: Model,
        sensitivity: Array,
        sizes: StepSizes,
        rng: np.random.Generator,
        cheap: bool = False,
    ) -> None:
        self.model, self.sensitivity, self.sizes, self.rng = model, sensitivity, sizes, rng
        self._mixture = not cheap
        self._directions: Directions | None = None

    def reference(self, cloud: Cloud, beta: float, form: Form) -> Reference:
        size = worth(cloud)
        self._directions = self._directions or Directions(self.sensitivity, cloud.z, size, beta)
        return fit_reference(cloud.z, size, self._directions, beta, form)

    def advance(self, cloud: Cloud, beta: float, goal: float) -> Cloud:
        """From an equally weighted cloud at `beta` to one at `goal`, halving the ESS each step."""
        for _ in range(_MOST_STEPS):
            before, beta = beta, next_beta(cloud.log_likelihood, beta, goal)
            rows = resample((beta - before) * cloud.log_likelihood, len(cloud), self.rng)
            cloud = self.refresh(cloud[rows], beta, len(cloud))
            if beta == goal:
                return cloud
        raise LostError(f"{_MOST_STEPS} steps of tempering did not reach the posterior")

    def refresh(self, cloud: Cloud, beta: float, size: int, rounds: int = 1) -> Cloud:
        """`size` points at `beta` that have mostly forgotten the equally weighted `cloud`."""
        alive = np.where(np.isfinite(cloud.log_likelihood), 0, -np.inf)
        cloud = cloud[resample(alive, size, self.rng)]
        for _ in range(rounds):
            # A reference fitted to the very points that it moves lets those in the tails leave
            # too easily, and the cloud shrinks. So each half is moved by a fit to the other.
            families = np.unique(cloud.z[:, 0], return_inverse=True)[1]
            order = np.argsort(self.rng.permutation(size)[families])
            first, second = cloud[order[: size // 2]], cloud[order[size // 2 :]]
            first = self._move_half(first, second, beta)
            cloud = Cloud.join([first, self._move_half(second, first, beta)])
        return cloud[self.rng.permutation(size)]

    def covers(self, cloud: Cloud, others: Cloud, beta: float) -> bool:
        """Whether a reference fitted to `cloud` reaches nearly all of another sample at `beta`."""
        reference = self.reference(cloud, beta, Form.MIXTURE)
        own, theirs = (Walkers(c, self.model, reference, beta).excess for c in (cloud, others))
        return bool(np.mean(theirs > np.median(own) + np.log(_OUT_OF_REACH)) <= _LOST_SHARE)

    def move(self, cloud: Cloud, reference: Reference, beta: float, memory: float) -> Cloud:
        """Move the cloud until the average point remembers only that much of where it was."""
        return self._sweep(cloud, reference, beta, memory, _MOST_SWEEPS)[0]

    def _move_half(self, cloud: Cloud, guide: Cloud, beta: float) -> Cloud:
        if not self._mixture:
            plain = self.reference(guide, beta, Form.PLAIN)
            cloud, forgot = self._sweep(cloud, plain, beta, _FORGOTTEN, _MOST_PLAIN_SWEEPS)
            if forgot:
                return cloud
            self._mixture = True
        return self.move(cloud, self.reference(guide, beta, Form.MIXTURE), beta, _FORGOTTEN)

    def _sweep(
        self, cloud: Cloud, reference: Reference, beta: float, memory: float, most: int
    ) -> tuple[Cloud, bool]:
        """Also returns whether the cloud forgot in time."""
        walkers, memories = Walkers(cloud, self.model, reference, beta), np.ones(len(cloud))
        sweeps = 0
        while sweeps < most:
            memories *= 1 - walkers.sweep(self.sizes, self.rng, tune=True)
            sweeps += 1
            if memories.mean() < memory:
                # The average can hide a small mode that never moves, and would die of resampling.
                if np.mean(memories > 0.8) < _STUCK:
                    return walkers.cloud, True
                most = min(most, 2 * sweeps + 4)
        return walkers.cloud, False


def worth(cloud: Cloud) -> float:
    """The number of independent points that a cloud is worth at most, given its duplicates."""
    counts = np.unique(cloud.z[:, 0], return_counts=True)[1]
    return float(len(cloud) ** 2 / np.square(counts).sum())
