"""Coordinates u in which a few of the parameters depend on as few coordinates."""

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.gauss_newton import Residuals


class Rotation:
    """The masked coordinates of u span the rows of `directions`. Those that no row has stay put."""

    def __init__(self, mask: np.ndarray, directions: Array) -> None:
        self._turned = np.append(np.flatnonzero(mask), np.flatnonzero(directions.any(0) & ~mask))
        self._axes = np.linalg.qr(directions[:, self._turned].T, mode="complete")[0]

    def to_u(self, z: Array) -> Array:
        return self._times(z, self._axes)

    def to_z(self, u: Array) -> Array:
        return self._times(u, self._axes.T)

    def in_u(self, residuals: Residuals) -> Residuals:
        return lambda u: residuals(self.to_z(u))

    def _times(self, rows: Array, axes: Array) -> Array:
        rows = rows.copy()
        rows[:, self._turned] = rows[:, self._turned] @ axes
        return rows
