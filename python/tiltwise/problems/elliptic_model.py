"""The elliptic problem."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from tiltwise.checks import Array
from tiltwise.problems.batches import checked_level, checked_rows

DIMENSION = 50
LEVELS = 10
_K = np.arange(1, 51)


def _elliptic_modes(x: Array) -> Array:
    angle = np.pi * np.outer(x, _K)
    return 0.4 * 4.0**-_K * np.where(_K % 2 == 1, np.sin(angle), np.cos(angle))


def _pressure_at_quarters(resistance: Array, load: Array) -> Array:
    r = resistance.reshape(len(resistance), 4, -1).sum(2).cumsum(1)
    q = (resistance * load).reshape(len(resistance), 4, -1).sum(2).cumsum(1)
    return (q[:, 3:] / r[:, 3:] * r - q)[:, :3]


@cache
def _elliptic_mesh(level: int | None) -> tuple[Array, Array | float, Array]:
    if level is None:
        t, w = np.polynomial.legendre.leggauss(24)
        x = (np.arange(4)[:, None] / 4 + (t + 1) / 8).ravel()
        return _elliptic_modes(x), np.tile(w / 8, 4), 50 * x**2
    n = 2 ** (level + 3)
    e = np.arange(n)
    return _elliptic_modes((e + 0.5) / n) * np.sinc(_K / (2 * n)), 1 / n, 50 * e * (e + 1) / n**2


def elliptic_pressure(u: Array, level: int | None) -> Array:
    modes, weight, load = _elliptic_mesh(level)
    return _pressure_at_quarters(weight / (0.15 + u @ modes.T), load)


def elliptic(u: Array, level: int) -> Array:
    return elliptic_pressure(u, level)[:, [0, 2]]


def elliptic_qoi(u: Array) -> Array:
    return elliptic_pressure(u, None)[:, 1]


class EllipticSolver:
    def __call__(self, x: ArrayLike, level: int) -> Array:
        rows, level = checked_rows(x, DIMENSION), checked_level(level, 14)
        return elliptic(rows, level) if len(rows) else np.empty((0, 2))


def quantity(x: ArrayLike, outputs: object = None) -> Array:
    rows = checked_rows(x, DIMENSION)
    return elliptic_qoi(rows) if len(rows) else np.empty(0)
