"""Pilot solves: a few points solved at several levels, from which the corrections are learnt."""

import numpy as np
from scipy.spatial.distance import cdist

from tiltwise.checks import Array
from tiltwise.methods.adaptive.ladder import without_blow_ups
from tiltwise.numerics.weights import Indices, distinct_rows
from tiltwise.solving.solver import Solver, failed

_FORGOTTEN = 0.01
_OUTDATED = 0.3
_MOST_SPREAD = 12
_MOST_FITTED = 4096
_UNSOLVED, _FAILED = -1, -2


def relevance(betas: Array, beta: float) -> Array:
    """The weight at `beta` of points drawn at lower ones: from a wider cloud, they fit worse."""
    return np.minimum(betas / beta, 1) ** 1.5


class Pilots:
    def __init__(self, solver: Solver) -> None:
        self._solver, problem = solver, solver.problem
        self._z, self._betas = np.empty((0, problem.dimension)), np.empty(0)
        # By point and level: the row of that level's outputs, or why there is none.
        self._slots = np.empty((0, problem.levels), dtype=np.intp)
        self._outputs = [np.empty((0, 0))] * problem.levels
        self._round_start = 0

    def begin_round(self) -> None:
        self._round_start = len(self._z)

    def set_beta(self, beta: float) -> None:
        """This round's pilots serve its temperature, which moves as the corrections improve."""
        self._betas[self._round_start :] = beta

    def outdate(self) -> None:
        """The posterior has turned out to reach where these points don't."""
        self._betas = self._betas * _OUTDATED

    def count(self, level: int, beta: float) -> float:
        """How many points the solves at `level` are worth at `beta`, failed ones included."""
        return float(relevance(self._betas[self._slots[:, level] != _UNSOLVED], beta).sum())

    def add(self, levels: range, count: int, z: Array, beta: float) -> None:
        """Solve up to `count` more points at `levels`: earlier pilots first, then rows of z."""
        ready = (self._betas >= 0.7 * beta) & (self._slots[:, levels[-1]] == _UNSOLVED)
        chosen = self._most_telling(np.flatnonzero(ready), levels[-3:-1], count)
        z = z[~np.isin(z[:, 0], self._z[:, 0])]
        fresh = self._enrol(z[_spread_out(z, count - len(chosen), self._z[chosen])], beta)
        self._solve(np.append(chosen, fresh), levels)

    def add_new(self, levels: range, count: int, z: Array) -> None:
        """Solve `count` of the rows z, which are points of the posterior."""
        self._solve(self._enrol(z[_spread_out(z, count, z[:0])], 1.0), levels)

    def adopt(self, z: Array, base: int, solved: list[Array]) -> None:
        """Take in points of the posterior. `solved` covers their first rows, from `base` up."""
        points = self._enrol(z, 1.0)
        for level, outputs in enumerate(solved, start=base):
            self._record(points[: len(outputs)], level, outputs)

    def complete(self, levels: range) -> None:
        """Solve the points that have the last of `levels` at the others too."""
        self._solve(np.flatnonzero(self._slots[:, levels[-1]] != _UNSOLVED), levels)

    def table(self, levels: range, beta: float) -> tuple[Array, list[Array], Array]:
        """The relevant points that succeeded at all `levels`, their outputs and their weights."""
        points = np.flatnonzero((self._slots[:, levels] >= 0).all(axis=1))[-_MOST_FITTED:]
        weights = relevance(self._betas[points], beta)
        relevant = weights >= _FORGOTTEN * weights.max(initial=0)
        points = points[relevant]
        return self._z[points], self._solved(points, levels), weights[relevant]

    def _solved(self, points: Indices, levels: range) -> list[Array]:
        return [self._outputs[level][self._slots[points, level]] for level in levels]

    def _enrol(self, z: Array, beta: float) -> Indices:
        self._z, self._betas = np.vstack([self._z, z]), np.append(self._betas, [beta] * len(z))
        self._slots = np.vstack([self._slots, np.full((len(z), len(self._outputs)), _UNSOLVED)])
        return np.arange(len(self._z) - len(z), len(self._z))

    def _solve(self, points: Indices, levels: range) -> None:
        lacking = {level: points[self._slots[points, level] == _UNSOLVED] for level in levels}
        lacking = {level: points for level, points in lacking.items() if points.size}
        to_x = self._solver.problem.prior_map
        requests = [(to_x(self._z[points]), level) for level, points in lacking.items()]
        with self._solver.phase("pilots"):
            solved = self._solver.solve_together(requests)
        for (level, points), outputs in zip(lacking.items(), solved, strict=True):
            self._record(points, level, outputs)

    def _record(self, points: Indices, level: int, outputs: Array) -> None:
        good, known = ~failed(without_blow_ups(outputs)), self._outputs[level]
        self._slots[points, level] = np.where(good, len(known) + good.cumsum() - 1, _FAILED)
        if good.any():
            self._outputs[level] = (
                np.vstack([known, outputs[good]]) if len(known) else outputs[good]
            )

    def _most_telling(self, points: Indices, below: range, count: int) -> Indices:
        """Favour points where the two levels `below` differ: where they agree, no rate shows."""
        known = points[(self._slots[points][:, below] >= 0).all(axis=1) & (len(below) == 2)]
        if len(known) <= count or count == 0:
            solves = (self._slots[points] != _UNSOLVED).sum(axis=1)
            return points[np.argsort(-solves, kind="stable")[:count]]
        squares = np.square(np.subtract(*self._solved(known, below)))
        order = np.argsort(-(squares / (squares.mean(axis=0) + 1e-300)).sum(axis=1), kind="stable")
        ranks = np.linspace(0, 0.7, count // 2) if count > 1 else np.array([0.3])
        chosen = known[order[np.unique((ranks * len(known)).astype(int))]]
        known = np.setdiff1d(known, chosen)
        others = known[_spread_out(self._z[known], count - len(chosen), self._z[chosen])]
        return np.append(chosen, others)


def _spread_out(z: Array, count: int, taken: Array) -> Indices:
    """Distinct rows of shuffled points, of which the first few are far from each other.

    Random rows can all miss a small mode, and a fit made elsewhere would then kill it.
    """
    free = np.zeros(len(z), dtype=bool)
    free[distinct_rows(z)] = True
    count, rows = min(count, free.sum()), list[int]()
    distances = cdist(z, taken, "sqeuclidean").min(axis=1, initial=np.inf) if count > 0 else free
    while len(rows) < min(count, _MOST_SPREAD):
        rows.append(int(np.argmax(free if len(rows) % 2 else np.where(free, distances, -1))))
        distances = np.minimum(distances, np.square(z - z[rows[-1]]).sum(axis=1))
        free[rows[-1]] = False
    return np.append(np.array(rows, np.intp), np.flatnonzero(free)[: max(count - len(rows), 0)])
