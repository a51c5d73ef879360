"""Navier–Stokes flow on the unit torus, in vorticity form: ω_t + u·∇ω = 0.01 Δω + f.

The parameters are Fourier coefficients of ω(0). Level l has n = 8 · 2^l points each way, central
differences, and n steps of RK4 to t = 1. The outputs are ω on a 4 × 4 grid at t = 1/2 and t = 1.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from tiltwise import threads
from tiltwise.checks import Array
from tiltwise.problems.arguments import checked_level, checked_rows

DIMENSION = 36
LEVELS = 5
VISCOSITY = 0.01
SENSORS = 4  # each way
TOP_WAVE = 3  # the largest wave number in ω(0)


def forward(x: ArrayLike, level: int) -> Array:
    """The (n, 32) observations for (n, 36) parameters."""
    rows, n = checked_rows(x, DIMENSION), 8 << checked_level(level, LEVELS - 1)
    from tiltwise.problems import navier_stokes_kernel  # imports Numba

    return navier_stokes_kernel.solve(rows, n)


forward.batch_size = lambda level: threads.batch_size(512 * 8**level)  # type: ignore[attr-defined]


def quantity(x: ArrayLike, outputs: object = None) -> Array:
    """The mean of ω(0) over [0, 1/2]², by the midpoint rule on 64 × 64 cells."""
    return checked_rows(x, DIMENSION).dot(_quadrant_means())


def force(x: Array, y: Array) -> Array:
    return (np.sin(2 * np.pi * (x + y)) + np.cos(2 * np.pi * (x + y))) / 2


def modes(grid: Array) -> Array:
    """Each parameter's part of ω(0) on grid × grid, indexed by x, y and parameter."""
    numbers = range(-TOP_WAVE, TOP_WAVE + 1)
    waves = [(a, b) for a in numbers for b in numbers if (a, b) > (0, 0)]
    waves.sort(key=lambda k: (k[0] ** 2 + k[1] ** 2, -k[0], -k[1]))
    a, b = np.transpose(waves[: DIMENSION // 2])
    scales = 1 / (4 * np.pi**2 * (a**2 + b**2) + 9)
    phases = np.exp(2j * np.pi * (grid[:, None, None] * a + grid[:, None] * b))
    return (2 * scales / np.linalg.norm(scales) * phases).view(np.float64)  # cos, sin, cos, ...


@cache
def _quadrant_means() -> Array:
    return modes((np.arange(64) + 0.5) / 128).mean(axis=(0, 1))
