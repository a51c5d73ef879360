"""Pilot solves: a few points solved at several levels, from which the corrections are learnt."""

from dataclasses import dataclass, field

import numpy as np

from tiltwise.checks import Array
from tiltwise.solving.solver import Solver

_FORGOTTEN = 0.01


def relevance(betas: Array, beta: float) -> Array:
    """The weight at `beta` of points drawn at lower ones: from a wider cloud, they fit worse."""
    weights = np.minimum(betas / beta, 1) ** 1.5
    return np.where(weights >= _FORGOTTEN * weights.max(initial=0), weights, 0)


@dataclass
class _Pilot:
    z: Array
    beta: float
    outputs: dict[int, Array] = field(default_factory=dict)

    def succeeded(self, levels: range) -> bool:
        return all(
            level in self.outputs and np.isfinite(self.outputs[level][0]) for level in levels
        )


class Pilots:
    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._pilots: list[_Pilot] = []

    def count(self, level: int, beta: float) -> float:
        """How many points the solves at `level` are worth at `beta`, failed ones included."""
        betas = np.array([pilot.beta for pilot in self._pilots if level in pilot.outputs])
        return float(relevance(betas, beta).sum())

    def add(self, levels: range, count: int, z: Array, beta: float) -> None:
        """Solve up to `count` more points at `levels`: earlier pilots first, then rows of z."""
        chosen = [
            pilot
            for pilot in reversed(self._pilots)
            if pilot.beta >= 0.7 * beta and levels[-1] not in pilot.outputs
        ][:count]
        taken = {pilot.z[0] for pilot in self._pilots}
        for row in z:
            if len(chosen) < count and row[0] not in taken:
                taken.add(row[0])
                self._pilots.append(_Pilot(row, beta))
                chosen.append(self._pilots[-1])
        for level in levels:
            self._solve([pilot for pilot in chosen if level not in pilot.outputs], level)

    def complete(self, levels: range) -> None:
        """Solve the points that have the last of `levels` at the others too."""
        for level in levels:
            reached = [pilot for pilot in self._pilots if levels[-1] in pilot.outputs]
            self._solve([pilot for pilot in reached if level not in pilot.outputs], level)

    def table(self, levels: range, beta: float) -> tuple[Array, list[Array], Array]:
        """The relevant points that succeeded at all `levels`, their outputs and their weights."""
        pilots = [pilot for pilot in self._pilots if pilot.succeeded(levels)]
        weights = relevance(np.array([pilot.beta for pilot in pilots]), beta)
        pilots = [pilot for pilot, weight in zip(pilots, weights, strict=True) if weight > 0]
        solved = [np.array([pilot.outputs[level] for pilot in pilots]) for level in levels]
        return np.array([pilot.z for pilot in pilots]), solved, weights[weights > 0]

    def _solve(self, pilots: list[_Pilot], level: int) -> None:
        if not pilots:
            return
        x = self._solver.problem.prior_map(np.array([pilot.z for pilot in pilots]))
        with self._solver.phase("pilots"):
            outputs = self._solver.solve(x, level)
        for pilot, row in zip(pilots, outputs, strict=True):
            pilot.outputs[level] = row
