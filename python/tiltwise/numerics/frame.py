"""Coordinates t in which a posterior looks more Gaussian than it does in z.

A projection lines the coordinates up with the directions that the data inform. Layers then turn
them, straighten bent ridges, and even out funnels. Each is invertible, with a known Jacobian.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tiltwise.checks import Array


class Layer(Protocol):
    def apply(self, t: Array, sign: int) -> Array | float:
        """Change t in place, away from z if `sign` is 1 and back if −1. Returns log |dz / dt|."""


@dataclass(frozen=True)
class Turn:
    """A rotation of the first coordinates."""

    axes: Array

    def apply(self, t: Array, sign: int) -> float:
        rank = len(self.axes)
        t[:rank] = (self.axes.T if sign > 0 else self.axes) @ t[:rank]
        return 0.0


@dataclass(frozen=True)
class Shear:
    """The `thin` coordinates bend as a function of the `guides`."""

    thin: slice
    guides: slice
    bend: Callable[[Array], Array]  # of rows

    def apply(self, t: Array, sign: int) -> float:
        t[self.thin] -= sign * self.bend(t[self.guides].T).T
        return 0.0


@dataclass(frozen=True)
class Flare:
    """The first coordinates' spread depends on the next one, along the columns of `axes`."""

    axes: Array
    duals: Array  # duals @ axes is the identity
    guide: tuple[float, float]  # its mean and standard deviation
    slopes: Array  # of each axis's log scale on `flare_features`

    def apply(self, t: Array, sign: int) -> Array:
        count, (mean, sd) = len(self.axes), self.guide
        log_scales = self.slopes @ flare_features((t[count] - mean) / sd)
        t[:count] += self.axes @ (np.expm1(-sign * log_scales) * (self.duals @ t[:count]))
        return log_scales.sum(axis=0)


def flare_features(guide: Array) -> Array:
    """They are bounded, so that no scale runs away beyond the points."""
    soft = np.tanh(guide / 4)
    return np.array([np.ones_like(soft), soft, soft**2])


@dataclass(frozen=True)
class Tails:
    """The coordinates from `first` on are N(0, I) in the bulk, but their radius has a long tail."""

    first: int

    def apply(self, t: Array, sign: int) -> Array:
        count, radii = len(t) - self.first, np.linalg.norm(t[self.first :], axis=0) + 1e-300
        beyond = np.maximum(radii - np.sqrt(count) - 0.3, 0)
        moved = np.log1p(beyond) if sign > 0 else np.expm1(beyond)
        factors = 1 + (moved - beyond) / radii
        t[self.first :] *= factors
        return (moved if sign > 0 else beyond) - sign * (count - 1) * np.log(factors)


@dataclass(frozen=True)
class Frame:
    """Rows of z correspond to *columns* of t, which NumPy reduces much faster.

    `basis` has orthonormal columns. If they are too few to span z, the rest is not in t. Both
    maps also return the prior's log density in t, up to a constant.
    """

    basis: Array
    layers: tuple[Layer, ...] = ()
    pivot: Array | None = None  # the direction of z along which a funnel runs
    calls: int = 0  # of the model, for each point
    mixed: int = 0  # if not 0, all but so many of the first coordinates are close to N(0, 1)

    @property
    def is_partial(self) -> bool:
        return self.basis.shape[1] < self.basis.shape[0]

    def to_t(self, z: Array) -> tuple[Array, Array]:
        t = self.basis.T @ z.T
        log_prior = -np.einsum("ij,ij->j", t, t) / 2
        for layer in self.layers:
            log_prior += layer.apply(t, 1)
        return t, log_prior

    def to_z(self, t: Array, others: Array | None = None) -> tuple[Array, Array]:
        """A partial frame takes from the rows of `others` what lies outside its span."""
        t, log_prior = t.copy() if self.layers else t, np.zeros(t.shape[1])
        for layer in reversed(self.layers):
            log_prior += layer.apply(t, -1)
        log_prior -= np.einsum("ij,ij->j", t, t) / 2
        if others is None:
            return t.T @ self.basis.T, log_prior
        return others + (t.T - others @ self.basis) @ self.basis.T, log_prior
