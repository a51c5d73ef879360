"""One batch of solves: the unit that is run, checked and kept whole."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tiltwise.checks import Array, real_array
from tiltwise.errors import InputError
from tiltwise.solving.faults import Patience, is_transient

MAX_OUTPUTS = 20_000

_LONGEST_CAUSE = 2000
_ADVICE = "return sensor values and predictions, not the whole mesh"


@dataclass(frozen=True)
class Batch:
    """What came of solving some points.

    Attributes
    ----------
    outputs
        By row, NaN where the solve failed. With no columns if every solve failed.
    causes
        Why each failed row did, in the order of the rows.
    seconds
        The time spent in `forward`.
    error
        The exception behind the first failed row, if it raised one.
    retries
        Calls repeated after a transient fault.
    """

    outputs: Array
    causes: dict[int, str]
    seconds: float
    error: Exception | None = None
    retries: int = 0


def solve_batch(forward: Callable[..., Any], vectorized: bool, x: Array, level: int) -> Batch:
    """Solve each row of x. A vectorized call that raises is halved to find the rows at fault."""
    solved: list[tuple[slice, Array]] = []
    raised: dict[int, str] = {}
    first_error, patience, began = None, Patience(), time.perf_counter()
    spans = [(0, len(x))] if vectorized else [(row, row + 1) for row in reversed(range(len(x)))]
    while spans:
        start, stop = span = spans.pop()
        try:
            # A copy, because a solver may overwrite its input.
            value = forward((x[start:stop] if vectorized else x[start]).copy(), level)
        except InputError:
            raise  # a mistake in the set-up, which no other point would escape
        except Exception as error:
            if is_transient(error):
                patience.wait(span, error, located(x[start:stop], level))
                spans.append(span)
            elif stop - start > 1:
                spans += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
            else:
                first_error = first_error if raised else error
                raised[start] = repr(error)[:_LONGEST_CAUSE]
        else:
            solved.append((slice(start, stop), _as_rows(value, vectorized, stop - start)))
    seconds = time.perf_counter() - began
    outputs, failures = _gather(solved, len(x), level)
    causes = {row: raised.get(row, "it returned NaN or infinity") for row in failures}
    if raised and failures[0] not in raised:
        first_error = None
    return Batch(outputs, causes, seconds, first_error, patience.retries)


def _gather(solved: list[tuple[slice, Array]], count: int, level: int) -> tuple[Array, list[int]]:
    """The outputs of all `count` rows, and the rows that failed."""
    if len(solved) == 1 and len(rows := solved[0][1]) == count and np.isfinite(rows).all():
        return np.ascontiguousarray(rows), []
    # A bare NaN is a common way to report a failure, whatever the length of a success.
    solved = [(span, rows) for span, rows in solved if np.isfinite(rows).any()]
    if not solved:
        return np.empty((count, 0)), list(range(count))
    outputs = np.full((count, solved[0][1].shape[1]), np.nan)
    for span, rows in solved:
        check_length(rows.shape[1], outputs.shape[1], level)
        outputs[span] = rows
    finite = np.isfinite(outputs)
    if finite.all():
        return outputs, []
    failures = np.flatnonzero(~finite.all(axis=1))
    outputs[failures] = np.nan
    return outputs, failures.tolist()


def located(x: Array, level: int) -> str:
    """Rows of x and their level, for a message."""
    others = f" or one of the {len(x) - 1} points solved with it" if len(x) > 1 else ""
    return f"at level {level}, x = {x[0].tolist()}{others}"


def check_length(length: int, expected: int, level: int) -> None:
    if length != expected:
        raise InputError(
            f"forward returned {length} outputs at level {level}, but {expected} before. Outputs "
            f"must have one length at every level: {_ADVICE}"
        )


def _as_rows(value: object, vectorized: bool, count: int) -> Array:
    rows = as_rows("forward", value, vectorized, count)
    if rows.shape[1] > MAX_OUTPUTS:
        raise InputError(
            f"forward returned {rows.shape[1]} outputs and the limit is {MAX_OUTPUTS}: {_ADVICE}"
        )
    return rows


def as_rows(name: str, value: object, vectorized: bool, count: int) -> Array:
    """What a user's function returned for `count` points, as a new (count, length) array."""
    array = real_array(f"what {name} returns", value)
    if vectorized and array.shape[:1] != (count,):
        raise InputError(
            f"{name} returned shape {array.shape} for a batch of {count}; with vectorized=True "
            "the first axis must run over the batch"
        )
    shape = array.shape[1:] if vectorized else array.shape
    if array.size == 0 or sum(length > 1 for length in shape) > 1:
        raise InputError(
            f"{name} must return a number or a non-empty vector for each point, not shape {shape}"
        )
    return array.reshape(count, -1)
