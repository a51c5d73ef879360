"""The elliptic problem: -(a p')' = 100 x on (0, 1), with p(0) = p(1) = 0.

Integrating once gives a p' = c - 50 x². So p(t) = c R(t) - Q(t), where R and Q are the integrals
from 0 to t of 1 / a and 50 x² / a, and c = Q(1) / R(1). Linear elements satisfy the same formula
with sums over elements for the integrals. A solve is then two matrix products and a reciprocal,
which NumPy runs at full speed with nothing to compile.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tiltwise import threads
from tiltwise.checks import Array
from tiltwise.problems.arguments import checked_level, checked_rows

DIMENSION = 50
LEVELS = 10
MAX_LEVEL = 20  # 2^23 elements, where the mesh's error has fallen to that of rounding
MEAN_COEFFICIENT = 0.15

_WAVES = np.arange(1, 29)  # later modes add under 2e-18 to a, a tenth of the rounding of its mean
_ALL_WAVES = np.arange(1, DIMENSION + 1)
_AMPLITUDES = 0.4 * 4.0**-_ALL_WAVES
_SIZES_AND_SLOPES = np.column_stack([_AMPLITUDES, np.pi * _ALL_WAVES * _AMPLITUDES])
_LOAD_NORM = 100 / np.sqrt(3)  # of 100 x, in L²
_FLUX_NORM = 100 / np.sqrt(45)  # of 50 x² less its mean
_BLOCK = 4096  # elements in a rule: finer meshes are summed block by block, in bounded memory
_CHUNK = 2**15  # values of a that are held at once, so that they stay in cache


class Rule(NamedTuple):
    """A quadrature rule for R and Q."""

    modes: Array  # (waves, nodes): each parameter's part of a
    weights: Array  # (nodes, 2 · ends): for R at each end, then for Q. The last end is 1.


@dataclass(frozen=True)
class EllipticSolver:
    """p(1/4) and p(3/4) by linear elements, 2^(level + 3) of them, at any level to `MAX_LEVEL`."""

    max_level: ClassVar[int] = MAX_LEVEL

    def __call__(self, x: ArrayLike, level: int) -> Array:
        rows, n = checked_rows(x, DIMENSION), _elements(level)
        integrals = _integrate(rows, _element_rule(n, 0))
        for first in range(_BLOCK, n, _BLOCK):
            integrals += _integrate(rows, _element_rule(n, first))
        return _pressures(integrals)

    def cost(self, level: int) -> int:
        """The number of elements."""
        return _elements(level)

    def batch_size(self, level: int) -> int:
        return threads.batch_size(_elements(level))

    def error_bound(self, x: ArrayLike, level: int) -> Array:
        """A bound on each output's distance from the continuum solution, rounding aside.

        It is h² ‖a′‖ ‖p″‖ / (π² min a) in L² norms, as derived in docs/exact-posterior.md.
        """
        rows, n = checked_rows(x, DIMENSION), _elements(level)
        swing, slope = (np.abs(rows) @ _SIZES_AND_SLOPES).T
        # The first mode is nowhere negative, so a positive u₁ takes nothing from a.
        least = MEAN_COEFFICIENT - swing + _AMPLITUDES[0] * np.maximum(rows[:, 0], 0)
        with np.errstate(all="ignore"):
            curvature = (_LOAD_NORM + slope * _FLUX_NORM / least) / least
            bound = slope * curvature / (least * (np.sqrt(2) * (np.pi * n) ** 2))
        bound[least <= 0] = np.inf  # only outside the prior's support
        return np.column_stack([bound, bound])


def quantity(x: ArrayLike, outputs: object = None) -> Array:
    """p(1/2) of the continuum solution."""
    return _pressures(_integrate(checked_rows(x, DIMENSION), _gauss_rule()))[:, 0]


def _elements(level: int) -> int:
    return 8 << checked_level(level, MAX_LEVEL)


def _integrate(rows: Array, rule: Rule) -> Array:
    integrals = np.empty((len(rows), rule.weights.shape[1]))
    step = max(16, _CHUNK // len(rule.weights))

    def integrate_span(span: slice) -> None:
        for k in range(span.start, span.stop, step):
            a = rows[k : k + step, : _WAVES.size] @ rule.modes
            a += MEAN_COEFFICIENT
            np.dot(np.reciprocal(a, out=a), rule.weights, out=integrals[k : k + step])

    threads.share(integrate_span, len(rows), len(rule.weights), step)
    return integrals


def _pressures(integrals: Array) -> Array:
    """p at each end but the last."""
    ends, sums = integrals.shape[1] // 2, integrals.T.copy()
    return (sums[-1] / sums[ends - 1] * sums[: ends - 1] - sums[ends:-1]).T.copy()


def _modes(nodes: Array) -> Array:
    angle = np.pi * np.outer(_WAVES, nodes)
    np.sin(angle[::2], out=angle[::2])
    np.cos(angle[1::2], out=angle[1::2])
    return _AMPLITUDES[: _WAVES.size, None] * angle


def _weights(nodes: Array, widths: Array | float, load: Array, ends: tuple[float, ...]) -> Array:
    inside = (nodes < np.array(ends)[:, None]) * widths
    return np.vstack([inside, inside * load]).T.copy()


@lru_cache(maxsize=128)  # at most 150 MB
def _element_rule(n: int, first: int) -> Rule:
    """One block of the n elements, with exact element averages of a and an exact load."""
    index = np.arange(first, min(first + _BLOCK, n), dtype=np.float64)
    centres, load = (index + 0.5) / n, 50 * index * (index + 1) / n**2
    averages = _modes(centres) * np.sinc(_WAVES / (2 * n))[:, None]
    return Rule(averages, _weights(centres, 1 / n, load, (0.25, 0.75, 1)))


@cache
def _gauss_rule() -> Rule:
    """24 Gauss–Legendre nodes on each quarter of the interval."""
    points, widths = np.polynomial.legendre.leggauss(24)
    nodes = (np.arange(4)[:, None] / 4 + (points + 1) / 8).ravel()
    return Rule(_modes(nodes), _weights(nodes, np.tile(widths / 8, 4), 50 * nodes**2, (0.5, 1)))
