"""One batch of solves: the unit that is run, checked and kept whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tiltwise.checks import Array, real_array
from tiltwise.errors import InputError

MAX_OUTPUTS = 20_000

_ADVICE = "return sensor values and predictions, not the whole mesh"


@dataclass(frozen=True)
class Batch:
    """Outputs by row, NaN where the solve failed. With no columns if every solve raised."""

    outputs: Array
    errors: dict[int, Exception]


def solve_batch(forward: Callable[..., Any], vectorized: bool, x: Array, level: int) -> Batch:
    """Solve each row of x. A vectorized call that raises is halved to find the rows at fault."""
    solved: list[tuple[slice, Array]] = []
    errors: dict[int, Exception] = {}
    spans = [(0, len(x))] if vectorized else [(row, row + 1) for row in reversed(range(len(x)))]
    while spans:
        start, stop = spans.pop()
        try:
            # A copy, because a solver may overwrite its input.
            value = forward((x[start:stop] if vectorized else x[start]).copy(), level)
        except Exception as error:
            if stop - start == 1:
                errors[start] = error
            else:
                spans += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
        else:
            solved.append((slice(start, stop), _as_rows(value, vectorized, stop - start)))
    # A bare NaN is a common way to report a failure, whatever the length of a success.
    solved = [(span, rows) for span, rows in solved if np.isfinite(rows).any()]
    outputs = np.full((len(x), solved[0][1].shape[1] if solved else 0), np.nan)
    for span, rows in solved:
        check_length(rows.shape[1], outputs.shape[1], level)
        outputs[span] = rows
    outputs[~np.isfinite(outputs).all(axis=1)] = np.nan
    return Batch(outputs, errors)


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
