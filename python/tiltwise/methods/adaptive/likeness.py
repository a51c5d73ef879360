"""Gaussians that stand in for any likelihood, where Gauss–Newton steps need one."""

from collections.abc import Callable

import numpy as np

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.regression import left_singular, spread
from tiltwise.solving.scoring import Scorer

_MOST_PROBED = 1024  # outputs: each takes two calls of the likelihood
_CHECKED = 32
_EXACT = 1e-3

Likeness = Callable[[Array, Array], Array]  # from rows of z and of outputs, to whitened residuals


def likeness(scorer: Scorer, posterior: Cloud) -> Likeness:
    """The likelihood's own residuals if it is Gaussian, whether or not its noise level is known.

    Otherwise, those of a Gaussian that would give the `posterior` sample's outputs.
    """
    gaussian = scorer.problem.likelihood
    if type(gaussian) is not Gaussian:
        if posterior.outputs.shape[1] <= _MOST_PROBED and (own := _scaled(scorer, posterior)):
            return own
        gaussian = _about(posterior.outputs)
    return lambda z, outputs: gaussian.residuals(outputs)


def _about(outputs: Array) -> Gaussian:
    centre, spreads = outputs.mean(axis=0), spread(outputs)
    # Outputs that move together share one direction's worth of information.
    variances = left_singular((outputs - centre) / spreads)[1] / len(outputs)
    shared = np.square(variances).sum() / variances.sum() if variances.size else 1.0
    return Gaussian(centre, spreads * np.sqrt(shared))


@np.errstate(all="ignore")
def _scaled(scorer: Scorer, posterior: Cloud) -> Likeness | None:
    """For independent Gaussian noise, whose one overall level may depend on the parameters."""
    steps, first = spread(posterior.outputs), posterior.outputs[0]
    z = np.repeat(posterior.z[:1], len(steps), axis=0)
    up, here, down = (
        scorer.log_likelihood(z, first + sign * np.diag(steps)) for sign in (1, 0, -1)
    )
    curvatures = 2 * here - up - down
    observed = curvatures > 1e-12 * (1 + np.abs(here))
    if not (np.isfinite(curvatures).all() and observed.any()):
        return None
    data = first + np.where(observed, steps * (up - down) / (2 * curvatures), 0)
    sds = np.where(observed, steps / np.sqrt(curvatures), 0)

    def at(z: Array, outputs: Array) -> Array:
        return scorer.log_likelihood(z, np.tile(outputs, (len(z), 1)))

    @np.errstate(all="ignore")
    def residuals(z: Array, outputs: Array) -> Array:
        precisions = 2 * (at(z, data) - at(z, data + sds)) / observed.sum()
        return np.sqrt(precisions)[:, None] * (outputs - data)[:, observed] / sds[observed]

    some = posterior[:: max(len(posterior) // _CHECKED, 1)]
    misfits = np.square(residuals(some.z, some.outputs)).sum(axis=1) / 2
    errors = at(some.z, data) - misfits - scorer.log_likelihood(some.z, some.outputs)
    return residuals if (np.abs(errors) < _EXACT * (1 + misfits)).all() else None
