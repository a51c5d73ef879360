"""Sample the telescoping sum: independent walkers on the cheapest stage, reweighted by the rest.

The stages are the emulator, if there is one, then the corrected levels from the base to the
finest. Each finer term uses a nested subset of points resampled from the walkers' states.
"""

from dataclasses import replace

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.allocation import Allocation
from tiltwise.methods.adaptive.forecast import Forecast
from tiltwise.methods.adaptive.harvest import Harvest
from tiltwise.methods.adaptive.keeper import Keeper
from tiltwise.methods.adaptive.rarities import Rarities
from tiltwise.methods.adaptive.sampler import Sampler
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.methods.adaptive.tally import Summary, Tally, Weighted
from tiltwise.numerics.annealing import Pool
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.streams import Streams
from tiltwise.numerics.weights import log_mean, resample
from tiltwise.solving.solver import BudgetSpentError

_FIRST_STATES = 512, 2048  # with solves, and with an emulator
_FEWEST_WALKERS = 192
_POOL_PER_PICK = 6
_FIRST_CHECKS = 128, 48  # of an emulator, and of the corrected base level
_FEWEST_SOLVES = 32  # in one request, to keep many workers busy
_MOST_NUMBERS = 2**22  # in one step's arrays
_TAME, _FARTHEST = 6.0, 30.0  # in posterior standard deviations
_MOST_HARVESTED = 4096
_MOST_KEPT = 20_000
_CHANCE, _RECURS = 30.0, 0.5  # a measured variance over the predicted; a strip at first order
_SURPRISE = 4.0  # a region met once in N, two standard deviations from the mean


class Production:
    def __init__(
        self, forecast: Forecast, sampler: Sampler, rarities: Rarities, streams: Streams
    ) -> None:
        annealer, trial, caution = sampler
        self.base = base = forecast.model
        self.annealer, self.trial, self.streams = annealer, trial, streams
        self.solver, self.scorer, self.problem = base.solver, base.scorer, base.solver.problem
        self.emulated = not isinstance(annealer.model, BaseLevel)
        self.levels = range(base.ladder.base - self.emulated, self.problem.levels)
        self.predicted, self._scale = forecast.term_variances, forecast.scale
        self._credits, self._rarities = forecast.credits, rarities
        self.tally = Tally(len(self.levels), forecast.centre)
        self._trial_values = self._values(
            0, self._predicted(trial.cloud), np.ones(len(trial.cloud))
        )
        hard_edges = forecast.emulation.survey.has_edges or self.problem.on_failure == "reject"
        self._erratic = hard_edges or forecast.rate(base.ladder) is None
        self.pool: Pool | None = None
        self._states = max(annealer.states // 2, 1)
        # The finer terms see only the pools that they pick from, so free ones are large.
        free = self.emulated and annealer.steps == 0
        self._picks_per_walker = self._states / (_POOL_PER_PICK if free else 1)
        self._picks_left = 0.0
        self.log_scale = np.nan  # weights are in units of exp(log_scale), near the evidence
        width = self.problem.dimension + self.solver.length * len(self.levels) + len(self._scale)
        self._most_rows = max(_MOST_NUMBERS // (width + annealer.reference.width), 512)
        self.keepers = [Keeper(min(_MOST_KEPT, self._most_rows)) for _ in self.levels]
        self._harvest = Harvest(min(_MOST_HARVESTED, self._most_rows))
        first_states = min(int(caution * _FIRST_STATES[self.emulated]), self._most_rows)
        self.first_walkers = max(first_states // self._states, _FEWEST_WALKERS)

    def summary(self) -> Summary:
        summary = self.tally.summary(self._expected(), self._credits)
        unseen = (self._surprises() / np.maximum(self.tally.counts, 1) ** 2).sum()
        extra = unseen * np.append(1 / _SURPRISE, summary.sd**2)
        # The bias from regions that exploration found and the walkers have yet to reach.
        missed = self.trial.unreached(summary.size) / len(self.trial.cloud)
        bias = np.append(missed.sum(), missed @ np.nan_to_num(self._trial_values - summary.mean))
        summary = replace(summary, variance=summary.variance + extra + bias**2)
        return self._rarities.allow_for(summary, self.tally.counts[-1])

    def step(self, summary: Summary | None) -> None:
        """Take more observations, guided by the last summary. Raises if none can be afforded."""
        more = self._affordable(self._first() if summary is None else self._next(summary))
        rng = self.streams.next("sample")
        if more[0] > 0:
            self._walk(more[0], rng)
        if more[1:].any():
            self._refine(more, rng)

    def price(self, predicted: Array, first: float) -> float:
        """The work of unit precision, for the variances of the first and the `predicted` terms."""
        return self._allocation().price(np.append(first, predicted[1:]))

    def reap(self) -> Harvest:
        """The solves since the last call."""
        harvest, self._harvest = self._harvest, Harvest(self._harvest.most)
        return harvest

    def _expected(self) -> Array:
        """The terms' variances by the pilots. What they missed at a level may recur above it."""
        expected = self.predicted.copy()
        missed = self.tally.mean_squares - _CHANCE * self.predicted
        for stage in range(1 + self.emulated, len(expected) - 1):
            recurring = np.maximum(missed[stage], expected[stage] - self.predicted[stage])
            expected[stage + 1] += _RECURS * recurring
        return expected

    def _allocation(self) -> Allocation:
        return Allocation(self._costs(), self._surprises(), self._credits, self._states)

    def _first(self) -> Array:
        more = np.zeros(len(self.levels))
        more[0] = self.first_walkers
        checks = _FIRST_CHECKS[not self.emulated :][: len(more) - 1]
        more[1 : 1 + len(checks)] = checks
        return more

    def _next(self, summary: Summary) -> Array:
        hidden = np.append(0, summary.hidden_sd) ** 2
        varies = np.append(False, summary.sd > 1e-12 * np.abs(summary.mean)) | (hidden > 0)
        varies[0] = not varies.any()
        scale = np.append(1.0, summary.sd**2 + summary.unseen_sd**2)[varies]
        # The components that lag furthest behind their posterior spread decide.
        lag = summary.variance[varies] / scale + 1e-100
        votes = (lag / lag.max()) ** 4
        by_component = summary.term_variances.copy()
        by_component[-1] += hidden
        variances = by_component[:, varies] / scale @ (votes / votes.sum())
        variances[0] = max(variances[0], 0.1 / self._states)
        more = self._allocation().more(self.tally.counts, variances)
        more[1:] = np.maximum.accumulate(more[:0:-1])[::-1]
        if more[1:].any():
            more[1] = max(more[1], _FEWEST_SOLVES)
        picks = more[1:].max(initial=0)
        if more[0] > 0 or picks > self._picks_left:
            more[0] = max(more[0], picks / self._picks_per_walker, self.first_walkers / 4)
        rows = max(more[0] * (1 + self.annealer.states), picks)
        return np.ceil(more * min(1, self._most_rows / rows))

    def _affordable(self, more: Array) -> np.ndarray:
        price, left = more @ self._costs(), self.solver.max_work - self.solver.work
        if price > left:
            more = np.floor(more * left / price)
            if more @ self._costs() == 0 or (self.pool is None and more[0] < 16):
                raise BudgetSpentError(f"max_work = {self.solver.max_work:.3g} is spent")
        return more.astype(int)

    def _costs(self) -> Array:
        costs = self.problem.costs[self.base.ladder.base :]
        if self.emulated:
            return np.append(0.0, costs)
        return np.append(costs[0] * self.annealer.evaluations, costs[1:])

    def _surprises(self) -> Array:
        """An emulator's errors need not be smooth, nor the finest level's if it is `_erratic`.

        And away from their pilots, the corrections can invent mass.
        """
        surprises = np.zeros(len(self.levels))
        surprises[1 : 2 + self.emulated] = _SURPRISE
        if len(self.levels) > 1 and (self._erratic or self.solver.last_failure):
            surprises[-1] = _SURPRISE
        return surprises

    def _walk(self, count: int, rng: np.random.Generator) -> None:
        pool = self.annealer.draw(count, rng)
        if self.emulated:  # one invented weight could swamp the whole sample
            pool = self.annealer.vetted(pool, lambda z: self.base.predicted(self.base(z)))
        self.pool = pool
        self._picks_left = count * self._picks_per_walker
        first = int(self.tally.counts[0])
        if first == 0:
            log_mass = log_mean(pool.log_base + pool.states.log_likelihood)
            self.log_scale = max(log_mass, -1e300) + np.log(len(pool.states) / count)
        self._owners = first + pool.owner
        self._walked = self._weigh(0, self._predicted(pool.states), pool.log_base)
        deviations = np.nan_to_num(self._walked.values - self.tally.centre) / self._scale
        self._distances = np.square(np.clip(deviations, -_FARTHEST, _FARTHEST)).mean(axis=1)
        if self.emulated:
            # An emulator's outliers may be inventions, so they are left to the next term.
            tamed = self.tally.centre + self._scale * np.clip(deviations, -_TAME, _TAME)
            values = np.where(np.abs(deviations) > _TAME, tamed, self._walked.values)
            self._walked = Weighted(self._walked.weights, values)
        self.tally.add_walkers(self._owners, self._walked)

    def _refine(self, counts: np.ndarray, rng: np.random.Generator) -> None:
        assert self.pool is not None
        ladder, (rows, log_boost) = self.base.ladder, self._pick(counts[1], rng)
        walkers, picked = self._owners[rows], self.pool.states[rows]
        log_base = self.pool.log_base[rows] + log_boost
        below = Weighted(self._walked.weights[rows] * np.exp(log_boost), self._walked.values[rows])
        solved, weights = [] if self.emulated else [picked.outputs], below.weights.copy()
        for stage, found in enumerate(self._solve(rows, counts[1:][counts[1:] > 0]), start=1):
            count, level = counts[stage], self.levels[stage]
            z = picked.z[:count]
            solved.append(ladder.mend(self.solver, z, found) if level == ladder.base else found)
            outputs = ladder.predict(z, [outputs[:count] for outputs in solved])
            log_likelihood = self.scorer.log_likelihood(z, outputs, level == self.problem.finest)
            above = self._weigh(stage, Cloud(z, outputs, log_likelihood), log_base[:count])
            self.tally.add_differences(stage, walkers[:count], above, below[:count])
            weights[:count] = np.maximum(weights[:count], above.weights)
            below = above
        self._harvest.offer(picked.z, weights, solved)

    def _solve(self, rows: np.ndarray, counts: np.ndarray) -> list[Array]:
        """Outputs for the first rows of the pool, at each finer stage. A repeat costs nothing."""
        assert self.pool is not None
        z, to_x = self.pool.states.z[rows], self.problem.prior_map
        distinct = [np.unique(z[:n, 0], return_index=True, return_inverse=True)[1:] for n in counts]
        requests = [(to_x(z[first]), self.levels[1 + i]) for i, (first, _) in enumerate(distinct)]
        solved = self.solver.solve_together(requests)
        return [found[copies] for found, (_, copies) in zip(solved, distinct, strict=True)]

    def _pick(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, Array]:
        """Rows of the pool, and the log factors that make each stand for one whole walker.

        States far from the mean are favoured: a wrong weight moves the answer most there.
        """
        assert self.pool is not None
        self._picks_left -= count
        log_chances = self.pool.log_mass + np.log1p(self._distances)
        log_total = log_mean(log_chances) + np.log(len(log_chances) / self.pool.walkers)
        rows = resample(log_chances, count, rng)
        return rows, log_total - log_chances[rows]

    def _predicted(self, cloud: Cloud) -> Cloud:
        return cloud if self.emulated else self.base.predicted(cloud)

    def _weigh(self, stage: int, cloud: Cloud, log_base: Array) -> Weighted:
        log_weights = np.minimum(log_base + cloud.log_likelihood - self.log_scale, 80)
        weights = np.where(log_weights > -80, np.exp(log_weights), 0)
        self.keepers[stage].offer(cloud.z[weights > 0], weights[weights > 0])
        return Weighted(weights, self._values(stage, cloud, weights))

    def _values(self, stage: int, cloud: Cloud, weights: Array) -> Array:
        """The quantity. It is not evaluated at points of no weight, where it may well overflow."""
        alive, values = weights > 0, np.tile(self.tally.centre, (len(cloud), 1))
        if alive.any():
            exact = self.levels[stage] == self.problem.finest
            values[alive] = self.scorer.quantity(cloud.z[alive], cloud.outputs[alive], exact)
        return values
