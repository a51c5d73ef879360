"""A weighted cloud that stands for prior · likelihood^beta."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.weights import ess, next_beta, resample


@dataclass(frozen=True)
class Population:
    """The points were drawn from prior · exp(log_density), so they can be weighed for any model."""

    cloud: Cloud
    beta: float
    log_density: Array

    @staticmethod
    def settled(cloud: Cloud, beta: float) -> Population:
        """A cloud that was drawn from its own target."""
        return Population(
            cloud, beta, beta * cloud.log_likelihood if beta else np.zeros(len(cloud))
        )

    def rescored(self, cloud: Cloud) -> Population:
        """The same points under another model."""
        return replace(self, cloud=cloud)

    def log_weights(self, beta: float) -> Array:
        alive = np.isfinite(self.log_density)
        if beta == 0:
            return np.where(alive, -self.log_density, -np.inf)
        return np.where(
            alive, beta * self.cloud.log_likelihood - np.where(alive, self.log_density, 0), -np.inf
        )

    def sample(self, size: int, beta: float, rng: np.random.Generator) -> Cloud:
        """An equally weighted cloud at `beta`, by resampling alone."""
        return self.cloud[resample(self.log_weights(beta), size, rng)]

    @property
    def agreement(self) -> float:
        """The ESS that its weights leave to it."""
        return ess(self.log_weights(self.beta))

    @cached_property
    def next_beta(self) -> float:
        evenly = self.sample(len(self.cloud), self.beta, np.random.default_rng(0))
        return next_beta(evenly.log_likelihood, self.beta, 1.0)
