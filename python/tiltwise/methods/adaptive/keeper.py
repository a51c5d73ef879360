"""The few of a stage's weighted points that outlive their batch."""

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.weights import resample

_HEAVIEST = 32
_RESAMPLED = 4096


class Keeper:
    """Keeps the first `most` points, as posterior draws, and the heaviest ones, as clues."""

    def __init__(self, most: int) -> None:
        self._room = most
        self._first: list[tuple[Array, Array]] = []
        self._heavy: list[tuple[Array, Array]] = []

    def offer(self, z: Array, weights: Array) -> None:
        if self._room > 0 and len(z):
            self._first.append((z, weights))
            self._room -= len(z)
        z, weights = _joined([*self._heavy, (z, weights)])
        rows = np.argsort(-weights)[:_HEAVIEST]
        self._heavy = [(z[rows], weights[rows])]

    def first(self) -> tuple[Array, Array] | None:
        return _joined(self._first) if self._first else None

    def resampled(self, rng: np.random.Generator) -> Array:
        z, weights = _joined(self._first)
        return z[resample(np.log(weights), min(len(z), _RESAMPLED), rng)]

    def heaviest(self) -> list[Array]:
        return [point for z, _ in self._heavy for point in z]


def _joined(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    return np.concatenate([z for z, _ in parts]), np.concatenate([weights for _, weights in parts])
