"""Each parameter's prior as a table of quantiles, which a result can keep without the problem."""

import numpy as np
from scipy import special

from tiltwise.checks import Array
from tiltwise.problem import Problem

_SCORES = np.linspace(-4.5, 4.5, 91)


def prior_quantiles(problem: Problem) -> Array:
    """Shape (91, d): the quantiles at the standard normal scores −4.5, −4.4, ..., 4.5."""
    if hasattr(problem.prior, "cov"):
        return problem.prior.mean + np.outer(_SCORES, np.sqrt(np.diag(problem.prior.cov)))
    return problem.prior_map(np.outer(_SCORES, np.ones(problem.dimension)))


def prior_scores(quantiles: Array, values: Array) -> Array:
    """One parameter's values as scores, which are standard normal under the prior."""
    return np.interp(values, quantiles, _SCORES)


def prior_density(quantiles: Array) -> tuple[Array, Array]:
    """Points along one parameter, and its prior density there."""
    widths = np.diff(quantiles)
    distinct = widths > 1e-11 * np.abs(quantiles[1:])
    middles = quantiles[:-1] + widths / 2
    return middles[distinct], np.diff(special.ndtr(_SCORES))[distinct] / widths[distinct]
