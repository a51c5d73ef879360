"""The user's description of the target: the only code here that calls the callbacks.

Each callback gets arrays of its own and its result is copied, so it may overwrite its input and
reuse its output buffer.
"""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tiltwise.checks import Array, positive_number, real_array
from tiltwise.errors import InputError
from tiltwise.exact.attempts import Attempts, Indices

Callback = Callable[..., ArrayLike]
Bound = float | tuple[float | Callback, float]

MAX_WIDTH = 1e6  # of high − low, which is about the number of estimates in an accepted attempt
MAX_ROWS = 2**15  # in one call of a callback: enough to hide its overhead, few enough for the cache
MAX_BYTES = 2**21  # of those rows
FIRST_ROWS = 8  # before the size of a proposal is known

COST = (
    "An attempt accepts with probability exp(E[W] − B), which can be as low as exp(−2B), so a draw "
    "can cost 2B·exp(2B) estimates (with two bounds, 2B is high − low). Tighten `bound`, shift W "
    "so that its mean is near the upper bound, or propose closer to the target."
)


class Target:
    """Checked callbacks, bounds and states. `low` is `None` where it depends on the proposal."""

    def __init__(
        self, propose: Callback, estimate: Callback, bound: Bound, given: ArrayLike | None, rng: Any
    ) -> None:
        for name, callback in ("propose", propose), ("estimate", estimate):
            if not callable(callback):
                raise InputError(f"{name} must be a function, not {callback!r:.80}")
        self._propose, self._estimate = propose, estimate
        self._low, self.high = bounds(bound)
        self.low = None if callable(self._low) else self._low
        if self.low is not None and self.high - self.low > MAX_WIDTH:
            raise _too_wide(self.low, self.high)
        self.states = None if given is None else _array("given", given)
        if self.states is not None and not (self.states.ndim and len(self.states)):
            raise InputError(f"given must have a row for each draw, not shape {self.states.shape}")
        try:
            self.rng = np.random.default_rng(rng)
        except (TypeError, ValueError) as error:
            raise InputError(f"rng must be a seed or a Generator, not {rng!r:.80}") from error
        self.rows_per_call = FIRST_ROWS
        self._row_shape: tuple[int, ...] | None = None
        self._dtype: np.dtype | None = None

    def propose(self, streams: Indices) -> NDArray:
        """One proposal for each of `streams`."""
        n = len(streams)
        states = self._states(streams)
        x = _array("the result of propose", self._propose(states[0] if states else n, self.rng))
        if n == 1 and x.shape == self._row_shape:  # SciPy drops the axis of a single draw
            x = x[np.newaxis]
        row_shape = x.shape[1:] if self._row_shape is None else self._row_shape
        if x.shape != (n, *row_shape):
            wanted = f"({n}, ...)" if self._row_shape is None else (n, *row_shape)
            raise InputError(f"propose must return shape {wanted}, one row each, not {x.shape}")
        if x.dtype.kind in "fc" and np.isnan(x).any():
            raise InputError(f"propose returned NaN: x = {x[np.isnan(x).nonzero()[0][0]]!s:.200}")
        self._row_shape = row_shape
        row_bytes = sum(array.nbytes for array in (x, *states)) // n
        self.rows_per_call = min(MAX_ROWS, 1 + MAX_BYTES // max(1, row_bytes))
        self._dtype = x.dtype if self._dtype is None else _widest(self._dtype, x.dtype)
        return x.astype(self._dtype, order="C")

    def low_at(self, streams: Indices, x: NDArray) -> Array:
        """The lower bound at each proposal."""
        if not callable(self._low):
            return np.full(len(x), self._low)
        low = _column("low", self._low(*self._states(streams), x.copy()), len(x))
        valid = np.isfinite(low) & (low <= self.high)
        if not valid.all():
            row = valid.argmin()
            raise InputError(
                f"low returned {low[row]} at x = {x[row]!s:.200}, but it must be finite and at "
                f"most high = {self.high}"
            )
        if self.high - float(low.min()) > MAX_WIDTH:
            raise _too_wide(low.min(), self.high)
        return low

    def estimate(self, attempts: Attempts, rows: Indices) -> Array:
        """A fresh W for each of `rows`. `Attempts.multiply` checks it against its bounds."""
        states = [] if self.states is None else self._states(attempts.streams[rows])
        w = self._estimate(*states, attempts.x.take(rows, axis=0), self.rng)
        return _column("estimate", w, len(rows))

    def _states(self, streams: Indices) -> list[NDArray]:
        """The callbacks' leading argument, if they have one."""
        return [] if self.states is None else [self.states[streams]]


def bounds(bound: Bound) -> tuple[float | Callback, float]:
    """`(low, high)` from B or from a pair."""
    if not isinstance(bound, tuple | list) and np.ndim(bound) != 1:
        half_width = positive_number("bound", bound)
        return -half_width, half_width
    pair = tuple(bound)  # type: ignore[arg-type]
    if len(pair) != 2:
        raise InputError(f"bound must be a number or a pair (low, high), not {bound!r:.80}")
    if callable(pair[1]):
        raise InputError("high must not depend on x: the draws would be tilted by E[W] − high(x)")
    high = _finite("high", pair[1])
    low = pair[0] if callable(pair[0]) else _finite("low", pair[0])
    if not callable(low) and low >= high:
        raise InputError(f"bound must have low < high, not ({low}, {high})")
    return low, high


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r:.80}")
    return bool(value)


def _finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"the bound {name} must be a finite number, not {value!r:.80}")
    return float(value)


def _too_wide(low: float, high: float) -> InputError:
    return InputError(f"the bounds [{low}, {high}] are more than {MAX_WIDTH:,.0f} apart. {COST}")


def _widest(old: np.dtype, new: np.dtype) -> np.dtype:
    """A type for all proposals so far, such as floats after integers, or longer text."""
    if old == new:
        return old
    if old.kind != new.kind and not {old.kind, new.kind} <= set("biufc"):
        raise InputError(f"propose returned {new} values after {old} ones")
    return np.promote_types(old, new)


def _array(name: str, value: object) -> NDArray:
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries: remove or fill them")
    try:
        return np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array with rows of one shape: {error}") from error


def _column(name: str, value: object, n: int) -> Array:
    column = real_array(f"the result of {name}", value)
    if column.shape == (n,):
        return column
    if n == 1 and column.ndim == 0:  # as from SciPy's densities, for a single row
        return column.reshape(1)
    raise InputError(f"{name} must return shape ({n},), one number a row, not {column.shape}")
