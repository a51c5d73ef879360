"""A problem's levels as models of standard normal coordinates z."""

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import RunError
from tiltwise.numerics.moves import Cloud
from tiltwise.solving.scoring import Scorer
from tiltwise.solving.solver import Solver, failed

_TRIAL_FAILURES = 4


class Levels:
    """Levels 0 to `top`.

    Reweighting can't find mass where the level below has none. So where a coarse solve fails, the
    next level that works stands in for it, and the sum still telescopes to level `top`.
    """

    def __init__(self, solver: Solver, top: int) -> None:
        self.solver, self.top, self.scorer = solver, top, Scorer(solver.problem)
        self.patched: set[int] = set()  # the levels that have needed a stand-in

    def cloud(self, z: Array, level: int) -> Cloud:
        outputs = self._solve(self.solver.problem.prior_map(z), level)
        if outputs.size == 0:
            raise RunError(f"no solve has succeeded. {self.solver.last_failure}")
        return Cloud(z, outputs, self.scorer.log_likelihood(z, outputs, exact=True))

    def quantity(self, cloud: Cloud) -> Array:
        return self.scorer.quantity(cloud.z, cloud.outputs, exact=True)

    def quantity_reads_outputs(self, cloud: Cloud) -> bool:
        """Whether giving each point its neighbour's outputs changes any value of the quantity."""
        swapped = self.scorer.quantity(cloud.z, np.roll(cloud.outputs, 1, axis=0))
        return not np.array_equal(swapped, self.quantity(cloud))

    def _solve(self, x: Array, level: int) -> Array:
        outputs = self.solver.solve(x, level)
        rows = np.flatnonzero(failed(outputs))
        if rows.size == 0 or level == self.top:
            return outputs
        # Points that fail at every level would each cost a finest solve, so first try a few.
        if level not in self.patched:
            if failed(self._solve(x[rows[:_TRIAL_FAILURES]], level + 1)).all():
                return outputs
            self.patched.add(level)
        finer = self._solve(x[rows], level + 1)
        if rows.size == len(x):
            return finer
        outputs[rows] = finer
        return outputs
