"""Poisson counts by table inversion, which for one small rate is many times NumPy's speed.

For a uniform V, the number of k with P(N > k) > V is Poisson. The first 12 bits of V nearly always
settle that number, so the other bits are drawn only when they matter.
"""

from functools import lru_cache

import numpy as np
from scipy import special

from tiltwise.checks import Array
from tiltwise.exact.attempts import Indices

MAX_TABLE_RATE = 64.0
TABLE_LENGTH = 200  # P(N ≥ 200) < 10⁻⁴⁰ at the largest rate
CELLS = 2**12
UNSETTLED = -1


def poisson(rate: float | Array, n: int, rng: np.random.Generator) -> Indices:
    """n independent Poisson counts, with one rate for all or one for each.

    `rng` must have a 64-bit generator: any of NumPy's but MT19937.
    """
    if isinstance(rate, np.ndarray) or rate > MAX_TABLE_RATE:
        return rng.poisson(rate, n)
    tails, count_in_cell = table(rate)
    cells = rng.bit_generator.random_raw(n // 4 + 1).view(np.uint16)[:n] & (CELLS - 1)
    counts = count_in_cell.take(cells)
    (rows,) = (counts == UNSETTLED).nonzero()
    if rows.size:
        counts[rows] = invert(tails, (cells[rows] + rng.random(rows.size)) / CELLS)
    return counts


@lru_cache(maxsize=16)
def table(rate: float) -> tuple[Array, Indices]:
    """P(N > k) in increasing order, and the count for each cell of [0, 1] that has only one."""
    tails = special.pdtrc(np.arange(TABLE_LENGTH), rate)[::-1].copy()
    edges = invert(tails, np.arange(CELLS + 1) / CELLS)
    return tails, np.where(edges[:-1] == edges[1:], edges[1:], UNSETTLED)


def invert(tails: Array, v: Array) -> Indices:
    return TABLE_LENGTH - tails.searchsorted(v, side="right")
