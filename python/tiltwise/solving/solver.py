"""The one gate to a user's `forward`: every solve is budgeted, batched, checked and counted."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import RunError
from tiltwise.problem import Problem
from tiltwise.solving.batch import Batch, check_length, solve_batch
from tiltwise.solving.ledger import Accounts, Ledger, total

_COARSE_BATCH = 256
_FINE_BATCH = 8


class BudgetSpentError(RunError):
    """The solves asked for would pass `max_work`. None of them was made."""


class Solver:
    """Solves a problem's model, and keeps the ledger.

    `watcher` is called with the phase and the work so far after each batch.
    """

    def __init__(
        self,
        problem: Problem,
        max_work: float = np.inf,
        watcher: Callable[[str, float], None] = lambda phase, work: None,
    ) -> None:
        self.problem = problem
        self.max_work = max_work
        self.work = 0.0
        self.length = 0  # of the outputs; 0 until a solve succeeds
        self.last_failure = ""
        self._watcher = watcher
        self._accounts: dict[str, Accounts] = defaultdict(lambda: Accounts(problem.costs))
        self._phase = ""
        self._phase_began = time.perf_counter()

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Charge the solves and time within to the phase `name`. Phases may nest and recur."""
        outer = self._phase
        self._enter(name)
        try:
            yield
        finally:
            self._enter(outer)

    def ledger(self) -> Ledger:
        self._enter(self._phase)
        phases = {name: accounts.ledger() for name, accounts in self._accounts.items()}
        return total(self.problem.costs, phases)

    def solve(self, x: Array, level: int) -> Array:
        """Outputs (n, m) for parameters (n, d), with a row of NaN for each failed solve.

        A failure at the finest level raises `RunError`, unless the problem rejects failures.
        """
        if self.work + len(x) * self.problem.costs[level] > self.max_work:
            raise BudgetSpentError(f"max_work = {self.max_work:.3g} is spent")
        size = self._batch_size(level)
        solved = {}
        for start in range(0, len(x), size):
            rows, began = x[start : start + size], time.perf_counter()
            batch = solve_batch(self.problem.forward, self.problem.vectorized, rows, level)
            self._accounts[self._phase].solver_seconds += time.perf_counter() - began
            self._record(batch, rows, level)
            solved[start] = batch.outputs
        outputs = np.full((len(x), self.length), np.nan)
        for start, rows in solved.items():
            outputs[start : start + size, : rows.shape[1]] = rows
        return outputs

    def _batch_size(self, level: int) -> int:
        """Set by the problem alone, since a vectorized solver's last bits depend on its batch."""
        if not self.problem.vectorized:
            return _FINE_BATCH
        costs = self.problem.costs
        return max(_FINE_BATCH, int(_COARSE_BATCH * np.sqrt(costs[0] / costs[level])))

    def _record(self, batch: Batch, x: Array, level: int) -> None:
        if batch.outputs.size:
            self.length = self.length or batch.outputs.shape[1]
            check_length(batch.outputs.shape[1], self.length, level)
        failures = np.flatnonzero(failed(batch.outputs))
        accounts = self._accounts[self._phase]
        accounts.solves[level] += len(x)
        accounts.failures[level] += len(failures)
        self.work += len(x) * self.problem.costs[level]
        self._watcher(self._phase, self.work)
        if len(failures) == 0:
            return
        error = batch.errors.get(failures[0])
        cause = "it returned NaN or infinity" if error is None else repr(error)
        self.last_failure = (
            f"forward failed at level {level}, x = {x[failures[0]].tolist()}: {cause}"
        )
        if level == self.problem.finest and self.problem.on_failure == "raise":
            raise RunError(
                f'{self.last_failure}. To give such points zero likelihood, set on_failure="reject"'
            ) from error

    def _enter(self, phase: str) -> None:
        now = time.perf_counter()
        if self._phase:
            self._accounts[self._phase].seconds += now - self._phase_began
        self._phase, self._phase_began = phase, now


def failed(outputs: Array) -> np.ndarray:
    """Which rows of `Solver.solve`'s outputs are failures."""
    return np.isnan(outputs[:, :1]).all(axis=1)
