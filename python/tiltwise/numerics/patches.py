"""Give a reference a component at each place that it neglects.

A small mode holds too few of a cloud's points for a mixture to be fitted to them, but one point and
the model's slopes there give its shape.
"""

from dataclasses import replace

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.gauss_newton import Residuals, differences
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.reference import Reference
from tiltwise.numerics.reference_fit import inflated

_MOST_PATCHES = 12
_WEIGHT = 0.015
_WIDER = 1.5  # in variance, since a point is not at the centre of its mode
_COVERED = 4.0  # a weight, relative to the usual one
_TYPICAL = 64


def patched(
    reference: Reference, points: Cloud, typical: Cloud, beta: float, residuals: Residuals
) -> Reference:
    """Cover those of the `points` that weigh most, as against `typical` ones of the posterior."""
    if len(points) == 0:
        return reference
    typical = typical[:_TYPICAL]
    usual = np.median(beta * typical.log_likelihood - reference.place(typical.z).log_ratio)
    z, log_targets = points.z, beta * points.log_likelihood - usual
    for _ in range(_MOST_PATCHES):
        log_weights = log_targets - reference.place(z).log_ratio
        heaviest = int(log_weights.argmax())
        if log_weights[heaviest] < np.log(_COVERED):
            break
        log_targets[heaviest] = -np.inf
        reference = _with_a_patch(reference, z[heaviest], residuals)
    return reference


def _with_a_patch(reference: Reference, z: Array, residuals: Residuals) -> Reference:
    frame, rank = reference.frame, reference.rank
    t = frame.to_t(z[None])[0].T

    def with_the_prior(rows: Array) -> Array:
        moved = frame.to_z(rows.T, np.tile(z, (len(rows), 1)) if frame.is_partial else None)[0]
        return np.hstack([residuals(moved), moved])

    slopes = differences(with_the_prior, t, rank)[1][0]
    precisions, axes = np.linalg.eigh(slopes @ slopes.T)
    if not precisions[0] > 0:  # a solve failed
        return reference
    widths = np.exp(reference.log_weights).sum(axis=0)
    return replace(
        reference,
        log_weights=np.vstack(
            [reference.log_weights + np.log1p(-_WEIGHT), np.log(_WEIGHT * widths)]
        ),
        means=np.vstack([reference.means, t[:, :rank]]),
        axes=np.concatenate([reference.axes, axes[None]]),
        sds=np.concatenate([reference.sds, inflated(_WIDER / precisions[None])]),
    )
