"""The sampler's three inner loops. Importing this file imports Numba.

Acceptance is a coin toss that no processor can predict, so the loops avoid branching on it: they
write to the next free slot every time, and move on only if the entry is wanted.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tiltwise.checks import Array

Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

# A factor costs four roundings (two differences, a quotient, a product) of 2⁻⁵³ each. Allow twice
# that, which covers the second-order terms and the rounding of the test itself.
ERROR_PER_FACTOR = 8 * 2.0**-53
# U is at least 2⁻⁵³, so a product that is held at this floor is rejected just the same.
PRODUCT_FLOOR = 2.0**-200


@njit(cache=True)
def invert(uniform: Array, cdf: Array, guide: Indices) -> Indices:
    """For each uniform in [0, 1), the least k with uniform < cdf[k]."""
    counts = np.empty(uniform.size, dtype=np.int64)
    for i in range(uniform.size):
        k = guide[int(uniform[i] * guide.size)]
        while uniform[i] >= cdf[k]:
            k += 1
        counts[i] = k
    return counts


@njit(cache=True, error_model="numpy")
def multiply(
    rows: Indices, w: Array, low: Array, high: float, counts: Indices, u: Array, ends: Indices,
    kept: Array, calls: Indices, product: Array, accepted: Flags,
    still_open: Indices, too_close: Indices,
) -> tuple[int, int, int]:  # fmt: skip
    """Multiply in one factor for each of `rows`, and keep its W. See `Attempts.multiply`.

    Returns the position of a W that is out of bounds (or −1), and the number of rows listed in
    `still_open` and in `too_close`. A row too close to call counts as accepted for now.
    """
    n_open = n_close = np.uint64(0)
    for j in range(rows.size):
        i = np.uint64(rows[j])  # unsigned indices spare Numba's test for negative ones
        if not low[i] <= w[j] <= high:
            return j, 0, 0
        kept[np.uint64(ends[i] - counts[i] + calls[i])] = w[j]
        used = calls[i] + 1
        value = max(product[i] * ((w[j] - low[i]) / (high - low[i])), PRODUCT_FLOOR)
        gap, doubt = value - u[i], used * ERROR_PER_FACTOR * u[i]
        if abs(gap) <= doubt:
            too_close[n_close] = i
            n_close += np.uint64(1)
        alive = gap >= -doubt
        still_open[n_open] = i
        n_open += np.uint64(alive & (used < counts[i]))
        calls[i], product[i], accepted[i] = used, value, alive
    return -1, np.int64(n_open), np.int64(n_close)  # type: ignore[return-value]


@njit(cache=True)
def credit(
    streams: Indices, shared: bool, counts: Indices, accepted: Flags, last_won: int,
    max_attempts: int, max_charge: float, attempts: Indices, charge: Indices,
    draws: Indices, surplus: Flags,
) -> int:  # fmt: skip
    """Charge each attempt, in order, to the draw that its stream is working on. See `Tally.add`.

    A stream's attempts are contiguous, and `last_won` is the draw that finished most recently.
    Returns a draw that has reached a limit, or −1.
    """
    for i in range(counts.size):
        draw = min(last_won + 1, attempts.size - 1) if shared else streams[i]
        draws[i], surplus[i] = draw, draw == last_won
        if draw == last_won:
            continue
        attempts[draw] += 1
        charge[draw] += counts[i]
        # Only rejected attempts can trip a limit. They are independent of the accepted
        # proposal, so the runs that stay within the limit are not biased by it.
        if attempts[draw] >= max_attempts or charge[draw] > max_charge:
            overcharged = charge[draw] > max_charge * (1 + math.log1p(draw))
            if not accepted[i] and (overcharged or attempts[draw] >= max_attempts):
                return draw
        last_won += accepted[i] * (draw - last_won)
    return -1
