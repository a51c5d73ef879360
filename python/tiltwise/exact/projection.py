"""Early errors for runs that would not finish. Nothing here changes a draw."""

import math

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import RunError
from tiltwise.exact.bounded import BoundedModel, doubt

MAX_PROPOSALS_PER_DRAW, MAX_PROPOSALS = 1e7, 1e10
MAX_OVERRUNS = 0.1  # the expected number of levels picked past the depth limit, in a whole run
FIRST_CHECK = 1024  # proposals
# A model may be flat over most of the prior and fit the data in a corner, which no extrapolation
# foresees. So a run is first given this many proposals, or this share of its max_work.
TRIAL_PROPOSALS, TRIAL_SHARE = 100_000, 0.01
JUDGED_POINTS = 15
BEST_KEPT = 32
SIGMAS = 4  # of good luck that a run is granted before it is refused

ADVICE = "`estimate` gives posterior expectations and approximate draws for far less"


def check_bounds(model: BoundedModel, x: Array, size: int) -> None:
    """Judge an endless solver's bounds at prior draws x, before any solve."""
    if not model.endless:
        return
    typical = _typical_doubts(model, x)
    check_decay(model, typical)
    if 2 * typical[-1] * size > MAX_OVERRUNS:
        raise RunError(
            f"forward.error_bound is still too large at the depth limit, level {model.depth}: each "
            f"draw would need a deeper level with a chance of about {min(1, 2 * typical[-1]):.2g}, "
            f"after a projected work of {_work_by_level(model, typical).sum():.3g}. Tighten the "
            f"bound or make each level a bigger step. {ADVICE}"
        )


def check_descent(model: BoundedModel, x: Array, level: int) -> None:
    """Judge the bounds at points that screening is taking deep, before their solves grow dear."""
    if model.endless:
        typical = _typical_doubts(model, x[:JUDGED_POINTS])
        check_decay(model, typical, first=level)
        if typical[-1] == np.inf:
            raise model.too_deep(x[0])


def _typical_doubts(model: BoundedModel, x: Array) -> Array:
    errors = (model.error(x, level) for level in range(model.depth + 1))
    # A draw's whitened residuals are about 1. NaN comes from an infinite bound.
    doubts = np.array([doubt(np.ones_like(error), error) for error in errors])
    return np.median(np.where(np.isnan(doubts), np.inf, doubts), axis=1)


def check_decay(model: BoundedModel, doubts: Array, first: int = 0) -> None:
    """The expected work is finite if Σ bound × cost is. Refuse if the deepest terms don't fall.

    `doubts` are by level, and hold from level `first` on.
    """
    span = (model.depth + 1 - first) // 4
    if not model.endless or span < 2 or not 0 < doubts[model.depth - span] < np.inf:
        return
    terms, work = doubts[: model.depth + 1] * model.solver.costs, _work_by_level(model, doubts)
    falling = terms[-span:].sum() < 0.99 * terms[-2 * span : -span].sum()
    # A bound that levels off at the size of rounding does no harm.
    if not falling and work[-span:].sum() > 0.01 * work.sum():
        steps = (doubts[model.depth] / doubts[model.depth - span]) ** (1 / span)
        growth = (model.solver.costs[-1] / model.solver.costs[-1 - span]) ** (1 / span)
        raise RunError(
            "forward.error_bound shrinks too slowly for a finite expected cost: at deep levels "
            f"each one multiplies it by {steps:.3g} and the cost by {growth:.3g}, and the product "
            f"must be below 1. Up to level {model.depth} alone, the projected work is "
            f"{work.sum():.3g} a draw. Remove forward.cost to draw from the problem's finest "
            f"level. {ADVICE}"
        )


def _work_by_level(model: BoundedModel, doubts: Array) -> Array:
    """Level l is solved for two steps, each picked 2 (g + g′) times on average."""
    return np.minimum(8 * doubts[: model.depth + 1], 1) * model.solver.costs


class Outlook:
    """Projects the cost of a run from its screening so far."""

    def __init__(self, model: BoundedModel, size: int, max_work: float | None) -> None:
        self._solver, self._size, self._max_work = model.solver, size, max_work
        self.proposals = self.survivors = 0
        self._misfits = np.empty(0)  # the least of the rejected proposals' −log L, in order
        self._work = self._work_at_check = 0.0

    def rejected(self, log_likelihood: Array) -> None:
        worst = self._misfits[-1] if len(self._misfits) == BEST_KEPT else np.inf
        better = -log_likelihood[(log_likelihood > -worst) & (log_likelihood < 0)]
        if better.size:
            self._misfits = np.sort(np.concatenate([self._misfits, better]))[:BEST_KEPT]

    def screened(self, proposals: int, survivors: int) -> None:
        self.proposals += proposals
        self.survivors += survivors
        self._work += self._solver.work - self._work_at_check

    def check(self) -> None:
        """Before each batch of screening: refuse if even a lucky run would pass the limit."""
        self._work_at_check = self._solver.work
        if self.proposals < FIRST_CHECK or self._max_work == np.inf:
            return
        if not self._solver.length:
            raise RunError(
                f"every solve of {self.proposals:,} proposals failed: {self._solver.last_failure}"
            )
        share = self._solver.work / (self._max_work or np.inf)
        if self.proposals < TRIAL_PROPOSALS and share < TRIAL_SHARE:
            return
        hoped = self.survivors + SIGMAS * (math.sqrt(self.survivors) + self._near_misses(SIGMAS))
        needed = self.proposals * max(1, self._size / hoped)
        if self._max_work is None:
            if needed > (limit := min(MAX_PROPOSALS_PER_DRAW * self._size, MAX_PROPOSALS)):
                raise self._refusal(f"the default limit is {limit:.3g} proposals")
        elif needed * self._work / self.proposals > self._max_work:
            raise self._refusal(f"max_work is {self._max_work:.3g}")

    def _near_misses(self, sigmas: float) -> float:
        """The survivors to expect from as many proposals as good as the best rejected ones.

        Counting can't tell a rate of 10⁻⁶ from one of 10⁻⁶⁰ in time. So the share of proposals
        with a misfit below h is extrapolated as a power of h, fitted by Hill's estimator.
        """
        if len(self._misfits) < BEST_KEPT:
            return 1.0
        worst = self._misfits[-1]
        spread = np.log(worst / self._misfits[:-1]).mean() * (1 + sigmas / math.sqrt(BEST_KEPT))
        t, step = np.linspace(0, 200, 800, retstep=True)  # minus the log of the quantile
        return BEST_KEPT * max(np.exp(-t - worst * np.exp(-t * spread)).sum() * step, 1e-99)

    def _refusal(self, limit: str) -> RunError:
        expected = self.survivors or min(1, self._near_misses(0))
        batches = self._size / expected
        return RunError(
            f"The acceptance rate is too low to finish: {self.survivors:,} of {self.proposals:,} "
            f"proposals from the prior passed screening, and the projected rate is "
            f"{expected / self.proposals:.2g}. So size={self._size} would take about "
            f"{batches * self.proposals:.2g} proposals and a work of {batches * self._work:.2g} "
            f"to screen them, and {limit}. To try all the same, pass a larger max_work, or "
            f"math.inf. {ADVICE}"
        )
