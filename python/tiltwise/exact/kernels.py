"""The sampler's inner loops. Importing this file imports Numba.

Acceptance is a coin toss that no processor can predict, so the loops avoid branching on it: they
write to the next free slot every time, and move on only if the entry is wanted.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tiltwise.checks import Array
from tiltwise.exact.attempts import Indices

Flags = NDArray[np.bool_]
uint = np.uint64  # an unsigned index spares Numba's test for a negative one

SURPLUS = -1  # in place of a draw's index

# A factor costs four roundings (two differences, a quotient, a product) of 2⁻⁵³ each. Allow twice
# that, which covers the second-order terms and the rounding of the test itself.
ERROR_PER_FACTOR = 8 * 2.0**-53
# U is at least 2⁻⁵³, so a product that is held at this floor is rejected just the same.
PRODUCT_FLOOR = 2.0**-200


@njit(cache=True)
def lay_out(counts: Indices) -> tuple[Indices, int, Indices]:
    """Where each attempt's N estimates start in one array, its length, and the rows with N > 0."""
    starts, rows = np.empty_like(counts), np.empty_like(counts)
    total, n_rows = 0, uint(0)
    for i in range(counts.size):
        starts[i], rows[n_rows] = total, i
        total += counts[i]
        n_rows += uint(counts[i] > 0)
    return starts, total, rows[:n_rows]


@njit(cache=True, error_model="numpy")
def multiply(
    rows: Indices, w: Array, low: Array, high: float, counts: Indices, u: Array, starts: Indices,
    kept: Array, calls: Indices, product: Array, accepted: Flags,
) -> tuple[int, Indices, Indices]:  # fmt: skip
    """Multiply in one factor for each of `rows`, and keep its W. See `Attempts.multiply`.

    Returns the position of a W that is out of bounds (or −1), the rows that are still open, and
    the rows that are too close to call. Those count as accepted for now.
    """
    still_open, too_close = np.empty_like(rows), np.empty_like(rows)
    n_open = n_close = uint(0)
    for j in range(rows.size):
        i = uint(rows[j])
        if not low[i] <= w[j] <= high:
            return j, still_open[:0], too_close[:0]
        used = calls[i] + 1
        kept[uint(starts[i] + used - 1)] = w[j]
        value = max(product[i] * ((w[j] - low[i]) / (high - low[i])), PRODUCT_FLOOR)
        gap, doubt = value - u[i], used * ERROR_PER_FACTOR * u[i]
        if abs(gap) <= doubt:
            too_close[n_close] = i
            n_close += uint(1)
        alive = gap >= -doubt
        still_open[n_open] = i
        n_open += uint(alive & (used < counts[i]))
        calls[i], product[i], accepted[i] = used, value, alive
    return -1, still_open[:n_open], too_close[:n_close]


@njit(cache=True)
def credit(
    streams: Indices, shared: bool, counts: Indices, accepted: Flags, last_won: int,
    max_attempts: int, max_charge: float, attempts: Indices, charge: Indices,
) -> tuple[int, Indices, Indices]:  # fmt: skip
    """Charge each attempt, in order, to the draw that its stream is working on. See `Tally.add`.

    A stream's attempts are contiguous, and `last_won` is the draw that finished most recently.
    Returns a draw that has reached a limit (or −1), each attempt's draw, and the winning rows.
    """
    draws, winners = np.full_like(counts, SURPLUS), np.empty_like(counts)
    n_winners = uint(0)
    for i in range(counts.size):
        draw = last_won + 1 if shared else streams[i]
        if draw == last_won or draw == attempts.size:
            continue
        draws[i] = draw
        tried, cost = attempts[uint(draw)] + 1, charge[uint(draw)] + counts[i]
        attempts[uint(draw)], charge[uint(draw)] = tried, cost
        # Only rejected attempts can trip a limit. They are independent of the accepted
        # proposal, so the runs that stay within the limit are not biased by it.
        if tried >= max_attempts or cost > max_charge:
            overcharged = cost > max_charge * (1 + math.log1p(draw))
            if not accepted[i] and (overcharged or tried >= max_attempts):
                return draw, draws, winners[:0]
        winners[n_winners] = i
        n_winners += uint(accepted[i])
        last_won += accepted[i] if shared else accepted[i] * (draw - last_won)
    return -1, draws, winners[:n_winners]


@njit(cache=True)
def share_out(queue: Indices, attempts: Indices, caution: int, room: int) -> Indices:
    """Fill a batch from the front of the queue, with more slots for draws that have failed more."""
    streams = np.empty(room, dtype=np.int64)
    used = 0
    for draw in queue:
        tried = attempts[uint(draw)]
        share = min(tried // caution if tried > caution else 1, room - used)
        streams[used : used + share] = draw
        used += share
    return streams[:used]


@njit(cache=True)
def without(queue: Indices, finished: Indices) -> Indices:
    """The queue less the finished draws. Both are in increasing order."""
    rest = np.empty_like(queue)
    n_rest = n_gone = 0
    for draw in queue:
        gone = n_gone < finished.size and finished[uint(n_gone)] == draw
        rest[uint(n_rest)] = draw
        n_rest += not gone
        n_gone += gone
    return rest[:n_rest]
