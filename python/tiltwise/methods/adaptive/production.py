"""Sample the telescoping sum: independent walkers on the cheapest stage, reweighted by the rest.

The stages are the emulator, if there is one, then the corrected levels from the base to the
finest. Each finer term uses a nested subset of points resampled from the walkers' states.
"""

from dataclasses import replace

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.allocation import Allocation
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.methods.adaptive.tally import Summary, Tally, Weighted
from tiltwise.numerics.annealing import Annealer, Pool
from tiltwise.numerics.streams import Streams
from tiltwise.numerics.weights import log_mean, resample
from tiltwise.solving.solver import BudgetSpentError

_FIRST_STATES = 256
_FEWEST_WALKERS = 96
_FIRST_CHECKS = 128
_MOST_NUMBERS = 2**22  # in one step's arrays
_MOST_KEPT = 20_000
_SURPRISE = 4.0  # a region met once in N, two standard deviations from the mean


class Production:
    """`predicted` is each term's variance by the pilots, and `centre` is near the answer."""

    def __init__(
        self, base: BaseLevel, annealer: Annealer, streams: Streams, predicted: Array, centre: Array
    ) -> None:
        self.base, self.annealer, self.streams, self.predicted = base, annealer, streams, predicted
        self.solver, self.scorer, self.problem = base.solver, base.scorer, base.solver.problem
        self.emulated = not isinstance(annealer.model, BaseLevel)
        self.levels = range(base.ladder.base - self.emulated, self.problem.levels)
        self.tally = Tally(len(self.levels), centre)
        self.kept: list[list[tuple[Array, Array]]] = [[] for _ in self.levels]
        self.pool: Pool | None = None
        self._states = max(annealer.states // 2, 1)
        self._picks_left = 0
        width = self.problem.dimension + self.solver.length * len(self.levels) + len(centre)
        self._most_rows = max(_MOST_NUMBERS // width, 512)
        self.first_walkers = max(_FIRST_STATES // self._states, _FEWEST_WALKERS)

    def summary(self) -> Summary:
        summary = self.tally.summary(self.predicted)
        unseen = (self._surprises() / np.maximum(self.tally.counts, 1) ** 2).sum()
        extra = unseen * np.append(1 / _SURPRISE, summary.sd**2)
        return replace(summary, variance=summary.variance + extra)

    def step(self, summary: Summary | None) -> None:
        """Take more observations, guided by the last summary. Raises if none can be afforded."""
        more = self._affordable(self._first() if summary is None else self._next(summary))
        rng = self.streams.next("sample")
        if more[0] > 0:
            self._walk(more[0], rng)
        if more[1:].any():
            self._refine(more, rng)

    def _first(self) -> Array:
        more = np.zeros(len(self.levels))
        more[0] = self.first_walkers
        more[1:2] = _FIRST_CHECKS * self.emulated
        return more

    def _next(self, summary: Summary) -> Array:
        varies = np.append(False, summary.sd > 1e-12 * np.abs(summary.mean))
        varies[0] = not varies.any()
        scale = np.append(1.0, summary.sd**2)[varies]
        # The components that lag furthest behind their posterior spread decide.
        lag = summary.variance[varies] / scale + 1e-100
        votes = (lag / lag.max()) ** 4
        variances = summary.term_variances[:, varies] / scale @ (votes / votes.sum())
        variances[0] = max(variances[0], 0.1 / self._states)
        allocation = Allocation(self._costs(), self._surprises(), self._states)
        more = allocation.more(self.tally.counts, variances)
        more[1:] = np.maximum.accumulate(more[:0:-1])[::-1]
        picks = more[1:].max(initial=0)
        if more[0] > 0 or picks > self._picks_left:
            more[0] = max(more[0], picks / self._states, self.first_walkers / 2)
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
        """Neither an emulator's errors nor failed solves need be smooth."""
        surprises = np.zeros(len(self.levels))
        surprises[1:2] = _SURPRISE * self.emulated
        if len(self.levels) > 1 and (
            self.problem.on_failure == "reject" or self.solver.last_failure
        ):
            surprises[-1] = _SURPRISE
        return surprises

    def _walk(self, count: int, rng: np.random.Generator) -> None:
        self.pool = pool = self.annealer.draw(count, rng)
        self._picks_left = count * self._states
        self._first_walker = int(self.tally.counts[0])
        states = pool.states if self.emulated else self.base.predicted(pool.states)
        points = self._weigh(0, states.z, states.outputs, states.log_likelihood, pool.log_base)
        self.tally.observe(0, self._first_walker + np.arange(count))
        self.tally.add(0, self._first_walker + pool.owner, points)

    def _refine(self, counts: np.ndarray, rng: np.random.Generator) -> None:
        assert self.pool is not None
        pool, ladder = self.pool, self.base.ladder
        rows = resample(pool.log_mass, counts[1], rng)
        self._picks_left -= len(rows)
        log_mass = log_mean(pool.log_mass) + np.log(len(pool.states) / pool.walkers)
        log_base = log_mass + pool.log_base[rows] - pool.log_mass[rows]
        walkers, picked = self._first_walker + pool.owner[rows], pool.states[rows]
        solved = [] if self.emulated else [picked.outputs]
        picked = picked if self.emulated else self.base.predicted(picked)
        below = self._weigh(
            0, picked.z, picked.outputs, picked.log_likelihood, log_base, keep=False
        )
        for stage in np.flatnonzero(counts[1:]) + 1:
            count, level = counts[stage], self.levels[stage]
            z, solved = picked.z[:count], [outputs[:count] for outputs in solved]
            if level == ladder.base:
                solved.append(ladder.solve_base(self.solver, z))
            else:
                solved.append(self.solver.solve(self.problem.prior_map(z), level))
            outputs = ladder.predict(z, solved)
            log_likelihood = self.scorer.log_likelihood(z, outputs, level == self.problem.finest)
            above = self._weigh(stage, z, outputs, log_likelihood, log_base[:count])
            self.tally.observe(stage, walkers[:count])
            self.tally.add(stage, walkers[:count], above)
            coarser = Weighted(below.weights[:count], below.values[:count])
            self.tally.add(stage, walkers[:count], coarser, sign=-1)
            below = above

    def _weigh(
        self,
        stage: int,
        z: Array,
        outputs: Array,
        log_likelihood: Array,
        log_base: Array,
        keep: bool = True,
    ) -> Weighted:
        """The quantity is not evaluated at points of no weight, where it may well overflow."""
        log_weights = np.minimum(log_base + log_likelihood - self.annealer.log_evidence, 80)
        alive = log_weights > -80
        weights = np.where(alive, np.exp(log_weights), 0)
        values = np.zeros((len(z), len(self.tally.centre)))
        if alive.any():
            exact = self.levels[stage] == self.problem.finest
            values[alive] = self.scorer.quantity(z[alive], outputs[alive], exact)
        if keep and sum(len(kept) for kept, _ in self.kept[stage]) < min(
            _MOST_KEPT, self._most_rows
        ):
            self.kept[stage].append((z[alive], weights[alive]))
        return Weighted(weights, values)
