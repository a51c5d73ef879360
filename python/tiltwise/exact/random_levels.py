"""The Poisson coin's estimates: one step of a telescoping sum, at a random level.

A survivor was screened to level k, and has the ceiling C. Let gₗ bound |log Lₗ − log L∞|. Then

    bₗ = gₗ₋₁ + gₗ,    tailₗ = Σ_{j>l} bⱼ,    b = tailₖ,    ℓₗ = min(log Lₗ, C − tailₗ).

The steps Δₗ = ℓₗ − ℓₗ₋₁ have |Δₗ| ≤ bₗ, and lead from ℓₖ = C − b to log L∞. With level l picked
with probability bₗ / b, W = b Δₗ / bₗ − b lies in [−2b, 0] and has mean log L∞ − C: just what
turns the survivors' law into the posterior. This is `Tiltwise.Levels` in Lean, with ℓ for `logLik`.

The limit itself serves as the level after the deepest, with g = 0, so all sums are finite.
Picking it is an error. A finest level has g = 0 already, so then it is never picked.
"""

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import InputError
from tiltwise.exact.attempts import Indices
from tiltwise.exact.bounded import BoundedModel, Points, doubt
from tiltwise.exact.projection import check_decay
from tiltwise.exact.screening import Screen
from tiltwise.solving.batch import located

SPOT_CHECKS = 8
MAX_TOTAL = 1000.0  # of b, which is below 16 if the bounds never grow


class RandomLevels:
    """The three callbacks of `poisson_rejection`, for the batch that was proposed last.

    The proposals are the bare parameters, so that a transcript's labels are those of the draws.
    """

    def __init__(self, model: BoundedModel, screen: Screen) -> None:
        self._model, self._screen = model, screen
        self._checks_left = SPOT_CHECKS

    def propose(self, count: int, rng: np.random.Generator) -> Array:
        self._points = points = self._screen.survivors(count)
        self._row_of = {x.tobytes(): row for row, x in enumerate(points.x)}
        self._spot_check(np.arange(min(count, self._checks_left)))
        doubts = self._doubts(points)
        check_decay(self._model, doubts.mean(axis=0), first=int(points.level.max()))
        # Column l is bₗ₊₁, the bound on the step that leaves level l; and tailₗ.
        self._steps = np.where(doubts[:, :-1] > 0, doubts[:, :-1] + doubts[:, 1:], 0)
        self._tails = np.zeros_like(doubts)
        self._tails[:, :-1] = np.cumsum(self._steps[:, ::-1], axis=1)[:, ::-1]
        return points.x

    def low(self, x: Array) -> Array:
        return 0.0 - 2 * self._tails[self._rows(x), 0]

    def estimate(self, x: Array, rng: np.random.Generator) -> Array:
        rows = self._rows(x)
        total = self._tails[rows, 0]
        levels = (self._tails[rows] > (total * rng.random(len(x)))[:, None]).sum(axis=1)
        if levels.max() > self._model.depth:
            raise self._model.too_deep(x[levels.argmax()])
        with self._model.solver.phase("coin"):
            before = self._term(rows, levels - 1)
            change = self._term(rows, levels) - before
        # Every solve has passed the check of its bound, so only rounding is clipped.
        return total * (np.clip(change / self._steps[rows, levels - 1], -1, 1) - 1)

    def _rows(self, x: Array) -> Indices:
        return np.array([self._row_of[row.tobytes()] for row in x])

    def _doubts(self, points: Points) -> Array:
        """g by point and level, with 0 for the limit and for levels before the point's own."""
        model = self._model
        doubts = np.zeros((len(points), model.depth + 2))
        for level in range(points.level.min(), model.depth + 1):
            rows = np.flatnonzero(points.level <= level)
            doubts[rows, level] = doubt(points.residual[rows], model.error(points.x[rows], level))
        # With g never rising, a finer solve may stand in for one that fails.
        doubts = np.maximum.accumulate(doubts[:, ::-1], axis=1)[:, ::-1]
        doubts[np.arange(model.depth + 2) < points.level[:, None]] = 0
        usable = 2 * doubts.sum(axis=1) <= MAX_TOTAL
        if not usable.all():
            row = usable.argmin()
            raise InputError(
                "forward.error_bound must shrink as levels get finer, but it grows after being "
                f"small {located(points.x[row : row + 1], int(points.level[row]))}"
            )
        return doubts

    def _term(self, rows: Indices, levels: Indices) -> Array:
        """ℓ at each row's level. At the level of screening it needs no solve."""
        terms = self._points.ceiling[rows] - self._tails[rows, levels]
        finer = levels > self._points.level[rows]
        terms[finer] = np.minimum(terms[finer], self._log_likelihood(rows[finer], levels[finer]))
        return terms

    def _log_likelihood(self, rows: Indices, levels: Indices) -> Array:
        """Where a solve fails, that of the next level that works."""
        values = np.full(len(rows), np.nan)
        for level in range(self._model.depth + 1):
            due = np.flatnonzero((levels <= level) & np.isnan(values))
            if due.size:
                points = self._points.take(rows[due])
                values[due] = self._model.solve(points, level).log_likelihood
                self._points.low[rows[due]], self._points.high[rows[due]] = points.low, points.high
        return values

    def _spot_check(self, rows: Indices) -> None:
        """A bound that is far too small would ask for no finer solve, and so never be caught."""
        model, levels = self._model, self._points.level[rows]
        self._checks_left -= len(rows)
        with model.solver.phase("checking"):
            for finer in levels + 1, np.maximum(levels + 2, model.finest):
                exists = finer <= model.depth
                self._log_likelihood(rows[exists], finer[exists])
