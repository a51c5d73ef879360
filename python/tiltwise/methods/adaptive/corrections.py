"""Decide how many pilot solves each level needs, and which levels can be trusted."""

from math import ceil

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.cliffs import Cliffs, CoarseError
from tiltwise.methods.adaptive.discrepancy import misfit
from tiltwise.methods.adaptive.exclusions import wrongly_excludes
from tiltwise.methods.adaptive.ladder import Ladder
from tiltwise.methods.adaptive.pilots import Pilots
from tiltwise.methods.adaptive.population import Population
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.polynomial import Shape
from tiltwise.solving.scoring import Scorer
from tiltwise.solving.solver import Solver

_TRUSTED_MISFIT = 1.0
_TEMPERING_MISFIT = 0.3
_PILOTS_PER_MISFIT = 2000  # about the samples that such a level needs for the default goal
_CHECKING_SHARES = 0.15, 0.5  # of the work so far, for finer levels: while tempering, at the end
_CHECKING_SOLVES = 4000  # the work of so many base solves is never too much for the last check
_ENOUGH_TO_CHECK = 16, 32
_AT_A_NEW_MODE = 12
_NEGLIGIBLE = 1e-12
_REVIVED = 0.9
_SAMPLE = 256


class Corrections:
    """The current ladder and the pilots behind it.

    `doubt` is the misfit that the ladder leaves at the next beta. With `watch_all`, every level is
    piloted at every temperature.
    """

    def __init__(
        self,
        solver: Solver,
        scorer: Scorer,
        cliffs: Cliffs,
        base: int,
        watch_all: bool,
        rng: np.random.Generator,
    ) -> None:
        self.solver, self.scorer, self.problem = solver, scorer, solver.problem
        self.ladder, self.pilots = Ladder(self.problem, base), Pilots(solver)
        self.doubt, self._cliffs = 0.0, cliffs
        self._watch_all, self._rng = watch_all, rng

    @property
    def model(self) -> BaseLevel:
        return BaseLevel(self.solver, self.scorer, self.ladder)

    def learn(self, population: Population, final: bool, shape: Shape) -> Population:
        """Refit the ladder for the population's next beta, and rescore the population.

        A level that those below it can't predict becomes the base. Once `final`, every level is
        solved; before, only those that matter at this temperature, or cost little.
        """
        self._begin_round(population, final, shape)
        while not self.model.exact and (unpredictable := self._climb()) is not None:
            self.ladder, self.doubt = Ladder(self.problem, unpredictable), 0.0
            self._population = population.rescored(self.model(population.cloud.z))
        return self._population

    def refit(self, population: Population, shape: Shape) -> Population:
        """`learn` at the posterior, from the same base: a sample has shown that it serves."""
        ladder, doubt = self.ladder, self.doubt
        self._begin_round(population, True, shape)
        if self.model.exact or self._climb() is None:
            return self._population
        if self._cliffs.moved:
            raise CoarseError
        self.ladder, self.doubt = ladder, doubt
        return population

    def doubt_at(self, cloud: Cloud, beta: float) -> float:
        """The misfit that the ladder leaves at a cloud of predicted outputs."""
        return sum(
            self._misfit(cloud, self.ladder.errors(level), rung.weights, beta)
            for level, rung in enumerate(self.ladder.rungs, start=self.ladder.base + 1)
        )

    def finely(self, z: Array, rungs: int | None = None) -> Array:
        """The finest level's outputs, as predicted from solves at the levels that have pilots.

        Given `rungs`, only so many of those above the base are solved.
        """
        x, levels = self.problem.prior_map(z), range(self.ladder.base + 1, self.ladder.top + 1)
        with self.solver.phase("pilots"):
            solved = self.solver.solve_together([(x, level) for level in levels[:rungs]])
            return self.ladder.predict(z, [self.ladder.solve_base(self.solver, z), *solved])

    def pilot_at(self, z: Array) -> None:
        """Solve a few of these points of the posterior, at the levels that have pilots."""
        self.pilots.add_new(range(self.ladder.base, self.ladder.top + 1), _AT_A_NEW_MODE, z)

    def _begin_round(self, population: Population, final: bool, shape: Shape) -> None:
        self._population, self._final, self.doubt = population, final, 0.0
        self._shape = shape if final else None
        self.pilots.begin_round()

    def _climb(self) -> int | None:
        population, self._before = self._population, self.model
        if not np.isfinite(population.log_weights(population.next_beta)).any():
            return self.problem.finest
        # Pilots come from before the step, which may be about to discard a region wrongly.
        self._candidates = population.sample(len(population.cloud), population.beta, self._rng).z
        self._look_ahead()
        self._typical = np.quantile(self._cloud.log_likelihood, 0.1)
        may_fail = bool(self.solver.last_failure)
        below = self.ladder.restarted(self._cloud.z, self._cloud.outputs, may_fail)
        sizes: list[float] = []
        for level in range(below.base + 1, self.problem.levels):
            wanted = self._fewest(level, sizes)
            if wanted == 0 and self.pilots.count(level, self._beta) < 0.5:
                self.doubt += sizes[-1] / 4
                break
            if not self._fit_rung(below, wanted, sizes):
                return level
            # A useless level makes the next temperature look higher than it is.
            self._look_ahead()
            error, size = self._misfits()
            if not error <= _TRUSTED_MISFIT:
                return level
            below, self.doubt = self.ladder, self.doubt + error
            sizes.append(size)
        at_an_end = self._final or population.beta == 0
        if at_an_end and wrongly_excludes(self.model, self._population, self._rng):
            return self.problem.finest
        if self._final:
            self._cliffs.look(self.model, self._population, self.doubt, self._rng)
        return self.problem.finest if self._cliffs.moved else None

    def _look_ahead(self) -> None:
        cloud = self._population.cloud
        self._population = self._population.rescored(self.model.score(cloud.z, cloud.outputs))
        self._beta = self._population.next_beta
        self.pilots.set_beta(self._beta)
        self._cloud: Cloud = self._population.sample(_SAMPLE, self._beta, self._rng)

    def _fewest(self, level: int, sizes: list[float]) -> int:
        """`sizes` are the misfits of the differences between the levels below."""
        ladder_cost = self.problem.costs[self.ladder.base + 1 :].sum()
        share = _CHECKING_SHARES[self._final] * self.solver.ledger().phases["explore"].work
        if self._final:
            share = max(share, _CHECKING_SOLVES * self.problem.costs[self.ladder.base])
        affordable = min(int(share / ladder_cost), _ENOUGH_TO_CHECK[self._final])
        if self._final and sizes and max(sizes) < _NEGLIGIBLE:
            return max(
                affordable, _ENOUGH_TO_CHECK[0]
            )  # no convergence is seen, so none is assumed
        if self._final or self._watch_all or not sizes or sizes[-1] > _TEMPERING_MISFIT:
            first = 32 if self._population.beta == 0 else 16  # the prior has the most to miss
            return max(affordable, first >> 2 * len(sizes), 4 if self._watch_all else 1)
        return affordable

    def _fit_rung(self, below: Ladder, wanted: float, sizes: list[float]) -> bool:
        """Add a rung to `below`, doubling its pilots while that pays. False if its solves fail."""
        levels = range(below.base, below.top + 2)
        most = 32 + 3 * (self.problem.dimension + min(self.solver.length, 64))
        most += 3 * self._shape.nonlinear_count(_SAMPLE) // 2 if self._shape else 0
        # A dearer level gets fewer samples later, so it is worth fewer pilots too.
        thrift = np.sqrt(self.problem.costs[below.base + 1] / self.problem.costs[levels[-1]])
        for _ in range(16):
            missing = wanted - self.pilots.count(levels[-1], self._beta)
            if missing > 0.3 * wanted:
                self.pilots.add(levels, ceil(missing), self._candidates, self._beta)
            count = self.pilots.count(levels[-1], self._beta)
            z, solved, weights = self.pilots.table(levels, self._beta)
            if len(z) == 0 or weights.sum() < 0.3 * count:
                if wanted >= _ENOUGH_TO_CHECK[0]:
                    return False
                wanted = _ENOUGH_TO_CHECK[0]
                continue
            self._extend(below, z, solved, weights)
            error, size = self._misfits()
            useful = _PILOTS_PER_MISFIT * thrift**2 * error
            if not self._final:
                useful = most * (error > _TEMPERING_MISFIT)
            if self._final and sizes and size > max(0.7 * sizes[-1], _NEGLIGIBLE):
                useful = max(useful, _ENOUGH_TO_CHECK[1])  # the differences are not shrinking
            if count >= 0.7 * min(useful, most):
                break
            wanted = min(useful, most, 2 * max(count, 1))
        return self.ladder.top == levels[-1]

    def _extend(self, below: Ladder, z: Array, solved: list[Array], weights: Array) -> None:
        """A new rung may revive a point that it was let off fitting. Then that point counts."""
        shares = self._plausibility(self._before, z, solved)
        self.ladder = below.extended(z, solved, weights * shares, self._shape)
        revived = self._plausibility(self.model, z, solved)
        if (revived - shares > _REVIVED).any():
            shares = np.maximum(shares, revived)
            self.ladder = below.extended(z, solved, weights * shares, self._shape)

    def _plausibility(self, model: BaseLevel, z: Array, solved: list[Array]) -> Array:
        """Errors don't matter at a point that both the model and the fine level would discard."""
        coarse = model.score(z, solved[0]).log_likelihood
        best = np.maximum(coarse, self.scorer.log_likelihood(z, solved[-1]))
        with np.errstate(invalid="ignore"):
            gaps = np.nan_to_num(self._beta * (best - self._typical))
        return np.exp(np.clip(gaps + 2, -20, 0))

    def _misfits(self) -> tuple[float, float]:
        """Of the top rung: its held-out errors, and the differences that it predicts."""
        rung, model = self.ladder.rungs[-1], self.model
        cloud = model.predicted(model.score(self._cloud.z, self._cloud.outputs))
        errors = self.ladder.errors(self.ladder.top)
        return (
            self._misfit(cloud, errors, rung.weights, self._beta),
            self._misfit(cloud, rung.differences, rung.weights, self._beta),
        )

    def _misfit(self, cloud: Cloud, errors: Array, weights: Array, beta: float) -> float:
        return misfit(self.scorer, cloud, errors, weights, beta, domain=self.ladder.domain)
