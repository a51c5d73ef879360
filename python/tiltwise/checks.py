"""Checks of users' arguments. Each error names the argument."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from tiltwise.errors import InputError

Array = NDArray[np.float64]
Seed = int | np.random.SeedSequence | np.random.Generator | None


def real_array(name: str, value: object) -> Array:
    """A float64 copy of `value`. Text, `None`, complex and masked values are refused."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, not {value!r:.80}")
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries: remove or fill them")
    return array.astype(np.float64)


def finite_array(name: str, value: object) -> Array:
    array = real_array(name, value)
    bad = np.flatnonzero(~np.isfinite(array))
    if bad.size:
        raise InputError(f"{name} must be finite, but entry {bad[0]} is {array.flat[bad[0]]}")
    return array


def positive_array(name: str, value: object) -> Array:
    array = finite_array(name, value)
    if (array <= 0).any():
        raise InputError(f"{name} must be positive, not {array.min()}")
    return array


def positive_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise InputError(f"{name} must be a positive, finite number, not {value!r}")
    return float(value)


def whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"rng must be a non-negative integer seed or a NumPy Generator, not {rng!r}"
        ) from error
