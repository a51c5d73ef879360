"""Tempering: carry a cloud of points from prior · likelihood^beta to a higher beta."""

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.moves import Cloud, Model, StepSizes, Walkers
from tiltwise.numerics.reference import fit_reference
from tiltwise.numerics.weights import next_step, resample

_MOST_SWEEPS = 100


class Tempering:
    """Resamples and moves clouds under one model, tuning its steps as it goes.

    `sensitivity` is the precision that the linearised likelihood adds to the prior's at beta = 1.
    """

    def __init__(
        self, model: Model, sensitivity: Array, sizes: StepSizes, rng: np.random.Generator
    ) -> None:
        self.model, self.sensitivity, self.sizes, self.rng = model, sensitivity, sizes, rng

    def advance(self, cloud: Cloud, beta: float, goal: float) -> Cloud:
        """From an equally weighted cloud at `beta` to one at `goal`, halving the ESS each step."""
        while beta < goal:
            step = next_step(cloud.log_likelihood, goal - beta)
            beta = goal if step == goal - beta else beta + step
            cloud = self.refresh(cloud, step * cloud.log_likelihood, beta, len(cloud))
        return cloud

    def refresh(
        self, cloud: Cloud, log_weights: Array, beta: float, size: int, forget: float = 1.0
    ) -> Cloud:
        """Resample a weighted cloud at `beta`, then move it until it has forgotten that much."""
        cloud = cloud[resample(log_weights, size, self.rng)]
        reference = fit_reference(cloud.z, beta * self.sensitivity, worth(cloud))
        walkers = Walkers(cloud, self.model, reference, beta)
        for _ in range(_MOST_SWEEPS):
            forget -= walkers.sweep(self.sizes, self.rng, tune=True)
            if forget <= 0:
                break
        return walkers.cloud


def worth(cloud: Cloud) -> float:
    """The number of independent points that a cloud is worth at most, given its duplicates."""
    counts = np.unique(cloud.z[:, 0], return_counts=True)[1]
    return float(len(cloud) ** 2 / np.square(counts).sum())
