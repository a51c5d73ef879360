"""The permeability κ of the Darcy model: its values, its conductances and its central mean.

log κ is a sum of products cos(iπx) cos(jπy). On a grid of points the sum over i is done once for
each x, which leaves five multiply-adds and one exponential for each point.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from tiltwise.checks import Array
from tiltwise.problems import simd
from tiltwise.problems.darcy_model import DIMENSION, WAVES, modes
from tiltwise.problems.simd import LANES, Packs, kernel, subroutine

COEFFICIENTS = WAVES * WAVES  # packs that hold log κ's coefficients, with j fastest

_I, _J, _SCALES = modes()
_PLACES = (_I * WAVES + _J) * LANES

_MIDPOINTS = 64
# Within this distance of zero (all but 3 in 100,000 prior draws), a search for the worst point
# finds the short rule within 2e-10 of the full one, relatively. Beyond it the full rule is used.
_GAUSS_NODES, _GAUSS_RADIUS = 18, 8.0


def cosines(points: Array) -> Array:
    """cos(kπ points) for each wave number k, along a new second axis."""
    return np.stack([np.cos(np.pi * k * points) for k in range(WAVES)], axis=1)


def centroid_cosines(n: int, columns: NDArray[np.integer]) -> Array:
    """The table that `conductances` reads. `columns` numbers the squares along x, for each lane."""
    along_y = np.repeat(np.arange(n), LANES).reshape(n, LANES)
    parts = (columns + 2 / 3, columns + 1 / 3, along_y + 1 / 3, along_y + 2 / 3)
    return cosines(np.concatenate(parts) / n)


@subroutine
def load_coefficients(rows: Array, first: int, step: int, coefficients: Packs) -> None:
    """Put row `first + lane * step` in each lane. The last row stands in for any beyond it."""
    for lane in range(LANES):
        row = first + lane * step
        row = row if row < rows.shape[0] else rows.shape[0] - 1
        for k in range(DIMENSION):
            simd.floats(coefficients)[_PLACES[k] + lane] = rows[row, k] * _SCALES[k]


@subroutine
def _permeability(coefficients: Packs, x: Packs, ys: Packs, count: int, out: Packs) -> None:
    """κ at one x and `count` y's, each given by its cosines."""
    c0 = c1 = c2 = c3 = c4 = c5 = simd.spread(0.0)
    for i in range(WAVES):
        c = coefficients + i * WAVES
        c0, c1, c2 = c0 + x[i] * c[0], c1 + x[i] * c[1], c2 + x[i] * c[2]
        c3, c4, c5 = c3 + x[i] * c[3], c4 + x[i] * c[4], c5 + x[i] * c[5]
    for k in range(count):
        y = ys + k * WAVES
        out[k] = c0 + c1 * y[1] + c2 * y[2] + c3 * y[3] + c4 * y[4] + c5 * y[5]
    for k in range(count):  # apart from the sums, so that more exponentials overlap
        out[k] = simd.exp(out[k])


@subroutine
def conductances(
    coefficients: Packs, table: Packs, columns: int, n: int, east: Packs, north: Packs
) -> None:
    """The five-point stencil of the linear elements, times two.

    Node j of column i is entry i (n + 2) + j, and a zero separates the columns. `east` and
    `north` get the conductance from each node to its neighbour in x and in y: the sum of κ over
    the triangles on that edge. The first column has only `east`.
    """
    height, ys = n + 2, table + 2 * columns * WAVES
    lower, upper = east, north  # the triangles' κ, until overwritten from the far end
    for i in range(columns):
        _permeability(coefficients, table + i * WAVES, ys, n, lower + i * height)
        _permeability(
            coefficients, table + (columns + i) * WAVES, ys + n * WAVES, n, upper + i * height
        )
        lower[i * height + n] = 0.0
    for i in range(columns - 1, -1, -1):
        for k in range(i * height + n, i * height, -1):
            east[k] = lower[k] + upper[k - 1]
        if i > 0:
            for k in range(i * height, i * height + n):
                north[k] = upper[k] + lower[k - height]


def central_mean(rows: Array) -> Array:
    """The midpoint rule's mean of κ over [1/4, 3/4]², for each row of parameters."""
    means = _mean_by_rule(rows, _GAUSS_NODES)
    rough = np.einsum("ij,ij->i", rows, rows) > _GAUSS_RADIUS**2
    if rough.any():
        means[rough] = _mean_by_rule(rows[rough], _MIDPOINTS)
    return means


def _mean_by_rule(rows: Array, size: int) -> Array:
    out = np.empty(len(rows) + LANES)
    _weighted_sum(simd.writable(rows), *_gauss_rule(size), simd.workspace(COEFFICIENTS + size), out)
    return out[: len(rows)]


@cache
def _gauss_rule(size: int) -> tuple[Array, Array]:
    """Cosines and weights of the rule that equals the midpoint rule on degrees below 2 · size.

    Equal weights on equally spaced points have the discrete Chebyshev polynomials as their
    orthogonal polynomials, and Golub and Welsch's method turns their recurrence into a rule. At
    size 64 it is the midpoint rule itself.
    """
    k = np.arange(1, size)
    recurrence = k / 2 * np.sqrt((1 - (k / _MIDPOINTS) ** 2) / (4 * k**2 - 1))
    nodes, vectors = linalg.eigh_tridiagonal(np.zeros(size), recurrence)
    return cosines(np.repeat(0.5 + nodes / 2, LANES).reshape(size, LANES)), vectors[0] ** 2


@kernel
def _weighted_sum(rows: Array, nodes: Array, weights: Array, work: Array, out: Array) -> None:
    coefficients, table = simd.aligned(work), simd.packs(nodes)
    kappa = coefficients + COEFFICIENTS
    for first in range(0, rows.shape[0], LANES):
        load_coefficients(rows, first, 1, coefficients)
        total = simd.spread(0.0)
        for i in range(weights.size):
            _permeability(coefficients, table + i * WAVES, table, weights.size, kappa)
            for j in range(weights.size):
                total += weights[i] * weights[j] * kappa[j]
        simd.packs(out)[first // LANES] = total
