"""A Gaussian that stands in for any likelihood, where Gauss–Newton steps need one."""

import numpy as np

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.numerics.regression import left_singular, spread
from tiltwise.problem import Problem


def likeness(problem: Problem, outputs: Array) -> Gaussian:
    """The likelihood if it is Gaussian, or else one that would give the posterior's `outputs`."""
    if type(problem.likelihood) is Gaussian:
        return problem.likelihood
    centre, spreads = outputs.mean(axis=0), spread(outputs)
    # Outputs that move together share one direction's worth of information.
    variances = left_singular((outputs - centre) / spreads)[1] / len(outputs)
    shared = np.square(variances).sum() / variances.sum() if variances.size else 1.0
    return Gaussian(centre, spreads * np.sqrt(shared))
