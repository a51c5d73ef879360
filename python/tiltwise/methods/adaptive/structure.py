"""Whether a model is hierarchical, and so whether its posterior may have funnels."""

from typing import NamedTuple

import numpy as np
from scipy import special

from tiltwise.checks import Array
from tiltwise.methods.adaptive.likeness import Likeness
from tiltwise.numerics.bends import Bends
from tiltwise.numerics.gauss_newton import Residuals

_SLIGHT, _STRONG, _LOOSE = 0.05, 0.2, 0.4  # rescalings of other effects
_STRETCH = 10  # how far an unknown scale may widen the prior
_LEVELS = np.linspace(-5, 5, 41)  # of a scale, in prior deviations
QUIET = 0.25  # of the noise in the cloud
_RAREST = 0.02  # a share of the mass


class Structure(NamedTuple):
    given: np.ndarray  # a mask of the hyperparameters in u, if it is worth conditioning on them
    has_necks: bool  # whether there may be narrow regions that no cloud has entered
    quietest: float  # how low the noise may go, relative to that in the cloud


def structure(z: Array, residuals: Residuals, likeness: Likeness) -> Structure:
    """For a posterior sample z, and the `residuals` that the `likeness` gives the model.

    With known noise, the funnel of one prior scale shows in the cloud, so it is no such neck.
    """
    noise = likeness.scales
    bends = bends_of(z, residuals, likeness)
    if not noise.any():
        given = bends.linearising()
        return Structure(given, given.sum() > 1, 1.0)
    rescalings = bends.rescalings()
    linear = bends.vanish(noise | (rescalings > _SLIGHT))
    scales = rescalings > (_SLIGHT if linear else _STRONG)
    quietest = _quietest(bends, likeness, _STRETCH if scales.any() else 1)
    funnels = scales.sum() > 1 or rescalings.max() > _LOOSE or likeness.members > 0
    necks = bool(funnels or quietest < QUIET)
    return Structure((noise | scales) & (necks or linear), necks, quietest)


def bends_of(z: Array, residuals: Residuals, likeness: Likeness) -> Bends:
    rotation = likeness.rotation
    return Bends(rotation.to_u(z), rotation.in_u(residuals), likeness.scales)


def _quietest(bends: Bends, likeness: Likeness, stretch: float) -> float:
    """By the model as linearised at a few points. If it can fit every datum, noise can vanish."""
    noise, count = likeness.scales, bends.slopes.shape[2]
    if not 0 < likeness.data <= count:  # the likeness has dropped data, as only spare ones can be
        return 1.0
    levels, shares = np.zeros((2, noise.sum(), len(bends.points), len(_LEVELS)))
    for row, (point, here) in enumerate(zip(bends.points, bends.here, strict=True)):
        slopes = bends.slopes[row, ~noise]
        aim, signal = here - point[~noise] @ slopes, stretch**2 * slopes.T @ slopes
        for scale, moved in enumerate(np.eye(noise.sum(), dtype=bool)):
            h = np.vstack([point[noise], np.where(moved, _LEVELS[:, None], point[noise])])
            sharpness = likeness.sharpness(h)
            sds = np.clip(sharpness[0] / sharpness[1:], 1e-3, 1e3)
            variances, axes = np.linalg.eigh(signal + np.square(sds)[..., None] * np.eye(count))
            variances = np.maximum(variances, 1e-6)
            misfits = (np.square(aim @ axes) / variances + np.log(variances)).sum(axis=1)
            shares[scale, row] = special.softmax(-(misfits + _LEVELS**2) / 2)
            levels[scale, row] = np.sort(sds)[:, count - likeness.data]  # past a population's own
    return np.quantile(levels, _RAREST, (1, 2), weights=shares, method="inverted_cdf").min()
