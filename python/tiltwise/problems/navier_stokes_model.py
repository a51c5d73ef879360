"""Navier–Stokes flow."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from tiltwise.checks import Array
from tiltwise.problems.batches import checked_level, checked_rows

DIMENSION = 36
LEVELS = 5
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


def forward(x: ArrayLike, level: int) -> Array:
    rows, level = checked_rows(x, DIMENSION), checked_level(level, LEVELS - 1)
    return navier_stokes(rows, level) if len(rows) else np.empty((0, 32))


def quantity(x: ArrayLike, outputs: object = None) -> Array:
    rows = checked_rows(x, DIMENSION)
    return navier_stokes_qoi(rows) if len(rows) else np.empty(0)
