"""Keep predicted rates above 0, and probabilities below 1: a likelihood may have no value beyond.

A correction is added, so it can overshoot wherever an output is close to such a bound.
"""

from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array

_MOST_LEFT = 0.25


@dataclass(frozen=True)
class Domain:
    """For each output, the share of its distance from 0, and from 1, that a correction must leave.

    It is NaN if some solve has been beyond that bound.
    """

    left: Array  # (2, outputs)

    @staticmethod
    def of(outputs: Array) -> Domain:
        return Domain(np.where(_are_within(outputs), _MOST_LEFT, np.nan))

    def given(self, coarse: Array, fine: Array) -> Domain:
        """With room to go twice as close to a bound as these solves do."""
        with np.errstate(all="ignore"):
            shares = np.fmin.reduce(_distances(fine) / _distances(coarse), axis=1, initial=1)
        left = np.minimum(self.left, shares / 2)
        return Domain(np.where(_are_within(coarse) & _are_within(fine), left, np.nan))

    def kept(self, predicted: Array, solved: Array) -> Array:
        """The `predicted` outputs, but those that overshoot are put back towards the `solved`."""
        room = _distances(solved)
        too_low, too_high = (room >= 0) & (_distances(predicted) < self.left[:, None] * room)
        low, high = _MOST_LEFT * room
        return np.where(too_low, low, np.where(too_high, 1 - high, predicted))


def _distances(outputs: Array) -> Array:
    return np.array([outputs + 0.0, 1 - outputs])  # −0.0 would turn a ratio's sign


def _are_within(outputs: Array) -> np.ndarray:
    return np.logical_and.accumulate(~(_distances(outputs) < 0).any(axis=1))
