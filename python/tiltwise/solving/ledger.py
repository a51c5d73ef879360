"""What a run cost."""

from copy import copy
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tiltwise.checks import Array

Counts = NDArray[np.int64]

_SUMMED = "solves", "failures", "seconds", "solver_seconds", "stored", "checks", "retries"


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
    stored
        How many of `solves` came from a store, by level.
    checks
        Solves spent checking a store, by level. They are not part of `solves` or `work`.
    retries
        How often a solve was tried again after a transient fault, such as a lost worker.
    solve_seconds
        The typical time of one solve, by level; NaN where too few were timed, and in phases.
    """

    cost: Array
    solves: Counts
    failures: Counts
    seconds: float
    solver_seconds: float
    phases: dict[str, Ledger] = field(default_factory=dict)
    stored: Counts = field(default_factory=lambda: np.zeros(0, np.int64))
    checks: Counts = field(default_factory=lambda: np.zeros(0, np.int64))
    retries: int = 0
    solve_seconds: Array = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        for name, nothing in (("stored", 0), ("checks", 0), ("solve_seconds", np.nan)):
            if len(getattr(self, name)) == 0:
                object.__setattr__(self, name, np.full(len(self.cost), nothing))

    @property
    def work(self) -> float:
        """Solves times their cost, summed over the levels."""
        return float(self.solves @ self.cost)


class Accounts:
    """The running counts behind a `Ledger`."""

    def __init__(self, cost: Array) -> None:
        self.cost = cost
        self.solves, self.failures, self.stored, self.checks = np.zeros((4, len(cost)), np.int64)
        self.seconds = self.solver_seconds = 0.0
        self.retries = 0

    def ledger(self) -> Ledger:
        return Ledger(self.cost, **{name: copy(getattr(self, name)) for name in _SUMMED})


def total(cost: Array, phases: dict[str, Ledger]) -> Ledger:
    nothing = Accounts(cost)
    sums = {
        name: sum((getattr(phase, name) for phase in phases.values()), getattr(nothing, name))
        for name in _SUMMED
    }
    return Ledger(cost, phases=phases, **sums)
