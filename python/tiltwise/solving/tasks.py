"""How a request for solves is cut into tasks.

A vectorized solver's last bits depend on its batch, so its batches are set by the problem and the
request alone. Any other solver sees one point at a time, so its points may be grouped by the clock.
"""

import logging
from collections import defaultdict, deque
from collections.abc import Iterator
from statistics import fmean, median_low
from typing import NamedTuple

import numpy as np

from tiltwise.checks import Array, whole_number
from tiltwise.numerics.weights import Indices
from tiltwise.problem import Problem

_WIDTH = 32  # batches to a request, where the limits below allow
_COARSE_BATCH = 64, 256  # least and most; both shrink as the root of a level's cost
_FINE_BATCH = 8
_TASK_SECONDS = 0.002, 0.01  # for a group: the least worth sending to a worker, and the most
_SERIAL_GROUP, _LARGEST_GROUP = 32, 256
_SLOW_BATCH_SECONDS = 1.0
_TIMINGS = 31

_log = logging.getLogger("tiltwise")


class Task(NamedTuple):
    """The points `x`, which are `rows` of the request numbered `request`."""

    request: int
    rows: Indices
    x: Array
    level: int


def as_slice(rows: Indices) -> slice | Indices:
    """Rising `rows` as a slice if they have no gap, which saves a copy."""
    first, last = rows.item(0), rows.item(-1)
    return slice(first, last + 1) if last - first == len(rows) - 1 else rows


class Cutter:
    """Cuts requests, and times the levels. With `parallel`, tasks are many rather than large."""

    def __init__(self, problem: Problem, costs: Array, parallel: bool) -> None:
        self._vectorized, self._costs, self._parallel = problem.vectorized, costs, parallel
        self._batch_size = (
            getattr(problem.forward, "batch_size", None) if self._vectorized else None
        )
        if self._batch_size is not None and not callable(self._batch_size):
            self._batch_size = whole_number("forward.batch_size", self._batch_size)
        self._may_advise = parallel and self._vectorized and self._batch_size is None
        self._timings: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=_TIMINGS))

    def batch_size(self, count: int, level: int) -> int:
        """How many of a request's `count` points one call of the solver gets."""
        if not self._vectorized:
            return 1
        if callable(self._batch_size):
            return whole_number(f"forward.batch_size({level})", self._batch_size(level))
        if self._batch_size is not None:
            return self._batch_size
        shrink = (self._costs[0] / self._costs[level]) ** 0.5
        least, most = (max(_FINE_BATCH, int(size * shrink)) for size in _COARSE_BATCH)
        return min(least * max(count // (_WIDTH * least), 1), most)

    def tasks(self, request: int, x: Array, level: int, rows: Indices) -> Iterator[Task]:
        """Tasks for those `rows` of x, which must be whole batches."""
        start, batch_size = 0, self.batch_size(len(x), level)
        while start < len(rows):
            size = batch_size if self._vectorized else self._group(rows, level)
            chosen = rows[start : start + size]
            yield Task(request, chosen, x[as_slice(chosen)], level)
            start += size

    def timed(self, level: int, count: int, seconds: float) -> None:
        timings = self._timings[level]
        timings.append(seconds / count)
        slow = len(timings) > 1 and min(timings[-1], timings[-2]) * count > _SLOW_BATCH_SECONDS
        if self._may_advise and slow and count > 1:
            self._may_advise = False
            _log.warning(
                f"tiltwise: a batch of {count} took {seconds:.2g} s on one worker. If others are "
                "idle, set a smaller forward.batch_size"
            )

    def solve_seconds(self) -> Array:
        """The typical time of one solve by level. One timing is not enough: it may be a warm-up."""
        seconds = np.full(len(self._costs), np.nan)
        for level, timings in self._timings.items():
            if len(timings) > 1:
                seconds[level] = median_low(timings)
        return seconds

    def _group(self, rows: Indices, level: int) -> int:
        """Enough points to hide the cost of a task, and few enough that a crash loses little."""
        timings = self._timings[level]
        if len(timings) < 2:
            return 1
        shortest, longest = (int(span / (fmean(timings) + 1e-9)) for span in _TASK_SECONDS)
        wanted = max(shortest, len(rows) // (2 * _WIDTH)) if self._parallel else _SERIAL_GROUP
        return max(1, min(wanted, longest, _LARGEST_GROUP))
