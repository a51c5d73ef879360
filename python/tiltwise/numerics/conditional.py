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

_STEPS = 3
_LONGEST_STEP = 1.5
_DIFFERENCE = 1e-3
_THIN = 0.7  # what the data add to the precision, at least
_MOST_THIN = 32
_PROBES = 8
_MOST_NUMBERS = 2**21

Residuals = Callable[[Array], Array]  # at rows: half their sum of squares is the misfit


@dataclass(frozen=True)
class Conditional:
    residuals: Residuals  # of the coordinates that the layer reads: the thin ones, then the wide
    guess: Array  # (1 + wide, thin): the thin ones, as a linear function of the wide
    scales: Array  # of the thin ones, after whitening
    piece: int  # how many points to take at once

    @property
    def calls(self) -> int:
        """Of the model, for each point."""
        return _STEPS * (len(self.scales) + 1)

    def apply(self, t: Array, sign: int) -> Array:
        thin, count = len(self.scales), t.shape[1]
        wide = t[thin : thin + len(self.guess) - 1].T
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
        modes, thin = self.guess[0] + wide @ self.guess[1:], len(self.scales)
        for _ in range(_STEPS):
            here, slopes = _differences(self.residuals, np.hstack([modes, wide]), thin)
            precisions = slopes @ slopes.swapaxes(1, 2)
            precisions += np.eye(thin) * (1 + 1e-12 * precisions)
            gradients = modes[..., None] + slopes @ here[..., None]
            steps = np.linalg.solve(precisions, gradients)[..., 0]
            lengths = np.linalg.norm(steps, axis=1, keepdims=True)
            modes = modes - steps * _LONGEST_STEP / np.maximum(lengths, _LONGEST_STEP)
        return modes, np.linalg.cholesky(precisions)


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
        np.linalg.lstsq(np.column_stack([np.ones(len(t)), t[:, thin:]]), t[:, :thin], None)[0],
        np.minimum((1 + strengths[:thin]) ** -0.5, 0.5),
        max(_MOST_NUMBERS // ((thin + 1) * (z.shape[1] + slopes.shape[1])), 1),
    )
    return Frame(basis, (Turn(axes), layer), calls=layer.calls)


def _differences(residuals: Residuals, t: Array, count: int) -> tuple[Array, Array]:
    """Residuals (n, m), and their slopes (n, count, m). Both are zero where a solve fails."""
    offsets = _DIFFERENCE * np.eye(count + 1, t.shape[1], -1)
    found = residuals((t[:, None] + offsets).reshape(-1, t.shape[1])).reshape(len(t), count + 1, -1)
    found[~(np.abs(found) < 1e50).all(axis=(1, 2))] = 0
    return found[:, 0], (found[:, 1:] - found[:, :1]) / _DIFFERENCE
