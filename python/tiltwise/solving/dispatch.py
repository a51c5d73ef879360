"""Running tasks on an executor, and running them again when a worker is lost."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from tiltwise.errors import InputError, RunError
from tiltwise.problem import Problem
from tiltwise.solving.batch import Batch, located
from tiltwise.solving.cluster import ClusterWatch, workers_lost
from tiltwise.solving.parcel import Order, Parcel
from tiltwise.solving.tasks import Task

_MOST_FLYING = 2048
_MOST_LOSSES = 8
_WATCH_SECONDS = 1.0


class _Attempt(NamedTuple):
    task: Task
    losses: int = 0  # workers that died while they held the task
    retries: int = 0
    enclose: bool = False


class Dispatcher:
    """Hands a problem's tasks to an executor, which stays the caller's to shut down."""

    def __init__(self, problem: Problem, executor: Any) -> None:
        if hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor(pure=False)
        if not isinstance(executor, Executor):
            raise InputError(
                "executor must be a concurrent.futures.Executor, such as tiltwise.Workers(4), or "
                f"a Dask client, not {executor!r:.80}"
            )
        self._executor = self._given = executor
        self._vectorized = problem.vectorized
        self._parcel = Parcel(problem.forward, problem.vectorized)
        self._watch = ClusterWatch(executor)
        self._waiting: deque[_Attempt] = deque()
        self._flying: dict[Future[Any], _Attempt] = {}
        self._landed: SimpleQueue[Future[Any]] = SimpleQueue()
        self._breaks = 0  # of the whole pool, since a task last finished

    def run(self, tasks: Iterator[Task]) -> Generator[tuple[Task, Batch]]:
        """Each task with its batch, as they finish. Closing the generator cancels the rest."""
        try:
            while self._feed(tasks):
                future = self._next_landed()
                attempt = self._flying.pop(future, None)
                if attempt is not None and (batch := self._outcome(future, attempt)) is not None:
                    yield attempt.task, batch
        finally:
            self._abandon()

    def close(self) -> None:
        if self._executor is not self._given:
            self._executor.shutdown(wait=False, cancel_futures=True)

    def _feed(self, tasks: Iterator[Task]) -> bool:
        """Submit tasks until one finishes. Returns whether any is out."""
        while not self._flying or (len(self._flying) < _MOST_FLYING and self._landed.empty()):
            if self._waiting:
                self._submit(self._waiting.popleft())
            elif (task := next(tasks, None)) is not None:
                self._submit(_Attempt(task))
            else:
                break
        return bool(self._flying)

    def _submit(self, attempt: _Attempt) -> None:
        order = Order(self._parcel, attempt.task.x, attempt.task.level, attempt.enclose)
        try:
            future = self._executor.submit(_carry_out, order, **self._watch.submit_options)
        except BrokenExecutor as error:
            self._replace_pool(attempt, error)
        except InputError, RunError:
            raise
        except Exception as error:
            self._watch.stalled()  # it may know why
            refusal = self._parcel.refusal
            raise refusal or RunError(f"the executor takes no more work: {error}") from error
        else:
            self._flying[future] = attempt
            future.add_done_callback(self._landed.put)

    def _next_landed(self) -> Future[Any]:
        while True:
            try:
                return self._landed.get(timeout=_WATCH_SECONDS)
            except Empty:
                if self._watch.stalled():
                    for future in self._flying:
                        future.cancel()  # which lands it, to be tried again

    def _outcome(self, future: Future[Any], attempt: _Attempt) -> Batch | None:
        """None means that the task is waiting for another attempt."""
        error = CancelledError("it was cancelled") if future.cancelled() else future.exception()
        if error is None:
            if (batch := future.result()) is not None:
                self._breaks = 0
                self._watch.progressed()
                return replace(batch, retries=batch.retries + attempt.retries)
            self._waiting.append(attempt._replace(enclose=True))
        elif isinstance(error, BrokenExecutor):
            self._replace_pool(attempt, error)
        elif isinstance(error, Exception) and not isinstance(error, InputError | RunError):
            self._retry(attempt, error)
        else:
            raise error
        return None

    def _retry(self, attempt: _Attempt, error: Exception) -> None:
        if self._parcel.refusal is not None:
            raise self._parcel.refusal
        task, losses = attempt.task, attempt.losses + workers_lost(error)
        if losses >= _MOST_LOSSES:
            raise RunError(
                f"the solve {located(task.x, task.level)} was lost {losses} times: {error}. If "
                "the solver crashes there, make it raise an exception or return NaN instead"
            ) from error
        parts = [task]
        if not self._vectorized:  # so that the point at fault can be named
            rows = (slice(row, row + 1) for row in range(len(task.x)))
            parts = [task._replace(rows=task.rows[row], x=task.x[row]) for row in rows]
        for index, part in enumerate(parts):
            self._waiting.append(_Attempt(part, losses, (attempt.retries + 1) * (index == 0)))

    def _replace_pool(self, attempt: _Attempt, error: BrokenExecutor) -> None:
        """One death breaks a standard process pool for good, so go on with a pool just like it."""
        pool: Any = self._executor
        self._breaks += 1
        if type(self._executor) is not ProcessPoolExecutor or self._breaks >= _MOST_LOSSES:
            raise RunError(
                f"a worker was lost and the executor can't go on: {error} "
                "(tiltwise.Workers replaces lost workers, and names a point that crashes them)"
            ) from error
        self._waiting.append(attempt._replace(retries=attempt.retries + 1))
        for future in list(self._flying):
            if not future.done() or future.cancelled() or future.exception() is not None:
                self._waiting.append(self._flying.pop(future))
        self._executor = ProcessPoolExecutor(
            pool._max_workers, pool._mp_context, pool._initializer, pool._initargs
        )

    def _abandon(self) -> None:
        for future in reversed(self._flying):
            future.cancel()
        self._flying.clear()
        self._waiting.clear()


def _carry_out(order: Order) -> Batch | None:
    return order()
