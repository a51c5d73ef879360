"""A solver that bounds its own error, and what its solves show of the limit.

Log likelihoods here are measured from their peak: −|r|² / 2, for the whitened residual r.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, cast

import numpy as np

from tiltwise.checks import Array, positive_number, real_array, whole_number
from tiltwise.errors import InputError, RunError
from tiltwise.exact.attempts import Indices
from tiltwise.likelihood import Gaussian
from tiltwise.problem import MAX_LEVELS, Problem
from tiltwise.solving.batch import as_rows, located
from tiltwise.solving.solver import Solver, failed

DEEPEST = MAX_LEVELS - 1
# A solve may pass its bound by this much of its size, plus this much of the noise, for rounding.
ROUNDING, NEGLIGIBLE_NOISE = 1e-12, 1e-9

_NUMBERS_PER_CALL = 2**16  # of x, in a call of error_bound: few enough for the cache


def is_endless(problem: Problem) -> bool:
    return callable(getattr(problem.forward, "cost", None))


def with_all_levels(problem: Problem) -> Problem:
    """The problem with each level that exact sampling may solve. Refuses an unsuitable one."""
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be a tiltwise.Problem, not {problem!r:.80}")
    forward: Any = problem.forward
    if type(problem.likelihood) is not Gaussian:
        raise InputError("sample_exact needs a tiltwise.Gaussian likelihood; `estimate` takes any")
    if not callable(getattr(forward, "error_bound", None)):
        raise InputError(
            "sample_exact needs a solver with forward.error_bound(x, level), a bound on each "
            "output's distance from its limit. `estimate` needs none"
        )
    if not is_endless(problem):
        if hasattr(forward, "cost"):
            raise InputError(f"forward.cost must be a function of the level: {forward.cost!r:.80}")
        return problem
    depth = whole_number("forward.max_level", getattr(forward, "max_level", DEEPEST), least=0)
    levels = range(min(depth, DEEPEST) + 1)
    costs = [positive_number(f"forward.cost({level})", forward.cost(level)) for level in levels]
    return replace(problem, levels=len(levels), cost=costs)


@dataclass
class Points:
    """Parameters, one in each row, and what the solves so far show of the limit at each.

    Attributes
    ----------
    low, high
        The limit's observed outputs lie between these.
    ceiling
        Its log likelihood is at most this.
    level
        The last level of screening.
    residual
        Bounds the size of each of the limit's whitened residuals, by that level's solve.
    """

    x: Array
    low: Array
    high: Array
    ceiling: Array
    level: Indices
    residual: Array

    @classmethod
    def unsolved(cls, x: Array, observations: int) -> Points:
        high, residual = np.full((2, len(x), observations), np.inf)
        return cls(x, -high, high, np.zeros(len(x)), np.zeros(len(x), np.int64), residual)

    @classmethod
    def joined(cls, parts: list[Points]) -> Points:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def take(self, rows: Indices) -> Points:
        return Points(*(getattr(self, f.name).take(rows, axis=0) for f in fields(self)))

    def __len__(self) -> int:
        return len(self.x)


class Solve(NamedTuple):
    """The size of each whitened residual, and a bound on its error. NaN where the solve failed."""

    residual: Array
    error: Array

    @property
    def log_likelihood(self) -> Array:
        return _log_likelihood(self.residual)

    @property
    def ceiling(self) -> Array:
        """The largest log likelihood that the limit can have."""
        return _log_likelihood(np.fmax(self.residual - self.error, 0))


def _log_likelihood(residual: Array) -> Array:
    return np.einsum("ij,ij->i", residual, residual) / -2


def doubt(residual: Array, error: Array) -> Array:
    """A bound on |log L_level − log L_limit|, from the limit's `residual` and a level's `error`."""
    return np.einsum("ij,ij->i", residual + error / 2, error)


class BoundedModel:
    """Solves with their bounds, each checked against the earlier solves of its point.

    `depth` is the deepest level that may be solved. `finest` is the problem's finest level, where
    its `on_failure` applies; a failure at a coarser level only means that nothing was learnt.
    """

    def __init__(self, problem: Problem, solver: Solver) -> None:
        self.problem, self.solver = problem, solver
        self.endless, self.depth = is_endless(problem), solver.problem.finest
        self.finest = min(problem.finest, self.depth)
        self.rejects_failures = problem.on_failure == "reject"
        self._forward: Any = problem.forward
        self._noise = cast(Gaussian, problem.likelihood)
        self.observations = size = np.size(self._noise.data)
        if self._noise.cov is None:
            self._mixing, self._scale = None, 1 / self._noise.whiten(np.ones(size))
        else:
            self._mixing = np.abs(self._noise.whiten(np.eye(size)))
            self._scale = 1 / self._mixing.sum(axis=1)

    def solve(self, points: Points, level: int) -> Solve:
        """Solve the points, and narrow their `low` and `high`."""
        outputs = self.solver.solve(points.x, level)
        lost = failed(outputs)
        if lost.any():
            self._check_failure(level)
            observed, bound = np.full((2, len(points), self.observations), np.nan)
            if not lost.all():
                observed = self._noise.select(outputs)
                bound[~lost] = self._bound(points.x[~lost], level)
        else:
            observed, bound = self._noise.select(outputs), self._bound(points.x, level)
        self._narrow(points, observed, bound, level)
        residual = self._noise.whiten(observed - np.asarray(self._noise.data))
        return Solve(np.abs(residual), self._whiten(bound))

    def error(self, x: Array, level: int) -> Array:
        """The `Solve.error` that this level would have."""
        return self._whiten(self._bound(x, level))

    def too_deep(self, x: Array) -> RunError:
        return RunError(
            f"Deciding x = {x.tolist()} needs a level past the depth limit, {self.depth}. Stopping "
            "at the limit would change the law. Tighten forward.error_bound, make each level a "
            f"bigger step, raise forward.max_level (at most {DEEPEST}), or use `estimate`"
        )

    def _check_failure(self, level: int) -> None:
        if level > self.finest:
            raise RunError(
                f"{self.solver.last_failure}. That is past the problem's finest level, where "
                "leaving the point out would bias the draws"
            )
        if level == self.finest and not self.rejects_failures:
            raise RunError(
                f"{self.solver.last_failure}. To give such points zero likelihood, set "
                'on_failure="reject"'
            )

    def _whiten(self, bound: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):  # NaN serves as well as infinity
            return bound / self._scale if self._mixing is None else bound @ self._mixing

    def _bound(self, x: Array, level: int) -> Array:
        """Bounds the distance of the observed outputs from those of the target."""
        if self.endless:
            return self._stated_bound(x, level)
        if level == self.depth:
            return np.zeros((len(x), self.observations))
        # Right whether the solver measures from its finest level or from a limit beyond that.
        return self._stated_bound(x, level) + self._stated_bound(x, self.depth)

    def _stated_bound(self, x: Array, level: int) -> Array:
        step = 1 + _NUMBERS_PER_CALL // x.shape[1]
        starts = range(0, len(x), step)
        return np.concatenate([self._checked_bound(x[k : k + step], level) for k in starts])

    def _checked_bound(self, x: Array, level: int) -> Array:
        bound = self._call_bound(x, level)
        if not (bound >= 0).all():
            row = (bound >= 0).all(axis=1).argmin()
            raise InputError(
                f"forward.error_bound returned {bound[row]} {located(x[row : row + 1], level)}, "
                "but a bound must be 0 or more; infinity means that there is none"
            )
        if bound.shape[1] == 1:
            return np.broadcast_to(bound, (len(x), self.observations))
        wrong = InputError(
            f"forward.error_bound returned {bound.shape[1]} values for a point. It must return "
            "one for each of forward's outputs, or one for all"
        )
        if self.solver.length not in (0, bound.shape[1]):
            raise wrong
        try:
            return self._noise.select(bound)
        except InputError as error:
            raise wrong from error

    def _call_bound(self, x: Array, level: int) -> Array:
        name, function = "forward.error_bound", self._forward.error_bound
        if self.problem.vectorized:
            value = function(x.copy(), level)
            if np.ndim(value) == 0:
                return np.full((len(x), 1), real_array(f"what {name} returns", value))
        else:
            value = [np.ravel(function(row, level)) for row in x.copy()]
        return as_rows(name, value, True, len(x))

    def _narrow(self, points: Points, observed: Array, bound: Array, level: int) -> None:
        reach = bound + ROUNDING * (np.abs(observed) + bound) + NEGLIGIBLE_NOISE * self._scale
        low, high = np.fmax(points.low, observed - reach), np.fmin(points.high, observed + reach)
        if (low > high).any():
            row, column = at = tuple(np.argwhere(low > high)[0])
            raise InputError(
                f"forward.error_bound is contradicted {located(points.x[row : row + 1], level)}: "
                f"observed output {column} is {observed[at]} ± {bound[at]:.6g}, but the other "
                f"levels and their bounds put it in [{points.low[at]}, {points.high[at]}]. The "
                "bound must cover all of the solver's error, iteration and rounding included"
            )
        points.low, points.high = low, high
