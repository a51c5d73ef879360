"""What the three models share: checks of their arguments, and work done a few rows at a time."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from tiltwise.checks import Array, real_array, whole_number
from tiltwise.errors import InputError


def checked_rows(x: ArrayLike, dimension: int) -> Array:
    rows = x if type(x) is np.ndarray and x.dtype == np.float64 else real_array("x", x)
    if rows.ndim != 2 or rows.shape[1] != dimension:
        raise InputError(f"x must have shape (n, {dimension}), not {rows.shape}")
    return rows


def checked_level(level: int, finest: int) -> int:
    if type(level) is not int or level < 0:
        level = whole_number("level", level, least=0)
    if level > finest:
        raise InputError(f"level must be at most {finest}, not {level}")
    return level


def in_chunks(function: Callable[[Array], Array], rows: Array, size: int) -> Array:
    """`function(rows)`, computed `size` rows at a time so that its temporaries stay in cache."""
    if len(rows) <= size:
        return function(rows)
    return np.concatenate([function(rows[k : k + size]) for k in range(0, len(rows), size)])
