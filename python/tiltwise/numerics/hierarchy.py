"""A frame for a model that is linear once a few of its parameters are given.

Those are mostly the unknown scales of a prior. They make funnels in many directions at once, but
given them, a Laplace approximation of all the others is exact.
"""

from dataclasses import replace

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.conditional import conditional_frame
from tiltwise.numerics.frame import Frame, Tails
from tiltwise.numerics.gauss_newton import Residuals, differences
from tiltwise.numerics.regression import left_singular

_PROBES = 16
_INFORMED = 0.01  # what the data add to the precision, at least
_MOST_INFORMED = 128


def hierarchical(informed: Array, z: Array, residuals: Residuals, given: np.ndarray) -> Frame:
    """A frame for the cloud z, whose model is linear once the masked parameters are `given`.

    The columns of `informed` span the directions where the cloud differs from the prior. There is
    no layer if the data inform too many.
    """
    slopes = differences(residuals, z[:_PROBES], len(given))[1]
    slopes[:, given] = 0
    axes, strengths = left_singular(np.hstack(list(slopes)) / np.sqrt(len(slopes)))
    thin = np.linalg.qr(axes[:, strengths > _INFORMED])[0]  # weak axes are only nearly orthogonal
    if not 0 < thin.shape[1] <= _MOST_INFORMED:
        return Frame(informed)
    basis = np.hstack([np.eye(len(given))[:, given], thin])
    wide = int(given.sum())
    frame = conditional_frame(basis, wide, np.ones(thin.shape[1]), z, residuals)
    return replace(frame, layers=(*frame.layers, Tails(wide)), mixed=wide)
