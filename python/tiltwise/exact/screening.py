"""Early rejection: throw out most of the prior with coarse solves.

Each prior draw gets one uniform U. It is solved at levels 0, 1, … and dropped as soon as log U is
above its ceiling, the least upper bound so far on the limit's log likelihood. Screening ends at
the first level whose log likelihood is nearly the limit's. That level and the last ceiling C(x)
depend on x alone, so the survivors are independent draws from the prior tilted by exp(C).
"""

from collections.abc import Callable

import numpy as np
from scipy import stats

from tiltwise.checks import Array
from tiltwise.exact.bounded import BoundedModel, Points, doubt
from tiltwise.exact.projection import Outlook, check_descent
from tiltwise.problem import Problem

# Below this doubt the coin is cheaper than one more level, if error falls as cost squared.
MAX_DOUBT = 0.25
FEWEST_ROWS, MOST_ROWS = 8, 2**15
MOST_NUMBERS = 2**20  # in a batch of parameters or of outputs
LEVELS_PER_CHECK = 4
CAUTION = 8  # survivors that a batch's size supposes beyond those seen, so that few are wasted


class Screen:
    """A stream of survivors."""

    def __init__(self, model: BoundedModel, outlook: Outlook, rng: np.random.Generator) -> None:
        self._model, self._outlook, self._rng = model, outlook, rng
        self._draw_prior = prior_sampler(model.problem)
        self._spare: list[Points] = []

    def survivors(self, count: int) -> Points:
        parts, found = self._spare, sum(map(len, self._spare))
        while found < count:
            self._outlook.check()
            x = self._draw_prior(self._batch_size(count - found), self._rng)
            with self._model.solver.phase("screening"):
                parts.append(self._screen(x))
            found += len(parts[-1])
            if not len(parts[-1]):
                parts.pop()
        points = Points.joined(parts)
        self._spare = [points.take(np.arange(count, found))]
        return points.take(np.arange(count))

    def _screen(self, x: Array) -> Points:
        """The survivors among x, in the order drawn: the order of finishing depends on x."""
        model = self._model
        points, order = Points.unsolved(x, model.observations), np.arange(len(x))
        log_u = -self._rng.standard_exponential(len(x))
        passed, places = [], []
        for level in range(model.depth + 1):
            log_likelihood, settled = self._refine(points, level)
            alive = log_u <= points.ceiling
            self._outlook.rejected(log_likelihood[~alive])
            done, going = np.flatnonzero(alive & settled), np.flatnonzero(alive & ~settled)
            passed.append(points.take(done))
            places.append(order[done])
            if not going.size:
                self._outlook.screened(len(x), sum(map(len, passed)))
                return Points.joined(passed).take(np.argsort(np.concatenate(places)))
            points, order, log_u = points.take(going), order[going], log_u[going]
            if (level + 1) % LEVELS_PER_CHECK == 0:
                check_descent(model, points.x, level)
        raise model.too_deep(points.x[0])

    def _refine(self, points: Points, level: int) -> tuple[Array, np.ndarray]:
        """Lower the ceilings. Returns the log likelihoods, and where screening may end."""
        model = self._model
        solve = model.solve(points, level)
        points.level[:] = level
        points.ceiling = np.fmin(points.ceiling, solve.ceiling)
        points.residual = solve.residual + solve.error
        log_likelihood = solve.log_likelihood
        settled = doubt(points.residual, solve.error) <= MAX_DOUBT
        if model.rejects_failures:
            # No bound tells whether the finest level fails, so every survivor is solved there.
            settled &= level >= model.finest
            if level == model.finest:
                points.ceiling[np.isnan(log_likelihood)] = -np.inf
        return log_likelihood, settled

    def _batch_size(self, wanted: int) -> int:
        tried, found = self._outlook.proposals, self._outlook.survivors
        width = max(self._model.problem.dimension, self._model.solver.length)
        # No more than doubling, so that a hopeless run is found out early.
        rows = min(wanted * tried // (found + CAUTION), tried, MOST_ROWS, MOST_NUMBERS // width)
        return max(FEWEST_ROWS, rows)


def prior_sampler(problem: Problem) -> Callable[[int, np.random.Generator], Array]:
    """Uniform priors are drawn directly: the way through normals would outlast coarse solves."""
    prior, dimension = problem.prior_map, problem.dimension
    marginals = problem.prior if np.iterable(problem.prior) else [problem.prior]
    if {type(getattr(marginal, "dist", None)) for marginal in marginals} != {type(stats.uniform)}:
        return lambda n, rng: prior(rng.standard_normal((n, dimension)))
    low, high = prior(np.outer([-np.inf, np.inf], np.ones(dimension)))

    def draw(n: int, rng: np.random.Generator) -> Array:
        x = rng.random((n, dimension))
        x *= high - low
        x += low
        return x

    return draw
