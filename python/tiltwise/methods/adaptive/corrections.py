"""Decide how many pilot solves each level needs, and which levels can be trusted."""

from collections.abc import Callable
from math import ceil

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.discrepancy import misfit
from tiltwise.methods.adaptive.ladder import Ladder
from tiltwise.methods.adaptive.pilots import Pilots
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.numerics.moves import Cloud
from tiltwise.solving.scoring import Scorer
from tiltwise.solving.solver import Solver

_TRUSTED_MISFIT = 1.0
_TEMPERING_MISFIT = 0.4
_PILOTS_PER_MISFIT = 800  # twice the samples that such a level needs for the default goal
_CHECKING_SHARE = 0.15  # of the work so far, spent on finer levels even where they seem idle
_ENOUGH_TO_CHECK = 16
_NEGLIGIBLE = 1e-8

Rescore = Callable[[], tuple[Cloud, float]]


class Corrections:
    """The current ladder and the pilots behind it.

    `doubt` is the misfit that the ladder leaves, at the beta of the last call of `learn`. With
    `watch_all`, every level is piloted at every temperature.
    """

    def __init__(
        self, solver: Solver, scorer: Scorer, ladder: Ladder, watch_all: bool = False
    ) -> None:
        self.solver, self.scorer, self.problem = solver, scorer, solver.problem
        self.ladder, self.pilots = ladder, Pilots(solver)
        self.doubt = 0.0
        self._watch_all = watch_all

    @property
    def model(self) -> BaseLevel:
        return BaseLevel(self.solver, self.scorer, self.ladder)

    def promote(self, level: int) -> None:
        self.ladder = Ladder(self.problem, level)

    def learn(self, cloud: Cloud, beta: float, final: bool, rescore: Rescore) -> int | None:
        """Refit the ladder on a cloud at `beta`. Returns a level that those below can't predict.

        `rescore` gives the cloud and the beta that the ladder now implies.
        """
        if self.model.exact:
            self.doubt = 0.0
            return None
        if not np.isfinite(cloud.log_likelihood).all():
            return self.problem.finest
        below, last = self.ladder.restarted(cloud.z, cloud.outputs), np.inf
        sizes, self.doubt = [], 0.0
        for level in range(below.base + 1, self.problem.levels):
            wanted = self._fewest(level, final, needed=last > _TEMPERING_MISFIT)
            if wanted == 0 and self.pilots.count(level, beta) < 0.5:
                self.doubt += last / 4
                break
            if not self._fit_rung(below, cloud, beta, wanted, final, sizes):
                return level
            error, last = self._misfits(cloud, beta)
            if error > _TRUSTED_MISFIT:
                # A useless level makes the next temperature look higher than it is.
                cloud, beta = rescore()
                error, last = self._misfits(cloud, beta)
            if not error <= _TRUSTED_MISFIT:
                return level
            below, self.doubt = self.ladder, self.doubt + error
            sizes.append(last)
        rescore()
        return None

    def _fewest(self, level: int, final: bool, needed: bool) -> int:
        height = level - self.ladder.base
        share = _CHECKING_SHARE * self.solver.work / (self.problem.finest - self.ladder.base)
        affordable = min(int(share / self.problem.costs[level]), _ENOUGH_TO_CHECK)
        required = final or needed or self._watch_all
        return max(affordable, required * max(16 >> 2 * (height - 1), 1 + self._watch_all * 3))

    def _fit_rung(
        self,
        below: Ladder,
        cloud: Cloud,
        beta: float,
        wanted: float,
        final: bool,
        sizes: list[float],
    ) -> bool:
        """Add a rung to `below`, doubling its pilots while that pays. False if its solves fail."""
        levels = range(below.base, below.top + 2)
        most = 32 + 3 * (self.problem.dimension + min(self.solver.length, 64))
        for _ in range(16):
            missing = wanted - self.pilots.count(levels[-1], beta)
            if missing > 0.3 * wanted:
                self.pilots.add(levels, ceil(missing), cloud.z, beta)
            count = self.pilots.count(levels[-1], beta)
            z, solved, weights = self.pilots.table(levels, beta)
            if weights.sum() < 0.3 * count or len(z) == 0:
                if wanted >= _ENOUGH_TO_CHECK:
                    return False
                wanted = _ENOUGH_TO_CHECK
                continue
            self.ladder = below.extended(z, solved, weights)
            error, size = self._misfits(cloud, beta)
            useful = _PILOTS_PER_MISFIT * error if final else most * (error > _TEMPERING_MISFIT)
            if final and sizes and size > max(0.7 * sizes[-1], _NEGLIGIBLE):
                useful = max(useful, _ENOUGH_TO_CHECK)  # the differences are not shrinking
            if count >= 0.7 * min(useful, most):
                break
            wanted = min(useful, most, 2 * max(count, 1))
        return self.ladder.top == levels[-1]

    def _misfits(self, cloud: Cloud, beta: float) -> tuple[float, float]:
        """Of the top rung: its held-out errors, and the differences that it predicts."""
        rung = self.ladder.rungs[-1]
        cloud = self.model.predicted(self.model.score(cloud.z, cloud.outputs))
        errors: Array = rung.ridge.held_out * self.ladder.remainder(self.ladder.top)
        return (
            misfit(self.scorer, cloud, errors, rung.weights, beta),
            misfit(self.scorer, cloud, rung.differences, rung.weights, beta),
        )
