"""The quantity at points beyond the posterior, where its rare values are common."""

from typing import NamedTuple

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.ladder import without_blow_ups
from tiltwise.methods.adaptive.surrogate import BaseLevel, Emulator
from tiltwise.methods.adaptive.tally import ROUNDING
from tiltwise.numerics.annealing import Annealer
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.reference_fit import reach
from tiltwise.numerics.regression import median
from tiltwise.solving.solver import failed

STRETCH = 2.5
OUTLYING = 12.0  # posterior deviations
_FIRST_SOLVES, _MORE_SOLVES, _HINTED_SOLVES = 128, 384, 128
_DRAWS = 2048
_BUDGET_SHARE = 0.25
_NUDGE = 0.02
_RARE = 0.05
_IMPLAUSIBLE = 15.0  # nats below where a stretched normal law would reach


class Glimpse(NamedTuple):
    """The quantity's `values` at z, and those `foreseen` if no output had been outlying."""

    z: Array
    values: Array
    foreseen: Array


class Poll(NamedTuple):
    """Each point's share of the stretched law, the posterior and the sampler; 0 if unknown."""

    glimpse: Glimpse
    stretched_shares: Array
    shares: Array
    sampled_shares: Array


class Outskirts:
    """The quantity on a posterior `sample` of base solves, and on that sample stretched.

    More points are drawn along the ridges and within the modes. Their values are only `guessed`.
    """

    def __init__(
        self, model: BaseLevel, sample: Cloud, annealer: Annealer, rng: np.random.Generator
    ) -> None:
        self._model, self._sample, self._scorer = model, sample, model.scorer
        self._polled: dict[int, Array] = {}
        self._singly = False
        plateaus, self.flat = mostly_constant(sample.outputs)
        outputs = self._predicted(sample.z, sample.outputs)
        centre = np.where(self.flat, plateaus, median(outputs))
        leeway = np.where(self.flat, 0, OUTLYING * median(np.abs(outputs - centre)) / 0.67)
        self._ordinary = centre - leeway, centre + leeway
        self.own = self._glimpse(sample.z, outputs)
        z = sample.z + (STRETCH - 1) * (sample.z - sample.z.mean(axis=0))
        z, log_ratio = np.clip(z, -reach(sample.z), reach(sample.z)), np.full(len(z), np.inf)
        self.first = self._glimpse(z[:_FIRST_SOLVES], self._solved(z[:_FIRST_SOLVES]))
        emulator = annealer.model if isinstance(annealer.model, Emulator) else None
        if emulator or annealer.reference.frame.calls == 0:  # else its draws would take solves
            z, log_ratio = annealer.reference.stretched_sample(_DRAWS, STRETCH, rng)
        self._z, self._log_ratio, self._annealer = z, log_ratio, annealer
        with np.errstate(all="ignore"):
            outputs = emulator.outputs(z) if emulator else outputs[np.arange(len(z)) % len(outputs)]
        self.guessed = self._scorer.quantity(z, outputs)

    def of_prior(self, prior: Cloud, level: int) -> Glimpse:
        """The cloud was solved at `level`. If the base has risen since, some is solved again."""
        if level == self._model.ladder.base:
            return self._glimpse(prior.z, self._predicted(prior.z, prior.outputs))
        return self._glimpse(prior.z[:_FIRST_SOLVES], self._solved(prior.z[:_FIRST_SOLVES]))

    def poll(self, hinted: np.ndarray) -> Poll:
        """Solve some draws, favouring the `hinted`. Any that miss the posterior have no value."""
        strata = np.flatnonzero(hinted), np.flatnonzero(~hinted)
        chosen = strata[0][:_HINTED_SOLVES], strata[1][:_MORE_SOLVES]
        counts, rows = np.array([len(rows) for rows in chosen]), np.concatenate(chosen)
        stretched_shares = np.repeat(
            [hinted.mean(), 1 - hinted.mean()] / np.maximum(counts, 1), counts
        )
        z = self._z[rows]
        fresh = [row for row in rows if row not in self._polled]
        self._polled.update(zip(fresh, self._solved(self._z[fresh]), strict=True))
        outputs = np.array([self._polled[row] for row in rows])
        log_likelihood = self._scorer.probe(self._scorer.problem.prior_map(z), outputs)
        outputs[log_likelihood - np.square(z).sum(axis=1) / 2 < self._least_height()] = np.nan
        log_weights = np.log(stretched_shares) - self._log_ratio[rows]
        log_densities = np.array([log_likelihood - self._annealer.log_evidence, np.zeros(len(z))])
        if (known := np.isfinite(log_weights)).any():
            log_densities[1, known] = self._annealer.reference.place(z[known]).log_ratio
        shares = np.exp(np.minimum(log_weights + log_densities, 0))
        return Poll(self._glimpse(z, outputs), stretched_shares, *shares)

    def at_finest(self, z: Array) -> Array:
        """Values a little beyond z: a jump lasts that far, but the spike at a pole does not."""
        z = z + _NUDGE * (z - self._sample.z.mean(axis=0))
        with self._model.solver.forgiving():
            return self._scorer.quantity(z, self._model.at_finest(z))

    def _least_height(self) -> float:
        """Of the log posterior. For a normal law it is −χ²/2, times the square of the stretch."""
        z, half = self._sample.z, self._sample.z.shape[1] / 2
        usual = np.median(self._sample.log_likelihood - np.square(z).sum(axis=1) / 2)
        return float(usual + half - STRETCH**2 * (half + 3 * np.sqrt(half)) - _IMPLAUSIBLE)

    def _glimpse(self, z: Array, outputs: Array) -> Glimpse:
        values = foreseen = self._scorer.quantity(z, outputs)
        ordinary = np.clip(outputs, *self._ordinary)
        if not np.array_equal(ordinary, outputs, equal_nan=True):
            foreseen = self._scorer.quantity(z, ordinary)
        return Glimpse(z, values, foreseen)

    def _solved(self, z: Array) -> Array:
        """NaN for rows that would take more than their share of what is left of `max_work`."""
        solver, base = self._model.solver, self._model.ladder.base
        count = int(
            min(len(z), _BUDGET_SHARE * (solver.max_work - solver.work) / solver.costs[base])
        )
        outputs = np.full((len(z), solver.length), np.nan)
        with solver.forgiving():
            if not self._singly:
                outputs[:count] = self._model.at_level(z[:count], base)
                # One solve that returns too few outputs spoils its whole batch.
                self._singly = count > 1 and bool(failed(outputs).all())
            for row in range(count if self._singly else 0):
                outputs[row] = self._model.at_level(z[row : row + 1], base)[0]
        return self._predicted(z, outputs)

    def _predicted(self, z: Array, outputs: Array) -> Array:
        """Corrections would blur the flat outputs, so those are left as solved."""
        if self._model.exact:
            return outputs
        outputs = without_blow_ups(outputs)
        return np.where(self.flat, outputs, self._model.ladder.predict(z, [outputs]))


def mostly_constant(values: Array) -> tuple[Array, np.ndarray]:
    """Each column's median, and whether it rarely has another value."""
    usual = median(values)
    return usual, (np.abs(values - usual) > ROUNDING * np.abs(usual)).mean(axis=0) < _RARE


def distances(values: Array, centre: Array) -> Array:
    """0 where there is no value, and bounded so that their squares can be summed."""
    return np.minimum(np.nan_to_num(np.abs(values - centre)), 1e100)
