"""The closed forms of the Poisson-rejection theorem.

`bound` is B, or a pair (low, high), in which case read `high` for B in the acceptance and
`high − low` for 2B. `p` is the chance that one attempt accepts: the mean of `acceptance` over the
proposal. The other arguments may be arrays.

A double holds exp(2B) only up to B ≈ 354, and tells exp(−2B) from 1 only down to B ≈ 10⁻¹⁶. So
each form has a `log_` twin that takes and returns logarithms, and is accurate at any B.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from tiltwise.checks import Array, real_array
from tiltwise.errors import InputError
from tiltwise.exact.target import bounds

__all__ = [
    "acceptance",
    "acceptance_bound",
    "charge_bound",
    "expected_charge",
    "failure_prefix",
    "log_acceptance",
    "log_acceptance_bound",
    "log_charge_bound",
    "log_expected_charge",
    "log_failure_prefix",
]

Bound = float | tuple[float, float]


def acceptance(w: ArrayLike, bound: Bound) -> Array:
    """exp(w − B): the chance that an attempt accepts a proposal whose estimates have mean w."""
    return np.exp(log_acceptance(w, bound))


def log_acceptance(w: ArrayLike, bound: Bound) -> Array:
    """w − B."""
    low, high = _constant(bound)
    return _within("w", w, low, high) - high


def acceptance_bound(bound: Bound) -> float:
    """exp(−2B): the least that p can be."""
    return math.exp(log_acceptance_bound(bound))


def log_acceptance_bound(bound: Bound) -> float:
    """−2B."""
    return -_width(bound)


def failure_prefix(p: ArrayLike, n: ArrayLike) -> Array:
    """(1 − p)ⁿ: the chance that the first n attempts all fail."""
    return np.exp(special.xlog1py(_counts(n), -_within("p", p, 0, 1)))


def log_failure_prefix(log_p: ArrayLike, n: ArrayLike) -> Array:
    """n·log(1 − p), from log p."""
    log_p, n = _within("log_p", log_p, -math.inf, 0), _counts(n)
    with np.errstate(divide="ignore", over="ignore"):
        near_one = special.xlogy(n, -np.expm1(log_p))
        small = special.xlog1py(n, -np.exp(log_p))
        underflowing = -np.exp(np.log(n) + log_p)
    return np.select([log_p > -1, log_p > -700], [near_one, small], underflowing)[()]


def expected_charge(p: ArrayLike, bound: Bound) -> Array:
    """2B / p: the mean charge of a draw. For a `low` that depends on x, pass its mean under Q."""
    with np.errstate(divide="ignore", over="ignore"):
        return _width(bound) / _within("p", p, 0, 1)


def log_expected_charge(log_p: ArrayLike, bound: Bound) -> Array:
    """log(2B) − log p."""
    return math.log(_width(bound)) - _within("log_p", log_p, -math.inf, 0)


def charge_bound(bound: Bound) -> float:
    """2B·exp(2B): the most that the mean charge of a draw can be."""
    with np.errstate(over="ignore"):
        return float(_width(bound) * np.exp(_width(bound)))


def log_charge_bound(bound: Bound) -> float:
    """log(2B) + 2B."""
    return math.log(_width(bound)) + _width(bound)


def _constant(bound: Bound) -> tuple[float, float]:
    low, high = bounds(bound)
    if callable(low):
        raise InputError("the closed forms need a number for low, not a function")
    return low, high


def _width(bound: Bound) -> float:
    low, high = _constant(bound)
    return high - low


def _within(name: str, value: ArrayLike, least: float, most: float) -> Array:
    array = real_array(name, value)
    outside = array[~((least <= array) & (array <= most))]
    if outside.size:
        raise InputError(f"{name} must be between {least} and {most}, not {outside[0]}")
    return array


def _counts(n: ArrayLike) -> Array:
    array = real_array("n", float(n) if isinstance(n, int) else n)  # 1/p soon outgrows int64
    wrong = array[~(np.isfinite(array) & (array >= 0) & (array == np.floor(array)))]
    if wrong.size:
        raise InputError(f"n must be a whole number of at least 0, not {wrong[0]}")
    return array
