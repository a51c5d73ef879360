"""What a run cost."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tiltwise.checks import Array


@dataclass(frozen=True, eq=False)
class Ledger:
    """The cost of a run, or of one of its phases.

    Attributes
    ----------
    cost
        The cost of one solve at each level.
    solves, failures
        Counts by level. A failed solve counts as a solve too.
    seconds
        Wall-clock time, of which `solver_seconds` were spent waiting for solves.
    phases
        The same accounts for each phase of the run, by name. They add up to the whole.
    """

    cost: Array
    solves: NDArray[np.int64]
    failures: NDArray[np.int64]
    seconds: float
    solver_seconds: float
    phases: dict[str, "Ledger"] = field(default_factory=dict)

    @property
    def work(self) -> float:
        """Solves times their cost, summed over the levels."""
        return float(self.solves @ self.cost)


class Accounts:
    """The running counts behind a `Ledger`."""

    def __init__(self, cost: Array) -> None:
        self.cost = cost
        self.solves, self.failures = np.zeros((2, len(cost)), dtype=np.int64)
        self.seconds = self.solver_seconds = 0.0

    def ledger(self) -> Ledger:
        return Ledger(
            self.cost, self.solves.copy(), self.failures.copy(), self.seconds, self.solver_seconds
        )


def total(cost: Array, phases: dict[str, Ledger]) -> Ledger:
    nothing = np.zeros(len(cost), dtype=np.int64)
    return Ledger(
        cost,
        sum((phase.solves for phase in phases.values()), nothing),
        sum((phase.failures for phase in phases.values()), nothing),
        sum(phase.seconds for phase in phases.values()),
        sum(phase.solver_seconds for phase in phases.values()),
        phases,
    )
