"""A batch of attempts, and the exact comparison of each U with its product.

Products are kept in floating point with a bound on their error. Where U is within that bound, the
product is worked out again in rational arithmetic. So every decision is the exact one.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from tiltwise.checks import Array
from tiltwise.errors import InputError

Indices = NDArray[np.int64]

MAX_ESTIMATES = 2**23  # held at once: 64 MB


@cache
def kernels() -> ModuleType:
    """The compiled loops, imported on first use so that `import tiltwise` does not load Numba."""
    return import_module("tiltwise.exact.kernels")


class Attempts:
    """Attempts in the order drawn: row i has proposal `x[i]`, N = `counts[i]` and U = `u[i]`.

    `streams[i]` is the index of its state, or 0 without states. `calls[i]` factors are in its
    product so far, and `accepted[i]` says whether U is at most that product.
    """

    def __init__(
        self, streams: Indices, x: NDArray, low: Array, high: float, counts: Indices, u: Array
    ) -> None:
        self.streams, self.x, self.counts, self.u = streams, x, counts, u
        self.low, self.high = low, high
        self.calls = np.zeros(len(x), dtype=np.int64)
        self.accepted = np.ones(len(x), dtype=bool)
        self._product = np.ones(len(x))
        self._starts, self.charge, self.rows_with_factors = kernels().lay_out(counts)
        self._w = np.empty(0)  # a slot for each estimate, once `parts` has bounded their number

    def parts(self) -> Iterator[Attempts]:
        """All the attempts, in order, in parts whose estimates fit in memory."""
        if self.charge <= MAX_ESTIMATES or len(self.x) == 1:
            yield self
            return
        for half in slice(len(self.x) // 2), slice(len(self.x) // 2, None):
            streams, x, low = self.streams[half], self.x[half], self.low[half]
            yield from Attempts(streams, x, low, self.high, self.counts[half], self.u[half]).parts()

    def multiply(self, rows: Indices, w: Array) -> Indices:
        """Give attempt `rows[j]` the factor for `w[j]`. Returns the rows that are still open."""
        if not self._w.size:
            self._w = np.empty(self.charge)
        bad, still_open, too_close = kernels().multiply(
            rows, w, self.low, self.high, self.counts, self.u, self._starts,
            self._w, self.calls, self._product, self.accepted,
        )  # fmt: skip
        if bad >= 0:
            raise InputError(
                f"estimate returned W = {w[bad]} at x = {self.x[rows[bad]]!s:.200}, which is not "
                f"within the bounds [{self.low[rows[bad]]}, {self.high}]. Clipping it would change "
                "the law: widen `bound` (rounding counts too), or correct `estimate`."
            )
        if too_close.size:
            for row in np.unique(too_close):
                self.accepted[row] = self._accepts_exactly(row)
            still_open = still_open[self.accepted[still_open]]
        return still_open

    def estimates(self, row: int) -> list[float]:
        """The W values that one attempt has used so far."""
        start = self._starts[row]
        return self._w[start : start + self.calls[row]].tolist()

    def _accepts_exactly(self, row: int) -> bool:
        low, high = Fraction(self.low[row]), Fraction(self.high)
        factors = ((Fraction(w) - low) / (high - low) for w in self.estimates(row))
        return Fraction(self.u[row]) <= math.prod(factors)
