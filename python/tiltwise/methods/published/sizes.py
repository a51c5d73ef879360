"""How many points each level gets."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from tiltwise.checks import positive_number, whole_number
from tiltwise.errors import InputError
from tiltwise.problem import MAX_LEVELS


def level_sizes(
    first: int, levels: int, *, variance_rate: float, cost_rate: float, least: int = 100
) -> list[int]:
    """The paper's rule: N_l = max(least, N_0 · 2^(−l(β + ζ)/2)), rounded up, and at most N_0.

    Parameters
    ----------
    first
        N_0, the number of points at level 0.
    levels
        How many levels to use.
    variance_rate, cost_rate
        β and ζ: each level divides a term's variance by 2^β, and multiplies a solve's cost by 2^ζ.
    least
        The fewest points at any level.

    Examples
    --------
    >>> level_sizes(20_000, 6, variance_rate=4, cost_rate=2.5)
    [20000, 2103, 221, 100, 100, 100]
    """
    first, least = whole_number("first", first, least=2), whole_number("least", least, least=2)
    if whole_number("levels", levels) > MAX_LEVELS:
        raise InputError(f"levels must be at most {MAX_LEVELS}, not {levels}")
    rate = positive_number("variance_rate", variance_rate) + positive_number("cost_rate", cost_rate)
    return [
        max(min(least, first), math.ceil(first * 2 ** (-level * rate / 2)))
        for level in range(levels)
    ]


def checked_sizes(sizes: Any) -> tuple[int, ...]:
    checked = whole_numbers("sizes", sizes, least=2)
    for level, (below, size) in enumerate(pairwise(checked), start=1):
        if size > below:
            raise InputError(
                f"sizes must not increase, but level {level} has {size} points after {below}"
            )
    return checked


def whole_numbers(name: str, values: Any, least: int) -> tuple[int, ...]:
    ordered = np.iterable(values) and not isinstance(values, str | bytes | dict | set)
    if not ordered or not (entries := list(values)):
        raise InputError(f"{name} must be a list of whole numbers, not {values!r:.80}")
    return tuple(whole_number(f"{name}[{i}]", entry, least) for i, entry in enumerate(entries))
