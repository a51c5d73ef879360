"""Whether a model is hierarchical, and so whether its posterior may have funnels."""

from typing import NamedTuple

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.likeness import Likeness
from tiltwise.numerics.bends import Bends
from tiltwise.numerics.gauss_newton import Residuals

_MOST_DATA = 0.8


class Structure(NamedTuple):
    given: np.ndarray  # a mask of the hyperparameters, if it is worth conditioning on them
    has_necks: bool  # whether there may be narrow regions that no cloud has entered
    is_far_flung: bool  # whether the model must be known far beyond the cloud, to find their ends


def structure(z: Array, residuals: Residuals, likeness: Likeness) -> Structure:
    """For a posterior sample z, and the `residuals` that the `likeness` gives the model.

    The funnel of one prior scale shows in the cloud, so it does not count as a neck.
    """
    noise = likeness.scales
    bends = Bends(z, residuals, noise)
    if not noise.any():
        given = bends.linearising()
        return Structure(given, given.sum() > 1, given.any())
    given = bends.rescaling()
    prior_scales = (given & ~noise).sum()
    # If the model can fit every datum, the noise can shrink to nothing.
    noiseless = bends.rank() >= _MOST_DATA * likeness.data
    necks = noiseless or prior_scales > 1 or likeness.members > 0
    given &= necks or bends.vanish(given)
    return Structure(given, necks, given.any() and (noiseless or prior_scales > 0))
