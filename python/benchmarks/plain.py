"""The three problems of docs/problems.md in plain NumPy and SciPy.

A yardstick for the package's solvers (values and speed) and a stand-in for a user's own model.
Every forward map takes parameters (n, d) and a level, and returns observations (n, m).
"""

from functools import cache

import numpy as np
from scipy import fft
from scipy.linalg import solveh_banded

from tiltwise.checks import Array

# --- elliptic -------------------------------------------------------------------------------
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


# --- Darcy ----------------------------------------------------------------------------------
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


# --- Navier-Stokes --------------------------------------------------------------------------
NS_WAVES = np.array(
    sorted(
        ((a, b) for a in range(4) for b in range(-3, 4) if a > 0 or b > 0),
        key=lambda k: (k[0] ** 2 + k[1] ** 2, -k[0], -k[1]),
    )[:18]
)


def _ns_modes(x: Array, y: Array) -> Array:
    s = 1 / (4 * np.pi**2 * (NS_WAVES**2).sum(1) + 9)
    angle = 2 * np.pi * (x[..., None] * NS_WAVES[:, 0] + y[..., None] * NS_WAVES[:, 1])
    pair = np.stack([np.cos(angle), np.sin(angle)], -1) * (2 * s / np.linalg.norm(s))[:, None]
    return pair.reshape(*x.shape, 36)


def _ns_batch(z: Array, n: int) -> Array:
    x, y = np.meshgrid(np.arange(n) / n, np.arange(n) / n, indexing="ij")
    lap = (2 * n) ** 2 * (
        np.sin(np.pi * fft.fftfreq(n))[:, None] ** 2 + np.sin(np.pi * fft.rfftfreq(n)) ** 2
    )
    inverse = np.divide(1, lap, out=np.zeros_like(lap), where=lap > 0)
    force = 0.5 * (np.sin(2 * np.pi * (x + y)) + np.cos(2 * np.pi * (x + y)))
    half = np.exp(-0.01 * lap / (2 * n))

    def diff(f: Array, axis: int) -> Array:
        return (np.roll(f, -1, axis) - np.roll(f, 1, axis)) * (n / 2)

    def rate(w_hat: Array) -> Array:
        w, psi = fft.irfft2(w_hat), fft.irfft2(w_hat * inverse)
        return fft.rfft2(force - diff(psi, 2) * diff(w, 1) + diff(psi, 1) * diff(w, 2)) / n

    w_hat, seen = fft.rfft2(np.tensordot(z, _ns_modes(x, y), (1, 2))), []
    for step in range(1, n + 1):
        a = rate(w_hat)
        b = rate(half * (w_hat + a / 2))
        c = rate(half * w_hat + b / 2)
        d = rate(half**2 * w_hat + half * c)
        w_hat = half**2 * (w_hat + a / 6) + half * (b + c) / 3 + d / 6
        if step in (n // 2, n):
            seen.append(fft.irfft2(w_hat)[:, :: n // 4, :: n // 4].reshape(len(z), 16))
    return np.hstack(seen)


def navier_stokes(z: Array, level: int) -> Array:
    n = 8 * 2**level
    step = max(1, 2**15 // n**2)
    return np.concatenate([_ns_batch(z[k : k + step], n) for k in range(0, len(z), step)])


@cache
def _ns_quarter() -> Array:
    g = (np.arange(64) + 0.5) / 128
    return _ns_modes(*np.meshgrid(g, g)).mean((0, 1))


def navier_stokes_qoi(z: Array) -> Array:
    return z @ _ns_quarter()
