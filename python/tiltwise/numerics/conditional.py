"""A layer that follows a ridge by Gauss–Newton steps on the model, wherever the ridge goes.

Given the wide coordinates, it finds the mode and curvature of the thin ones, and whitens them. It
takes dozens of calls of the model for each point, but unlike a fit to a cloud it is as good in the
tails as in the bulk. It is a triangular map whether or not the steps converge.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from tiltwise.checks import Array
from tiltwise.numerics.frame import Frame
from tiltwise.numerics.gauss_newton import Residuals, differences, laplace
from tiltwise.numerics.polynomial import Shape, fit_polynomial
from tiltwise.numerics.weights import distinct_rows

_USUAL_STEPS = 2
_THIN = 0.7  # what the data add to the precision, at least
_QUIETER = 10  # what an unknown noise may yet add to that
_MOST_THIN = 32
_PROBES = 8
_MOST_NUMBERS = 2**21


@dataclass(frozen=True)
class Conditional:
    """The wide coordinates come first, and the thin ones next."""

    residuals: Residuals  # of the thin ones, then the wide
    wide: int
    guess: Callable[[Array], Array]  # the thin ones, from the wide
    usual: Array  # the thin ones, for where that guess fails
    scales: Array  # of the thin ones, after whitening
    piece: int  # how many points to take at once

    def apply(self, t: Array, sign: int) -> Array:
        starts = range(0, t.shape[1], self.piece)
        return np.concatenate([self._apply(t[:, i : i + self.piece], sign) for i in starts])

    def _apply(self, t: Array, sign: int) -> Array:
        wide, thin = t[: self.wide].T, t[self.wide : self.wide + len(self.scales)].T
        starts = np.hstack([self.guess(wide), wide])
        modes, precisions = laplace(self.residuals, starts, self.usual)
        whiteners = self.scales[:, None] * np.linalg.cholesky(precisions).swapaxes(1, 2)
        if sign > 0:
            thin[:] = (whiteners @ (thin - modes)[..., None])[..., 0]
        else:
            thin[:] = modes + np.linalg.solve(whiteners, thin[..., None])[..., 0]
        return -np.log(np.einsum("nii->ni", whiteners)).sum(axis=1)


def conditioned(
    basis: Array, z: Array, rank: int, residuals: Residuals, noise: np.ndarray
) -> Frame:
    """A frame for the cloud z, whose layer acts on the first `rank` directions.

    It has no layer if there are no thin directions, or too many. The parameters of the `noise`
    count as wide, since the residuals tell only half of their effect.
    """
    basis, levels = _aligned(basis, np.flatnonzero(noise)), int(noise.sum())
    rank = max(rank, levels)
    informed = basis[:, :rank]
    slopes = differences(_along(informed, z, residuals), z[:_PROBES] @ informed, rank)[1]
    # The slopes are averaged before they are squared, or the ridge's own course would look thin.
    slopes = slopes.mean(axis=0)[levels:]
    strengths, axes = np.linalg.eigh(slopes @ slopes.T)
    strengths, axes = np.append(np.zeros(levels), strengths), block_diag(np.eye(levels), axes)
    wide = max(int((strengths <= _THIN / (_QUIETER if levels else 1)).sum()), 1)
    if not 0 < rank - wide <= _MOST_THIN:
        return Frame(basis)
    # The thinnest come first: whitening puts what a bend leaves there, and those have most room.
    order = np.r_[:wide, rank - 1 : wide - 1 : -1]
    turned = np.hstack([informed @ axes[:, order], basis[:, rank:]])
    scales = np.minimum((1 + strengths[order[wide:]]) ** -0.5, 0.5)
    return conditional_frame(turned, wide, scales, z, residuals)


def conditional_frame(
    basis: Array, wide: int, scales: Array, z: Array, residuals: Residuals
) -> Frame:
    """After the `wide` directions come thin ones, which the layer whitens to those `scales`."""
    thin = len(scales)
    read = np.roll(basis[:, : wide + thin], thin, axis=1)
    numbers = (thin + 1) * (z.shape[1] + residuals(z[:1]).shape[1])
    layer = Conditional(
        _along(read, z, residuals),
        wide,
        _guess(z[distinct_rows(z)] @ read, thin),
        z.mean(axis=0) @ read[:, :thin],
        scales,
        max(_MOST_NUMBERS // numbers, 1),
    )
    return Frame(basis, (layer,), calls=_USUAL_STEPS * (thin + 2))


def _aligned(basis: Array, coordinates: np.ndarray) -> Array:
    """Reflect orthonormal columns, as little as it takes to make those coordinates the first."""
    for done, coordinate in enumerate(coordinates):
        nearest = done + int(np.abs(basis[coordinate, done:]).argmax())
        mirror = basis[:, nearest].copy()
        mirror[coordinate] += np.copysign(1, mirror[coordinate])
        basis = basis - 2 * np.outer(mirror, mirror @ basis) / (mirror @ mirror)
        basis = np.insert(np.delete(basis, nearest, axis=1), done, basis[:, nearest], axis=1)
    return basis


def _along(directions: Array, z: Array, residuals: Residuals) -> Residuals:
    """As a function of coordinates along the directions, with all others at the cloud's mean."""
    centre = z.mean(axis=0) - z.mean(axis=0) @ directions @ directions.T
    return lambda t: residuals(centre + t @ directions.T)


def _guess(t: Array, thin: int) -> Callable[[Array], Array]:
    """From a poor start, the steps can follow another valley. Past the cloud, it stays put."""
    spreads, axes = np.linalg.eigh(np.atleast_2d(np.cov(t[:, thin:], rowvar=False)))
    shape = Shape(spreads[::-1] / (spreads[-1] + 1e-300), axes[:, ::-1])
    cubic = fit_polynomial(t[:, thin:], t[:, :thin], np.ones(len(t)), shape, degree=3)
    lows, highs = t[:, thin:].min(axis=0), t[:, thin:].max(axis=0)
    return lambda wide: cubic(np.clip(wide, lows, highs))
