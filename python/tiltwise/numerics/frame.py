"""Coordinates t in which a posterior looks more Gaussian than it does in z.

First a rotation lines the coordinates up with the posterior's thin and wide directions. Then shears
subtract from thin coordinates their polynomial regression on wider ones: that straightens a bent
ridge. Neither changes volumes, so densities carry over with no Jacobian.
"""

from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.polynomial import Polynomial, fit_linear, fit_polynomial

_ALIKE = 2.5  # coordinates whose standard deviations are within this factor are sheared together
_MOST_GUIDES = 20
_FEW_GUIDES = 6
_WORTHWHILE, _CLOSE_CALL = 0.03, 0.02  # nats


@dataclass(frozen=True)
class Shear:
    """The `thin` coordinates bend as a function of the `guides`."""

    thin: slice
    guides: slice
    bend: Polynomial
    squash: Array | None

    def __call__(self, t: Array) -> Array:
        return self.bend(_inputs(t[self.guides].T, self.squash)).T


def _inputs(guides: Array, squash: Array | None) -> Array:
    """`squash` holds the guides' means and standard deviations, if they are to be squashed."""
    if squash is None:
        return guides
    return np.hstack([guides, np.tanh(0.6 * (guides - squash[0]) / squash[1]) * squash[1]])


@dataclass(frozen=True)
class Frame:
    """Rows of z correspond to *columns* of t, which NumPy reduces much faster."""

    basis: Array
    shears: tuple[Shear, ...] = ()

    def to_t(self, z: Array) -> Array:
        t = self.basis.T @ z.T
        for shear in self.shears:
            t[shear.thin] -= shear(t)
        return t

    def to_z(self, t: Array) -> Array:
        t = t.copy() if self.shears else t
        for shear in reversed(self.shears):
            t[shear.thin] += shear(t)
        return t.T @ self.basis.T


def straightened(basis: Array, z: Array, rank: int) -> Frame:
    """A frame that shears the first `rank` directions, if that explains more than chance would."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(z @ basis[:, :rank], rowvar=False)))
    principal = basis[:, :rank] @ axes
    t, shears, start = z @ principal, [], 0
    while start < rank - 1 and _ALIKE * variances[start] < variances[-1]:
        alike = min(_ALIKE**2 * variances[start], variances[-1] / _ALIKE)
        split = max(int(np.searchsorted(variances, alike)), start + 1)
        thin, guides = slice(start, split), slice(split, min(rank, split + _MOST_GUIDES))
        shears += _fit_shear(t, thin, guides)
        start = split
    return Frame(np.hstack([principal, basis[:, rank:]]), tuple(shears)) if shears else Frame(basis)


def _fit_shear(t: Array, thin: slice, guides: slice) -> list[Shear]:
    """The best of no shear, a polynomial one, and one that straightens out far from the points.

    The last suits a bounded parameter, whose ends are infinitely long straight ridges in z.
    """
    weights, sd = np.ones(len(t)), t[:, guides].std(axis=0)
    relevance = np.square(sd / sd.max())
    least = _log_volume(fit_linear(t[:, guides], t[:, thin], weights)) - _WORTHWHILE
    best, squash = [], np.array([t[:, guides].mean(axis=0), sd])
    # The safest to extrapolate come first, and win close calls.
    for squashed, degree in ((True, 3), (False, 2), (True, 6), (False, 6))[len(sd) > _FEW_GUIDES :]:
        inputs = _inputs(t[:, guides], squash if squashed else None)
        nonlinear = np.diag(np.append(0 * sd, relevance) if squashed else relevance)
        bend = fit_polynomial(inputs, t[:, thin], weights, nonlinear, degree)
        if _log_volume(bend) < least:
            best = [Shear(thin, guides, bend, squash if squashed else None)]
            least = _log_volume(bend) - _CLOSE_CALL
        if len(sd) > _FEW_GUIDES:
            break
    return best


def _log_volume(fit: Polynomial) -> float:
    residuals = fit.ridge.held_out
    return float(np.linalg.slogdet(residuals.T @ residuals)[1] / 2)
