"""What the pilots say about each term's variance, and about the mesh beyond the finest level."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.discrepancy import influence, misfit, spread_over
from tiltwise.methods.adaptive.emulation import Emulation
from tiltwise.methods.adaptive.ladder import Ladder
from tiltwise.numerics.regression import median, spread

_SLOWEST_RATE = 0.9
_FEW_PILOTS = 4
_PILOTS_PER_OBSERVATION = 8


class Forecast:
    def __init__(self, emulation: Emulation) -> None:
        self.emulation, survey = emulation, emulation.survey
        self.scorer, self.problem, self.model = survey.scorer, survey.problem, survey.model
        self.ladder, self._pilots = self.model.ladder, survey.corrections.pilots
        self.solved = survey.sample(1.0)
        self.cloud = self.model.predicted(self.solved)
        self.values = self.scorer.quantity(self.cloud.z, self.cloud.outputs, self.model.exact)
        self.centre = median(self.values)
        self.values = np.where(np.isnan(self.values), self.centre, self.values)
        self.scale = spread(self.values)

    def variances(self) -> Array:
        """Each stage's, in units of the posterior's, for the component where it is largest."""
        return (self.term_variances[:, 1:] / np.square(self.scale)).max(axis=1)

    @cached_property
    def term_variances(self) -> Array:
        """Shape (stages, 1 + k). The first stage's is measured by many samples, so it is 0 here."""
        variances = [np.zeros(1 + self.values.shape[1])]
        if fit := self.emulation.fit:
            variances.append(self._variance(fit.residuals, np.ones(len(fit.residuals))))
        for level, rung in enumerate(self.ladder.rungs, start=self.ladder.base + 1):
            errors = self.ladder.errors(level)
            variance = self._variance(errors, rung.weights)
            if rung.weights.sum() < _FEW_PILOTS and level > self.ladder.base + 1:
                # One or two errors can be small by luck; they are not believed to shrink faster
                # than the square of the differences.
                variance = np.maximum(variance, variances[-1] * rung.rate**4)
            variances.append(variance)
        return np.array(variances)

    @property
    def credits(self) -> Array:
        """How many observations each term is as good as before it has any.

        A correction fitted to n pilots leaves a mean of about its spread over √n.
        """
        pilots = [rung.weights.sum() for rung in self.ladder.rungs]
        counts = [0.0] * (len(self.term_variances) - len(pilots)) + pilots
        return np.maximum(np.array(counts) / _PILOTS_PER_OBSERVATION, 1)

    def mesh_error(self) -> Array | None:
        """The shift in the answer if differences go on shrinking as the last two did."""
        if self.problem.levels < 3:
            return None
        ladder = self.ladder if len(self.ladder.rungs) >= 2 else self._last_three_levels()
        rate = self.rate(ladder)
        if rate is None:
            return None
        rest = ladder.difference(self.cloud.z, self.solved.outputs, ladder.top) * rate / (1 - rate)
        shares = self._response(rest, np.ones(len(rest)))[:, 1:]
        return np.sqrt(shares.mean(axis=0) ** 2 + shares.var(axis=0) / len(shares))

    def rate(self, ladder: Ladder) -> float | None:
        """The ratio of the last two differences' effects on the answer, if they are shrinking."""
        if len(ladder.rungs) < 2 or ladder.rungs[-1].rate == 0:
            return None
        scale = np.append(1.0, self.scale)
        earlier, last = (
            np.linalg.norm(self._response(rung.differences, rung.weights) / scale)
            for rung in ladder.rungs[-2:]
        )
        if not last < _SLOWEST_RATE * earlier:
            return None
        return float(np.copysign(last / earlier, ladder.rungs[-1].rate))

    def _response(self, changes: Array, weights: Array) -> Array:
        """The influence of a small part of them, scaled up: all of it may leave no ESS."""
        size = np.sqrt(misfit(self.scorer, self.cloud, changes, weights, 1) + 1e-300)
        part, changes = min(1, 0.05 / size), spread_over(changes, weights, len(self.cloud))
        return influence(self.scorer, self.cloud, self.values, part * changes) / part

    def _variance(self, errors: Array, weights: Array) -> Array:
        errors = spread_over(errors, weights, len(self.cloud))
        return np.square(influence(self.scorer, self.cloud, self.values, errors)).mean(axis=0)

    def _last_three_levels(self) -> Ladder:
        """A ladder for when the base is too fine to show a rate."""
        levels, pilots = range(self.problem.levels - 3, self.problem.levels), self._pilots
        pilots.add(levels, max(16 - int(pilots.count(levels[-1], 1.0)), 0), self.cloud.z, 1.0)
        pilots.complete(levels)
        z, solved, weights = pilots.table(levels, 1.0)
        ladder = Ladder(self.problem, levels[0])
        if len(z) < 2:
            return ladder
        # With no output features the fit holds for the cloud, which lacks that level's outputs.
        ladder = replace(ladder, output_axes=np.zeros((solved[0].shape[1], 0)))
        for count in (2, 3):
            ladder = ladder.extended(z, solved[:count], weights)
        return ladder
