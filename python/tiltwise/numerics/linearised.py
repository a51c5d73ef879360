"""Skip tempering where the noise is Gaussian and the model is nearly linear."""

from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.moves import Cloud, Model
from tiltwise.numerics.regression import left_singular

_LARGEST_BEND = 3.0  # in units of the noise: too little to make a second mode


@dataclass(frozen=True)
class Linearised:
    """Residuals ≈ intercept + z @ slopes, in units of the noise; `bends` is what that leaves."""

    intercept: Array
    slopes: Array
    bends: Array

    @staticmethod
    def about(z: Array, residuals: Array, slopes: Array) -> Linearised:
        bends = residuals - z @ slopes
        return Linearised(bends.mean(axis=0), slopes, bends - bends.mean(axis=0))

    def holds(self, beta: float) -> bool:
        """Whether no point bends far in any one direction, at that temperature."""
        points, squares = left_singular(self.bends)
        return bool(beta * (np.square(points) * squares).max(initial=0) < _LARGEST_BEND**2)

    def draw(
        self, model: Model, beta: float, count: int, rng: np.random.Generator
    ) -> tuple[Cloud, Array]:
        """Exact draws of its posterior at `beta`, and their log weights for the model's."""
        axes, strengths = left_singular(self.slopes)
        variances = 1 / (1 + beta * strengths)
        mean = -beta * variances * (self.slopes @ self.intercept @ axes)
        z = rng.standard_normal((count, len(axes)))
        z += (mean + (np.sqrt(variances) - 1) * (z @ axes)) @ axes.T
        cloud, squares = model(z), np.square(self.intercept + z @ self.slopes).sum(axis=1)
        return cloud, beta * (cloud.log_likelihood + squares / 2)
