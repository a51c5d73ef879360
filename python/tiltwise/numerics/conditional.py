"""A layer that follows a ridge by Gauss–Newton steps on the model, wherever the ridge goes.

Given the wide coordinates, it finds the mode and curvature of the thin ones, and whitens them. It
takes dozens of calls of the model for each point, but unlike a fit to a cloud it is as good in the
tails as in the bulk. It is a triangular map whether or not the steps converge.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.frame import Frame, Turn
from tiltwise.numerics.polynomial import Polynomial, Shape, fit_polynomial
from tiltwise.numerics.weights import distinct_rows

_USUAL_STEPS, _MOST_STEPS = 3, 12
_ARRIVED = 4.0  # the length of a last step, in standard deviations
_SHORT_STEP, _LONGEST_STEP = 0.3, 1.5
_DIFFERENCE = 1e-3
_THIN = 0.7  # what the data add to the precision, at least
_MOST_THIN = 32
_PROBES = 8
_MOST_NUMBERS = 2**21

Residuals = Callable[[Array], Array]  # at rows: half their sum of squares is the misfit


@dataclass(frozen=True)
class Conditional:
    residuals: Residuals  # of the coordinates that the layer reads: the thin ones, then the wide
    guess: Polynomial  # the thin ones, from the wide
    rank: int  # how many coordinates it reads
    scales: Array  # of the thin ones, after whitening
    piece: int  # how many points to take at once

    @property
    def calls(self) -> int:
        """Of the model, for a typical point."""
        return _USUAL_STEPS * (len(self.scales) + 1)

    def apply(self, t: Array, sign: int) -> Array:
        thin, count = len(self.scales), t.shape[1]
        wide = t[thin : self.rank].T
        pieces = [self._laplace(wide[i : i + self.piece]) for i in range(0, count, self.piece)]
        modes, roots = map(np.concatenate, zip(*pieces, strict=True))
        whiteners = self.scales[:, None] * roots.swapaxes(1, 2)
        if sign > 0:
            t[:thin] = np.einsum("nij,nj->in", whiteners, t[:thin].T - modes)
        else:
            t[:thin] = (modes + np.linalg.solve(whiteners, t[:thin].T[..., None])[..., 0]).T
        return -np.log(np.einsum("nii->ni", whiteners)).sum(axis=1)

    def _laplace(self, wide: Array) -> tuple[Array, np.ndarray]:
        """The thin coordinates' modes, and Cholesky factors of their precisions."""
        modes = self.guess(wide)
        misfits, gradients, precisions = self._expansion(modes, wide)
        radii, rows = np.full(len(wide), _LONGEST_STEP), np.arange(len(wide))
        for _ in range(_MOST_STEPS):
            steps, last = _steps(gradients[rows], precisions[rows], radii[rows])
            modes[rows[last]] += steps[last]
            rows, steps = rows[~last], steps[~last]
            if rows.size == 0:
                break
            there = self._expansion(modes[rows] + steps, wide[rows])
            better = there[0] < misfits[rows]
            moved = rows[better]
            modes[moved] += steps[better]
            misfits[moved], gradients[moved], precisions[moved] = (part[better] for part in there)
            radii[rows[~better]] = np.linalg.norm(steps[~better], axis=1) / 3
        return modes, np.linalg.cholesky(precisions)

    def _expansion(self, points: Array, wide: Array) -> tuple[Array, Array, Array]:
        """Minus the log posterior in the thin coordinates: its value, gradient and curvature."""
        thin = len(self.scales)
        here, slopes, solved = _differences(self.residuals, np.hstack([points, wide]), thin)
        precisions = slopes @ slopes.swapaxes(1, 2)
        precisions += np.eye(thin) * (1 + 1e-12 * precisions)
        misfits = (np.square(here).sum(axis=1) + np.square(points).sum(axis=1)) / 2
        gradients = points + (slopes @ here[..., None])[..., 0]
        return np.where(solved, misfits, np.inf), gradients, precisions


def _steps(gradients: Array, precisions: Array, radii: Array) -> tuple[Array, np.ndarray]:
    """Levenberg–Marquardt steps within the `radii`, and which are too small to need a check."""
    steps = -np.linalg.solve(precisions, gradients[..., None])[..., 0]
    lengths, squares = np.linalg.norm(steps, axis=1), -np.einsum("ni,ni->n", steps, gradients)
    last = (squares < 1) | ((squares < _ARRIVED**2) & (lengths < _SHORT_STEP))
    far = (lengths > radii) & ~last
    dampings = np.linalg.norm(gradients[far], axis=1) / radii[far]
    damped = precisions[far] + dampings[:, None, None] * np.eye(steps.shape[1])
    steps[far] = -np.linalg.solve(damped, gradients[far, :, None])[..., 0]
    return steps, last


def conditioned(basis: Array, z: Array, rank: int, residuals: Residuals) -> Frame:
    """A frame for the cloud z, whose layer acts on the first `rank` directions.

    It has no layer if there are no thin directions, or too many.
    """
    informed = basis[:, :rank]
    t = z @ informed
    centre = z.mean(axis=0) - t.mean(axis=0) @ informed.T
    # The slopes are averaged before they are squared, or the ridge's own course would look thin.
    slopes = _differences(lambda t: residuals(centre + t @ informed.T), t[:_PROBES], rank)[1]
    slopes = slopes.mean(axis=0)
    strengths, axes = np.linalg.eigh(slopes @ slopes.T)
    strengths, axes = strengths[::-1], axes[:, ::-1]
    thin = min(int((strengths > _THIN).sum()), rank - 1)
    if not 0 < thin <= _MOST_THIN:
        return Frame(basis)
    t, turned = t @ axes, informed @ axes
    layer = Conditional(
        lambda t: residuals(centre + t @ turned.T),
        _guess(t[distinct_rows(t)], thin),
        rank,
        np.minimum((1 + strengths[:thin]) ** -0.5, 0.5),
        max(_MOST_NUMBERS // ((thin + 1) * (z.shape[1] + slopes.shape[1])), 1),
    )
    return Frame(basis, (Turn(axes), layer), calls=layer.calls)


def _guess(t: Array, thin: int) -> Polynomial:
    """From a poor start, the steps can follow another valley."""
    spreads, axes = np.linalg.eigh(np.atleast_2d(np.cov(t[:, thin:], rowvar=False)))
    shape = Shape(spreads[::-1] / spreads[-1], axes[:, ::-1])
    return fit_polynomial(t[:, thin:], t[:, :thin], np.ones(len(t)), shape, degree=3)


def _differences(residuals: Residuals, t: Array, count: int) -> tuple[Array, Array, np.ndarray]:
    """Residuals (n, m), their slopes (n, count, m), and which rows solved. The others are zero."""
    offsets = _DIFFERENCE * np.eye(count + 1, t.shape[1], -1)
    found = residuals((t[:, None] + offsets).reshape(-1, t.shape[1])).reshape(len(t), count + 1, -1)
    solved = (np.abs(found) < 1e50).all(axis=(1, 2))
    found[~solved] = 0
    return found[:, 0], (found[:, 1:] - found[:, :1]) / _DIFFERENCE, solved
