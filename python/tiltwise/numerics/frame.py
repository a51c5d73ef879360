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
# Whether squashed, and the degree. The safest to extrapolate come first, and win close calls.
_FORMS = [(True, 3), (False, 2), (True, 6), (False, 6)]
_WORTHWHILE, _CLOSE_CALL = 0.03, 0.02  # nats


@dataclass(frozen=True)
class Shear:
    """The `thin` coordinates bend as a function of the `guides`."""

    thin: slice
    guides: slice
    bend: Polynomial
    squash: Array | None
    gain: float  # in nats, over a straight line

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
    informed, candidates = basis[:, :rank], [_along_principal_axes(basis[:, :rank], z)]
    if 1 < rank <= _FEW_GUIDES + 1:
        # A sharp bend makes a thin direction look wide, so each is tried against the rest.
        for first in range(rank):
            axes = np.roll(informed, -first, axis=1)
            t = z @ axes
            if _bends(t):
                candidates.append((axes, _fit_shear(t, slice(0, 1), slice(1, rank))))
    axes, shears = max(candidates, key=lambda found: sum(shear.gain for shear in found[1]))
    return Frame(np.hstack([axes, basis[:, rank:]]), tuple(shears)) if shears else Frame(basis)


def _bends(t: Array) -> bool:
    """A quick look: whether squares and cubes of the other columns explain much of the first."""
    others = (t[:, 1:] - t[:, 1:].mean(axis=0)) / t[:, 1:].std(axis=0)
    weights, powers = np.ones(len(t)), np.hstack([others, others**2, others**3])
    straight, bent = (fit_linear(features, t[:, :1], weights) for features in (others, powers))
    return _log_volume(straight) - _log_volume(bent) > 5 * _WORTHWHILE


def _along_principal_axes(informed: Array, z: Array) -> tuple[Array, list[Shear]]:
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(z @ informed, rowvar=False)))
    t, rank, shears, start = z @ informed @ axes, len(variances), [], 0
    while start < rank - 1 and _ALIKE * variances[start] < variances[-1]:
        alike = min(_ALIKE**2 * variances[start], variances[-1] / _ALIKE)
        split = max(int(np.searchsorted(variances, alike)), start + 1)
        shears += _fit_shear(t, slice(start, split), slice(split, min(rank, split + _MOST_GUIDES)))
        start = split
    return informed @ axes, shears


def _fit_shear(t: Array, thin: slice, guides: slice) -> list[Shear]:
    """The best of no shear, a polynomial one, and one that straightens out far from the points.

    The last suits a bounded parameter, whose ends are infinitely long straight ridges in z.
    """
    weights, sd = np.ones(len(t)), t[:, guides].std(axis=0)
    relevance = np.square(sd / sd.max())
    straight = _log_volume(fit_linear(t[:, guides], t[:, thin], weights))
    needed, best, squash = _WORTHWHILE, [], np.array([t[:, guides].mean(axis=0), sd])
    for squashed, degree in _FORMS if len(sd) <= _FEW_GUIDES else [(False, 2)]:
        inputs = _inputs(t[:, guides], squash if squashed else None)
        nonlinear = np.diag(np.append(0 * sd, relevance) if squashed else relevance)
        bend = fit_polynomial(inputs, t[:, thin], weights, nonlinear, degree)
        if (gain := straight - _log_volume(bend)) > needed:
            best = [Shear(thin, guides, bend, squash if squashed else None, gain)]
            needed = gain + _CLOSE_CALL
    return best


def _log_volume(fit: Polynomial) -> float:
    residuals = fit.ridge.held_out
    return float(np.linalg.slogdet(residuals.T @ residuals)[1] / 2)
