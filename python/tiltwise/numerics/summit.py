"""Climb to the thousandth of a posterior that has the highest likelihood.

Where noise can vanish, that lies down the neck of a funnel, which plain moves would never enter.
This is subset simulation (Au and Beck, 2001), and needs nothing but the likelihood's values.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.moves import Cloud, Model, StepSizes
from tiltwise.numerics.reference_fit import reach
from tiltwise.numerics.tempering import Tempering

_STAGES, _KEPT = 6, 1 / 3
_SIZE = 256
_CAPPED = -0.5  # a skewness: that of a Gaussian likelihood which informs 32 directions


def may_rise_far(posterior: Cloud) -> bool:
    """Whether the sample's log likelihoods show no ceiling close above them."""
    values = posterior.log_likelihood[np.isfinite(posterior.log_likelihood)]
    values = values - values.mean()
    return bool(values.std() > 0.1 and np.mean(values**3) > _CAPPED * values.std() ** 3)


def summit(posterior: Cloud, tempering: Tempering) -> Cloud:
    cloud, bounds = posterior, reach(posterior.z)
    for _ in range(_STAGES):
        floor = np.quantile(cloud.log_likelihood, 1 - _KEPT, method="lower")
        model = partial(_above, floor, bounds, tempering.model)
        mover = Tempering(model, tempering.sensitivity, StepSizes(), tempering.rng, cheap=True)
        cloud = mover.refresh(cloud[cloud.log_likelihood >= floor], 1.0, _SIZE)
    return cloud


def _above(floor: float, bounds: Array, model: Model, z: Array) -> Cloud:
    cloud = model(z)
    allowed = (cloud.log_likelihood >= floor) & (np.abs(z) <= bounds).all(axis=1)
    return replace(cloud, log_likelihood=np.where(allowed, cloud.log_likelihood, -np.inf))
