"""How much an error in the outputs matters to the posterior.

A few solves give a few residual vectors, and each alone may happen to leave its own point's
likelihood unchanged. Adding them to the outputs of many other points takes no solves, and shows
what errors of that size do in general.
"""

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.domain import Domain
from tiltwise.numerics.moves import Cloud
from tiltwise.solving.scoring import Scorer

_PAIRS = 256
_WORST = 0.985
_WARY_DIMENSIONS = 5
_LOST_POINT = 2.0  # the misfit of an error that takes a point out of the likelihood's support


def spread_over(residuals: Array, weights: Array, count: int) -> Array:
    """`count` rows of residuals, each repeated in proportion to its weight."""
    cumulative = weights.cumsum()
    positions = (np.arange(count) + 0.5) / count * cumulative[-1]
    return residuals[np.searchsorted(cumulative[:-1], positions)]


def misfit(
    scorer: Scorer,
    cloud: Cloud,
    residuals: Array,
    weights: Array,
    beta: float,
    wary: bool = False,
    domain: Domain | None = None,
) -> float:
    """The variance that such errors add to beta · log likelihood, over a cloud at `beta`.

    For Gaussian noise that fits the data it is beta · |residual / sd|², and reweighting to remove
    the errors keeps an ESS of about exp(−misfit). The cloud holds predicted outputs.
    If `wary`, the worst few errors count for more: they may be all that there is of a small mode.
    A `domain` is one that the predictions are kept in, whatever their errors.
    """
    count = max(_PAIRS, min(len(residuals), 4 * _PAIRS))
    cloud = cloud[np.arange(count) % len(cloud)]
    errors = spread_over(residuals, weights, count)
    erring = [cloud.outputs + sign * errors for sign in (1, -1)]
    erring = [domain.kept(outputs, cloud.outputs) for outputs in erring] if domain else erring
    up, down = (scorer.log_likelihood(cloud.z, outputs) for outputs in erring)
    kept = np.isfinite(up) & np.isfinite(down) & np.isfinite(cloud.log_likelihood)
    up, down = (beta * (moved[kept] - cloud.log_likelihood[kept]) for moved in (up, down))
    with np.errstate(over="ignore"):
        sizes = max(np.abs(up + down), np.square((up - down) / 2), key=np.sum)
        size = sizes.sum() / count + _LOST_POINT * (1 - kept.mean())
    if wary and sizes.size:
        # In many dimensions the worst errors are scattered tails, and too common to heed in full.
        worst = np.quantile(np.abs(up + down), _WORST, method="higher")
        size = max(size, worst * min(1, _WARY_DIMENSIONS / cloud.z.shape[1]))
    return float(size + (_quantity_misfit(scorer, cloud, errors) if beta == 1 else 0))


def _quantity_misfit(scorer: Scorer, cloud: Cloud, errors: Array) -> float:
    """The variance that the errors add to the quantity itself, relative to its own."""
    # Most quantities ignore the outputs, which a few points are enough to show.
    for rows in (slice(None, None, len(cloud) // 8), slice(None)):
        values = scorer.quantity(cloud.z[rows], cloud.outputs[rows])
        moved = scorer.quantity(cloud.z[rows], cloud.outputs[rows] + errors[rows])
        values, changes = np.nan_to_num(values), np.nan_to_num(moved - values)
        if not changes.any():
            return 0.0
    sizes = np.maximum(np.abs(values), np.abs(changes)).max(axis=0) + 1e-300
    values, changes = values / sizes, changes / sizes
    variances = values.var(axis=0) + np.square(1e-9 * values).mean(axis=0)
    varies = variances > 0
    return float((np.square(changes).mean(axis=0)[varies] / variances[varies]).max(initial=0))


def influence(scorer: Scorer, cloud: Cloud, values: Array, errors: Array) -> Array:
    """What adding `errors` to the outputs adds to each point's share of the answer.

    Column 0 is for the log evidence, and the rest for the mean of the quantity, whose `values` at
    the cloud's points are given. The mean over points is the shift; their spread is what a level
    with such errors adds to the variance.
    """
    outputs = cloud.outputs + errors
    change = scorer.log_likelihood(cloud.z, outputs) - cloud.log_likelihood
    ratios = np.exp(np.minimum(change, 5.0))[:, None]
    mean = values.mean(axis=0)
    moved = scorer.quantity(cloud.z, outputs)
    return np.nan_to_num(np.hstack([ratios - 1, ratios * (moved - mean) - (values - mean)]))
