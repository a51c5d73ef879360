"""The one gate to a user's `forward`: every solve is budgeted, batched, checked and counted."""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import InputError, RunError
from tiltwise.numerics.weights import Indices
from tiltwise.problem import Problem
from tiltwise.solving.batch import Batch, check_length, located, solve_batch
from tiltwise.solving.dispatch import Dispatcher
from tiltwise.solving.ledger import Accounts, Ledger, total
from tiltwise.solving.recheck import recheck
from tiltwise.solving.store import Store
from tiltwise.solving.tasks import Cutter, Task, as_slice


class BudgetSpentError(RunError):
    """The solves asked for would pass `max_work`. None of them was made."""


class _Request:
    """Points to solve at one level, and what is known of them so far."""

    def __init__(self, x: Array, level: int) -> None:
        self.x, self.level = x, int(level)
        self.pieces: list[tuple[Indices, Array]] = []
        self.causes: dict[int, str] = {}

    def outputs(self, length: int) -> Array:
        outputs = np.full((len(self.x), length), np.nan)
        for rows, values in self.pieces:
            outputs[as_slice(rows)] = values
        return outputs


class Solver:
    """Solves a problem's model, and keeps the ledger.

    `watcher` is called with the phase and the work so far after each batch. Neither a `dispatcher`
    nor a `store` changes what is returned or counted as work; `session.solving` sets both up.
    """

    def __init__(
        self,
        problem: Problem,
        max_work: float = np.inf,
        watcher: Callable[[str, float], None] = lambda phase, work: None,
        *,
        dispatcher: Dispatcher | None = None,
        store: Store | None = None,
    ) -> None:
        self.problem, self.costs = problem, problem.costs
        self.max_work = max_work
        self.work = 0.0
        self.length = 0  # of the outputs; 0 until a solve succeeds
        self.last_failure = ""
        self._watcher, self._dispatcher, self._store = watcher, dispatcher, store
        self._unchecked = set() if store is None else store.levels
        self._cutter = Cutter(problem, self.costs, parallel=dispatcher is not None)
        self._accounts: dict[str, Accounts] = defaultdict(lambda: Accounts(self.costs))
        self._work_shown = 0.0
        self._forgiving = False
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

    @contextmanager
    def forgiving(self) -> Iterator[None]:
        """For solves far from the posterior: a failure is counted, and has no other effect."""
        last_failure, self._forgiving = self.last_failure, True
        try:
            yield
        finally:
            self.last_failure, self._forgiving = last_failure, False

    def ledger(self) -> Ledger:
        self._enter(self._phase)
        phases = {name: accounts.ledger() for name, accounts in self._accounts.items()}
        return replace(total(self.costs, phases), solve_seconds=self._cutter.solve_seconds())

    def solve(self, x: Array, level: int) -> Array:
        """Outputs (n, m) for parameters (n, d), with a row of NaN for each failed solve.

        A failure at the finest level raises `RunError`, unless the problem rejects failures.
        """
        return self.solve_together([(x, level)])[0]

    def solve_together(self, points: Sequence[tuple[Array, int]]) -> list[Array]:
        """`solve` for each (x, level), all or none, and at once where there are workers."""
        requests = [_Request(x, level) for x, level in points]
        work = self.work
        for request in requests:
            work += len(request.x) * self.costs[request.level]
        if work > self.max_work:
            raise BudgetSpentError(f"max_work = {self.max_work:.3g} is spent")
        began = time.perf_counter()
        self._check_store({*range(self.problem.levels), *(request.level for request in requests)})
        counted = self._accounts[self._phase].solves.copy() if self._forgiving else None
        try:
            self._fulfil(requests)
        except InputError:
            if counted is None:
                raise
            self._write_off(requests, counted)
        self.work = work
        for request in requests:
            if request.causes:  # the first by row, whichever finished first
                self._note_failure(request, min(request.causes))
        if work > 0:
            self._accounts[self._phase].solver_seconds += time.perf_counter() - began
        return [request.outputs(self.length) for request in requests]

    def _fulfil(self, requests: list[_Request]) -> None:
        tasks = [
            self._cutter.tasks(number, request.x, request.level, self._recall(request))
            for number, request in enumerate(requests)
        ]
        # The dearest first, so that the cheap ones fill the workers' gaps.
        order = sorted(range(len(requests)), key=lambda number: -requests[number].level)
        with closing(self._run(chain.from_iterable(tasks[number] for number in order))) as done:
            for task, batch in done:
                self._check_length(batch, task.level)
                if self._store is not None:
                    # A copy, because a store may hold it after the caller has reused its array.
                    self._store.keep(task.x.copy(), task.level, batch, self.problem.vectorized)
                self._record(requests[task.request], task.rows, batch)

    def _write_off(self, requests: list[_Request], counted: np.ndarray) -> None:
        """An integrator that gives up can return too few outputs, which spoils its whole batch."""
        accounts = self._accounts[self._phase]
        for request in requests:
            counted[request.level] += len(request.x)
            request.pieces, request.causes = [], {}
        accounts.failures += counted - accounts.solves
        self._work_shown += (counted - accounts.solves) @ self.costs
        accounts.solves = counted

    def _run(self, tasks: Iterator[Task]) -> Generator[tuple[Task, Batch]]:
        if self._dispatcher is not None:
            return self._dispatcher.run(tasks)
        forward, vectorized = self.problem.forward, self.problem.vectorized
        return ((task, solve_batch(forward, vectorized, task.x, task.level)) for task in tasks)

    def _recall(self, request: _Request) -> Indices:
        """Take what the store has, and return the rows left to solve."""
        rows, level = np.arange(len(request.x)), request.level
        if self._store is None or level not in self._store.levels:
            return rows
        missing = np.ones(len(rows), dtype=bool)
        size = self._cutter.batch_size(len(rows), level)
        for span in (slice(start, start + size) for start in range(0, len(rows), size)):
            batch = self._store.find(request.x[span], level)
            # A failure that stops the run is tried again: it may be mended, or show its traceback.
            if batch is not None and not (batch.causes and self._is_fatal(level)):
                self._check_length(batch, level)
                self._record(request, rows[span], batch)
                missing[span] = False
        if not missing.all():
            self._accounts[self._phase].stored[level] += len(rows) - missing.sum()
        return rows[missing]

    def _check_store(self, levels: set[int]) -> None:
        if self._store is not None and (due := self._unchecked & levels):
            recheck(self._store, self.problem, due, self._run_checks)
            self._unchecked -= due

    def _run_checks(self, tasks: Iterator[Task]) -> list[tuple[Task, Batch]]:
        done = list(self._run(tasks))
        for task, _ in done:
            self._accounts[self._phase].checks[task.level] += len(task.x)
        return done

    def _check_length(self, batch: Batch, level: int) -> None:
        if batch.outputs.size:
            self.length = self.length or batch.outputs.shape[1]
            check_length(batch.outputs.shape[1], self.length, level)

    def _record(self, request: _Request, rows: Indices, batch: Batch) -> None:
        level, accounts = request.level, self._accounts[self._phase]
        accounts.solves[level] += len(rows)
        accounts.retries += batch.retries
        self._work_shown += len(rows) * self.costs[level]
        self._watcher(self._phase, self._work_shown)
        if batch.outputs.size:
            request.pieces.append((rows, batch.outputs))
        if not batch.causes:
            self._cutter.timed(level, len(rows), batch.seconds)
            return
        accounts.failures[level] += len(batch.causes)
        request.causes |= {int(rows[row]): cause for row, cause in batch.causes.items()}
        if self._is_fatal(level):
            self._note_failure(request, min(request.causes))
            raise RunError(
                f'{self.last_failure}. To give such points zero likelihood, set on_failure="reject"'
            ) from batch.error

    def _is_fatal(self, level: int) -> bool:
        raises = self.problem.on_failure == "raise" and not self._forgiving
        return raises and level >= self.problem.finest

    def _note_failure(self, request: _Request, row: int) -> None:
        where = located(request.x[row : row + 1], request.level)
        self.last_failure = f"forward failed {where}: {request.causes[row]}"

    def _enter(self, phase: str) -> None:
        now = time.perf_counter()
        if self._phase:
            self._accounts[self._phase].seconds += now - self._phase_began
        self._phase, self._phase_began = phase, now


def failed(outputs: Array) -> np.ndarray:
    """Which rows of `Solver.solve`'s outputs are failures."""
    return np.asarray(np.isnan(outputs[:, :1]).all(axis=1))
