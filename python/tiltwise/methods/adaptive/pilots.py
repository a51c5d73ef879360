"""Pilot solves: a few points solved at several levels, from which the corrections are learnt."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.ladder import without_blow_ups
from tiltwise.solving.solver import Solver

_FORGOTTEN = 0.01
_MOST_SPREAD = 12


def relevance(betas: Array, beta: float) -> Array:
    """The weight at `beta` of points drawn at lower ones: from a wider cloud, they fit worse."""
    return np.minimum(betas / beta, 1) ** 1.5


@dataclass(eq=False)
class _Pilot:
    z: Array
    beta: float
    outputs: dict[int, Array] = field(default_factory=dict)

    def succeeded(self, levels: range) -> bool:
        return all(
            level in self.outputs and np.isfinite(self.outputs[level][:1]).any() for level in levels
        )


class Pilots:
    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._pilots: list[_Pilot] = []
        self._round_start = 0

    def begin_round(self) -> None:
        self._round_start = len(self._pilots)

    def set_beta(self, beta: float) -> None:
        """This round's pilots serve its temperature, which moves as the corrections improve."""
        for pilot in self._pilots[self._round_start :]:
            pilot.beta = beta

    def count(self, level: int, beta: float) -> float:
        """How many points the solves at `level` are worth at `beta`, failed ones included."""
        betas = np.array([pilot.beta for pilot in self._pilots if level in pilot.outputs])
        return float(relevance(betas, beta).sum())

    def add(self, levels: range, count: int, z: Array, beta: float) -> None:
        """Solve up to `count` more points at `levels`: earlier pilots first, then rows of z."""
        ready = [
            pilot
            for pilot in self._pilots
            if pilot.beta >= 0.7 * beta and levels[-1] not in pilot.outputs
        ]
        chosen = _most_telling(ready, levels[-3:-1], count)
        taken = {pilot.z[0] for pilot in self._pilots}
        z = z[[row[0] not in taken for row in z]]
        for row in z[_spread_out(z, count - len(chosen), [pilot.z for pilot in chosen])]:
            self._pilots.append(_Pilot(row, beta))
            chosen.append(self._pilots[-1])
        self._solve(chosen, levels)

    def complete(self, levels: range) -> None:
        """Solve the points that have the last of `levels` at the others too."""
        self._solve([pilot for pilot in self._pilots if levels[-1] in pilot.outputs], levels)

    def table(self, levels: range, beta: float) -> tuple[Array, list[Array], Array]:
        """The relevant points that succeeded at all `levels`, their outputs and their weights."""
        pilots = [pilot for pilot in self._pilots if pilot.succeeded(levels)]
        weights = relevance(np.array([pilot.beta for pilot in pilots]), beta)
        relevant = weights >= _FORGOTTEN * weights.max(initial=0)
        pilots = list(compress(pilots, relevant))
        solved = [np.array([pilot.outputs[level] for pilot in pilots]) for level in levels]
        return np.array([pilot.z for pilot in pilots]), solved, weights[relevant]

    def _solve(self, pilots: list[_Pilot], levels: range) -> None:
        lacking = {level: [p for p in pilots if level not in p.outputs] for level in levels}
        lacking = {level: pilots for level, pilots in lacking.items() if pilots}
        to_x = self._solver.problem.prior_map
        requests = [(to_x(np.array([p.z for p in lacking[level]])), level) for level in lacking]
        with self._solver.phase("pilots"):
            solved = self._solver.solve_together(requests)
        for level, outputs in zip(lacking, solved, strict=True):
            for pilot, row in zip(lacking[level], without_blow_ups(outputs), strict=True):
                pilot.outputs[level] = row


def _most_telling(pilots: list[_Pilot], below: range, count: int) -> list[_Pilot]:
    """Favour points where the two levels `below` differ: where they agree, no rate can be seen."""
    known = [pilot for pilot in pilots if len(below) == 2 and pilot.succeeded(below)]
    if len(known) <= count or count == 0:
        return sorted(pilots, key=lambda pilot: -len(pilot.outputs))[:count]
    squares = np.square([pilot.outputs[below[1]] - pilot.outputs[below[0]] for pilot in known])
    order = np.argsort(-(squares / (squares.mean(axis=0) + 1e-300)).sum(axis=1), kind="stable")
    ranks = np.linspace(0, 0.7 * len(known), count // 2) if count > 1 else [0.3 * len(known)]
    chosen = [known[order[int(rank)]] for rank in ranks]
    rows = _spread_out(np.array([p.z for p in known]), count - len(chosen), [p.z for p in chosen])
    return chosen + [known[row] for row in rows]


def _spread_out(z: Array, count: int, taken: list[Array]) -> list[int]:
    """Distinct rows of shuffled points, of which the first few are far from each other.

    Random rows can all miss a small mode, and a fit made elsewhere would then kill it.
    """
    distances = np.full(len(z), np.inf)
    rows: list[int] = []
    for point in taken:
        distances = np.minimum(distances, np.square(z - point).sum(axis=1))
    while len(rows) < count and distances.any():
        far = len(rows) < _MOST_SPREAD and len(rows) % 2 == 0
        rows.append(int(np.argmax(distances if far else distances > 0)))
        distances = np.minimum(distances, np.square(z - z[rows[-1]]).sum(axis=1))
    return rows
