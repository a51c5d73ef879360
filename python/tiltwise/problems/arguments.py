"""Checks of the arguments that the three models take."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tiltwise.checks import Array, finite_array, whole_number
from tiltwise.errors import InputError


def checked_rows(x: ArrayLike, dimension: int) -> Array:
    """`x` as a finite float array of shape (n, dimension)."""
    # The full check copies x and can take longer than a coarse solve, so the usual case skips it.
    if not (type(x) is np.ndarray and x.dtype == np.float64 and math.isfinite(np.vdot(x, x))):
        x = finite_array("x", x)
    if x.ndim != 2 or x.shape[1] != dimension:
        raise InputError(f"x must have shape (n, {dimension}), not {x.shape}")
    return x


def checked_level(level: int, finest: int) -> int:
    if type(level) is not int or level < 0:
        level = whole_number("level", level, least=0)
    if level > finest:
        raise InputError(f"level must be at most {finest}, not {level}")
    return level
