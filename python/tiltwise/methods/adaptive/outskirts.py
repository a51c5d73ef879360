"""The quantity at points beyond the posterior, where its rare values are common."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.methods.adaptive.tally import ROUNDING
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.regression import median
from tiltwise.solving.solver import failed

SOLVED_STRETCH = 2.5
_FREE_STRETCHES = 1, 2, 4, 8, 16, 32
_FEW_SOLVES = 128
_FARTHEST = 7.0  # in the prior's deviations
_RARE = 0.05
_IMPLAUSIBLE = 25.0  # nats, about 7 deviations in one direction


@dataclass(frozen=True)
class Glimpse:
    """The quantity's `values`, and those `foreseen` if the outputs had held no surprise."""

    values: Array
    foreseen: Array


class Outskirts:
    """Stretches a posterior `sample`, which holds the base level's own outputs."""

    def __init__(self, model: BaseLevel, sample: Cloud) -> None:
        self._model, self._sample, self._quantity = model, sample, model.scorer.quantity
        self._plateaus, self.flat = mostly_constant(sample.outputs)
        self._outputs = self._predicted(sample)
        self._solved = sample[:0]
        self.values = self._quantity(sample.z, self._outputs)

    def nearest_first(self, prior: Cloud) -> Iterator[Glimpse]:
        """Ever further out. Only a flat output that leaves its plateau counts as a surprise."""
        for factor in _FREE_STRETCHES:
            yield self._glimpse(self._stretched_z(factor), self._stretched_outputs(factor))
        for cloud in (self._solve(_FEW_SOLVES), prior):
            cloud = cloud[~failed(cloud.outputs)]
            yield self._glimpse(cloud.z, self._predicted(cloud))

    def rough(self) -> Array:
        """Values at `SOLVED_STRETCH`, from as few solves as will show anything odd there."""
        z = self._stretched_z(SOLVED_STRETCH)
        values = self._quantity(z, self._outputs)
        if np.array_equal(values, self._quantity(z, 2 * self._outputs + 1), equal_nan=True):
            return values  # the quantity reads only the parameters
        cloud = self._solve(_FEW_SOLVES)
        return self._quantity(cloud.z, self._predicted(cloud))

    def plausible(self) -> Glimpse:
        """At `SOLVED_STRETCH`, all solved. Points flung off a ridge or a mode have no value."""
        cloud = self._solve(len(self._sample))
        outputs = self._predicted(cloud)
        values = self._quantity(cloud.z, outputs)
        scorer = self._model.scorer
        heights = scorer.probe(scorer.problem.prior_map(cloud.z), outputs)
        heights -= np.square(cloud.z).sum(axis=1) / 2
        middle, high = np.quantile(np.maximum(heights, -1e300), [0.5, 0.84])
        values[~(heights > middle - 3 * (high - middle) - _IMPLAUSIBLE)] = np.nan
        smooth = np.where(self.flat, self._plateaus, self._stretched_outputs(SOLVED_STRETCH))
        return Glimpse(values, self._quantity(cloud.z, smooth))

    def _glimpse(self, z: Array, outputs: Array) -> Glimpse:
        values = self._quantity(z, outputs)
        if not self.flat.any():
            return Glimpse(values, values)
        return Glimpse(values, self._quantity(z, np.where(self.flat, self._plateaus, outputs)))

    def _predicted(self, cloud: Cloud) -> Array:
        """Corrections would blur the flat outputs, so those are left as solved."""
        return np.where(self.flat, cloud.outputs, self._model.predicted(cloud).outputs)

    def _solve(self, count: int) -> Cloud:
        z, model = self._stretched_z(SOLVED_STRETCH)[len(self._solved) : count], self._model
        if len(z):
            with model.solver.forgiving():
                outputs = model.at_level(z, model.ladder.base)
            self._solved = Cloud.join([self._solved, Cloud(z, outputs, np.zeros(len(z)))])
        return self._solved[:count]

    def _stretched_z(self, factor: float) -> Array:
        limit = np.maximum(_FARTHEST, np.abs(self._sample.z).max(axis=0) + 2)
        return np.clip(_stretched(self._sample.z, factor), -limit, limit)

    def _stretched_outputs(self, factor: float) -> Array:
        return np.where(self.flat, self._outputs, _stretched(self._outputs, factor))


def _stretched(values: Array, factor: float) -> Array:
    # About the mean, so that sums which the model conserves stay as they are.
    return values + (factor - 1) * (values - values.mean(axis=0))


def mostly_constant(values: Array) -> tuple[Array, np.ndarray]:
    """Each column's median, and whether it rarely has another value."""
    usual = median(values)
    return usual, (np.abs(values - usual) > ROUNDING * np.abs(usual)).mean(axis=0) < _RARE
