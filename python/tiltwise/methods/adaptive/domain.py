"""Keep predicted rates positive and probabilities below 1: a likelihood may have no value beyond."""

from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array

_LEFT = 0.25  # of the way from a solved output to its bound


@dataclass(frozen=True)
class Domain:
    """Which outputs have been at least 0 in every solve, and which of those at most 1."""

    positive: np.ndarray
    fractional: np.ndarray

    @staticmethod
    def of(outputs: Array) -> Domain:
        positive = ~(outputs < 0).any(axis=0)
        return Domain(positive, positive & ~(outputs > 1).any(axis=0))

    def given(self, outputs: Array) -> Domain:
        seen = Domain.of(outputs)
        return Domain(self.positive & seen.positive, self.fractional & seen.fractional)

    def kept(self, predicted: Array, solved: Array) -> Array:
        """Predictions that go only part of the way to a bound from the outputs `solved`."""
        low = np.where(self.positive & (solved >= 0), _LEFT * solved, -np.inf)
        high = np.where(self.fractional & (solved <= 1), 1 - _LEFT * (1 - solved), np.inf)
        return np.clip(predicted, low, high)
