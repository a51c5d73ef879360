"""Whether a store was filled by this solver: a few of its points are solved again and compared."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import InputError
from tiltwise.problem import Problem
from tiltwise.solving.batch import Batch, located
from tiltwise.solving.store import Record, Store
from tiltwise.solving.tasks import Task

_CANDIDATES = 64
_ROUNDING, _SINGLE_ROUNDING = 1e-9, 1e-5  # relative to each output's size
_CANCELLATION = 1e-14  # relative to the largest output, for those that should be zero

Runner = Callable[[Iterator[Task]], Iterable[tuple[Task, Batch]]]


def recheck(store: Store, problem: Problem, levels: set[int], run: Runner) -> None:
    """Refuse the store if a success at one of `levels` has changed.

    If only a failure has, the solver was mended: the successes stand, and the failures go.
    """
    chosen: list[tuple[Record, Array]] = []
    for level in sorted(levels, reverse=True):
        for failures in (False, True):
            records = list(islice(_usable(store, problem, level, failures), _CANDIDATES))
            solved = [record.batch.outputs for record in records if record.batch.outputs.size]
            tolerance = _tolerance(solved)
            records.sort(key=lambda record: len(record.x))
            count = 1 if failures or level >= max(problem.finest, 1) else 2
            chosen += [(record, tolerance) for record in records[:count]]
    mended = False
    tasks = (Task(n, np.arange(len(x)), x, level) for n, ((x, level, _), _) in enumerate(chosen))
    for task, batch in run(tasks):
        record, tolerance = chosen[task.request]
        if change := _change(record, batch, tolerance):
            raise InputError(
                f"the store {store.path} is from a different solver: {change}. Undo the change to "
                "the solver, or delete the store, or name another. If nothing has changed, forward "
                "is not a deterministic function of x"
            )
        mended |= batch.causes != record.batch.causes
    if mended:
        store.forget_failures()


def _usable(store: Store, problem: Problem, level: int, failures: bool) -> Iterator[Record]:
    """The records that may be solved again. The prior may have changed, and its support with it."""
    with warnings.catch_warnings(action="ignore"):  # where there is no end, it may come out as NaN
        low, high = problem.prior_map(np.outer([-np.inf, np.inf], np.ones(problem.dimension)))
    for record in store.records(level, failures):
        if record.x.shape[1] != problem.dimension:
            raise InputError(
                f"the store {store.path} is from a different solver, with {record.x.shape[1]} "
                f"parameters and not {problem.dimension}. Delete it, or name another"
            )
        if not ((record.x < low) | (record.x > high)).any():
            yield record


def _tolerance(solved: list[Array]) -> Array:
    if not solved:
        return np.zeros(0)
    outputs = np.nan_to_num(np.concatenate([o for o in solved if o.shape[1] == solved[0].shape[1]]))
    with np.errstate(over="ignore"):
        single = (outputs.astype(np.float32) == outputs).all()
    sizes = np.median(np.abs(outputs), axis=0)
    return (_SINGLE_ROUNDING if single else _ROUNDING) * sizes + _CANCELLATION * sizes.max()


def _change(record: Record, batch: Batch, tolerance: Array) -> str:
    """How the first success that changed did, in words; empty if none did."""
    for row, (old, new) in enumerate(zip(record.batch.outputs, batch.outputs, strict=True)):
        if row in record.batch.causes:
            continue
        where = located(record.x[row : row + 1], record.level)
        if row in batch.causes:
            return f"forward now fails {where}: {batch.causes[row]}"
        if not len(old) == len(new) == len(tolerance):
            return f"forward now returns {len(new)} outputs at level {record.level}, not {len(old)}"
        changed = np.flatnonzero(np.abs(new - old) > tolerance + _ROUNDING * np.abs(old))
        if changed.size:
            return f"output {changed[0]} was {old[changed[0]]} and is {new[changed[0]]} {where}"
    return ""
