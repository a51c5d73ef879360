"""Darcy flow on the unit square: -∇·(κ∇p) = 0, from p = 1 at x = 0 to p = 0 at x = 1.

The parameters are cosine coefficients of log κ. Level l has n × n squares, n = 4 · 2^l, each cut
into two linear elements. The outputs are p at (a/6, b/6) for a, b = 1..5, with x fastest.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tiltwise import threads
from tiltwise.checks import Array
from tiltwise.problems.arguments import checked_level, checked_rows

DIMENSION = 25
LEVELS = 7
WAVES = 6  # the modes are cos(iπx) cos(jπy), with i and j below this
OUTPUTS = 25


def forward(x: ArrayLike, level: int) -> Array:
    """The (n, 25) observations for (n, 25) parameters."""
    rows, n = checked_rows(x, DIMENSION), 4 << checked_level(level, LEVELS - 1)
    from tiltwise.problems import darcy_direct, darcy_multigrid  # imports Numba

    # Elimination is faster on coarse meshes, but takes as long for one row as for eight.
    finest_direct = 16 if len(rows) > 1 else 8
    return (darcy_direct if n <= finest_direct else darcy_multigrid).solve(rows, n)


forward.batch_size = lambda level: threads.batch_size(32 * 4**level)  # type: ignore[attr-defined]


def quantity(x: ArrayLike, outputs: object = None) -> Array:
    """The mean of κ over [1/4, 3/4]², by the midpoint rule on 64 × 64 cells."""
    rows = checked_rows(x, DIMENSION)
    from tiltwise.problems import darcy_permeability  # imports Numba

    return darcy_permeability.central_mean(rows)


def modes() -> tuple[NDArray[np.intp], NDArray[np.intp], Array]:
    """Each parameter's wave numbers i and j, and the factor on its cos(iπx) cos(jπy)."""
    pairs = sorted(np.ndindex(WAVES, WAVES), key=lambda pair: (pair[0] ** 2 + pair[1] ** 2, pair))
    i, j = np.transpose(pairs[1 : DIMENSION + 1])
    scales = 1 / (np.pi**2 * (i**2 + j**2) + 9)
    return i, j, scales / np.linalg.norm(scales) * np.sqrt((1 + (i > 0)) * (1 + (j > 0)))


def sensors(n: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Array]:
    """The i, j and weights of the three nodes (i / n, j / n) that each output interpolates."""
    y, x = (np.indices((5, 5)).reshape(2, OUTPUTS) + 1) * n / 6
    i, j = x.astype(np.intp), y.astype(np.intp)
    s, t = x - i, y - j
    return (
        np.column_stack([i, i + (t <= s), i + 1]),
        np.column_stack([j, j + (t > s), j + 1]),
        np.column_stack([1 - np.maximum(s, t), abs(s - t), np.minimum(s, t)]),
    )
