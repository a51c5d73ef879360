"""Darcy flow."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solveh_banded

from tiltwise.checks import Array
from tiltwise.problems.batches import checked_level, checked_rows

DIMENSION = 25
LEVELS = 7
DARCY_MODES = np.array(
    sorted(
        ((i, j) for i in range(6) for j in range(6) if i or j),
        key=lambda m: (m[0] ** 2 + m[1] ** 2, m),
    )[:25]
)


def _darcy_modes(x: Array, y: Array) -> Array:
    i, j = DARCY_MODES.T
    s = 1 / (np.pi**2 * (i**2 + j**2) + 9)
    s = s / np.linalg.norm(s) * np.sqrt(2.0) ** ((i > 0).astype(int) + (j > 0))
    return s * np.cos(np.pi * x[..., None] * i) * np.cos(np.pi * y[..., None] * j)


@cache
def _darcy_mesh(n: int) -> tuple[Array, Array]:
    a, b = np.meshgrid(np.arange(n), np.arange(n), indexing="ij")
    return _darcy_modes((a + 2 / 3) / n, (b + 1 / 3) / n), _darcy_modes(
        (a + 1 / 3) / n, (b + 2 / 3) / n
    )


def _darcy_nodes(z: Array, n: int) -> Array:
    lower, upper = (np.exp(np.tensordot(z, m, (1, 2))) / 2 for m in _darcy_mesh(n))
    cx, cy = np.zeros((len(z), n, n + 1)), np.zeros((len(z), n + 1, n + 2))
    cx[:, :, :-1] += lower
    cx[:, :, 1:] += upper
    cy[:, :-1, 1:-1] += upper
    cy[:, 1:, 1:-1] += lower
    band = np.zeros((n + 2, len(z), n - 1, n + 1))
    band[0] = cx[:, :-1] + cx[:, 1:] + cy[:, 1:-1, :-1] + cy[:, 1:-1, 1:]
    band[1] = -cy[:, 1:-1, 1:]
    band[-1, :, :-1] = -cx[:, 1:-1]
    rhs = np.zeros((len(z), n - 1, n + 1))
    rhs[:, 0] = cx[:, 0]
    p = np.zeros((len(z), n + 1, n + 1))
    p[:, 0] = 1
    p[:, 1:-1] = solveh_banded(
        band.reshape(n + 2, -1), rhs.ravel(), lower=True, check_finite=False
    ).reshape(rhs.shape)
    return p


def darcy(z: Array, level: int) -> Array:
    n = 4 * 2**level
    y, x = (
        g.ravel()
        for g in np.meshgrid(np.arange(1, 6) * n / 6, np.arange(1, 6) * n / 6, indexing="ij")
    )
    a, b = x.astype(int), y.astype(int)
    s, t = x - a, y - b
    out, step = [], max(1, 2**19 // n**3)
    for k in range(0, len(z), step):
        p = _darcy_nodes(z[k : k + step], n)
        corner = np.where(t <= s, p[:, a + 1, b], p[:, a, b + 1])
        out.append(
            (1 - np.maximum(s, t)) * p[:, a, b]
            + abs(s - t) * corner
            + np.minimum(s, t) * p[:, a + 1, b + 1]
        )
    return np.concatenate(out)


@cache
def _darcy_centre() -> Array:
    g = 0.25 + (np.arange(64) + 0.5) / 128
    return _darcy_modes(*np.meshgrid(g, g)).reshape(-1, 25)


def darcy_qoi(z: Array) -> Array:
    return np.concatenate(
        [np.exp(z[k : k + 64] @ _darcy_centre().T).mean(1) for k in range(0, len(z), 64)]
    )


def forward(x: ArrayLike, level: int) -> Array:
    rows, level = checked_rows(x, DIMENSION), checked_level(level, LEVELS - 1)
    return darcy(rows, level) if len(rows) else np.empty((0, 25))


def quantity(x: ArrayLike, outputs: object = None) -> Array:
    rows = checked_rows(x, DIMENSION)
    return darcy_qoi(rows) if len(rows) else np.empty(0)
