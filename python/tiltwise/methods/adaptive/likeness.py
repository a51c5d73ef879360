"""Gaussians that stand in for any likelihood, where Gauss–Newton steps need one."""

from collections.abc import Callable

import numpy as np

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.methods.adaptive.noise import unknown_noise
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.regression import left_singular, spread
from tiltwise.solving.scoring import Scorer

Likeness = Callable[[Array, Array], Array]  # from rows of z and of outputs, to whitened residuals


def likeness(scorer: Scorer, posterior: Cloud) -> Likeness:
    """The likelihood's own residuals if it is Gaussian, or of noise whose levels are unknown.

    Otherwise, those of a Gaussian that would give the `posterior` sample's outputs.
    """
    gaussian = scorer.problem.likelihood
    if type(gaussian) is not Gaussian:
        if noise := unknown_noise(scorer, posterior):
            return noise.residuals
        gaussian = _about(posterior.outputs)
    return lambda z, outputs: gaussian.residuals(outputs)


def _about(outputs: Array) -> Gaussian:
    centre, spreads = outputs.mean(axis=0), spread(outputs)
    # Outputs that move together share one direction's worth of information.
    variances = left_singular((outputs - centre) / spreads)[1] / len(outputs)
    shared = np.square(variances).sum() / variances.sum() if variances.size else 1.0
    return Gaussian(centre, spreads * np.sqrt(shared))
