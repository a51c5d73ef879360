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
    noise_can_vanish: bool  # as it can if the model fits every datum


def structure(z: Array, residuals: Residuals, likeness: Likeness) -> Structure:
    """For a posterior sample z, and the `residuals` that the `likeness` gives the model.

    The funnel of one prior scale shows in the cloud, so it does not count as a neck.
    """
    noise = likeness.scales
    bends = Bends(z, residuals, noise)
    if not noise.any():
        given = bends.linearising()
        return Structure(given, given.sum() > 1, False)
    given = bends.rescaling()
    can_vanish = bends.rank() >= _MOST_DATA * likeness.data
    necks = can_vanish or (given & ~noise).sum() > 1 or likeness.members > 0
    return Structure(given & (necks or bends.vanish(given)), necks, can_vanish)
