"""Check that the corrected base level rules out no point that the finest level allows.

Reweighting can lower a weight to zero, but it can't raise one from zero. Held-out errors don't show
this fault, since the pilots all lie on one side of the edge.
"""

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.population import Population
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.numerics.moves import Cloud
from tiltwise.solving.solver import failed

_CHECKS = 64
_STRETCHED = 256
_STRETCH = 0.8
_NEGLIGIBLE = 10.0  # nats below a typical tempered log likelihood


def wrongly_excludes(model: BaseLevel, population: Population, rng: np.random.Generator) -> bool:
    """Try points of the prior that the model rules out, or later, points just beyond the cloud."""
    if model.exact or not model.scorer.has_excluded:
        return False
    beta = population.next_beta
    live, tried = population.sample(_STRETCHED, beta, rng), population.cloud
    if population.beta > 0:
        tried = model(stretched(live.z, rng))
    excluded = _excluded(tried)
    if len(excluded) == 0:
        return False
    found = model.scorer.log_likelihood(excluded, model.at_finest(excluded), exact=True)
    return bool(beta * found.max() > beta * np.median(live.log_likelihood) - _NEGLIGIBLE)


def stretched(z: Array, rng: np.random.Generator) -> Array:
    """A cloud about 1.7 times as wide."""
    return z + _STRETCH * (z - rng.permutation(z)) / np.sqrt(2)


def _excluded(cloud: Cloud) -> np.ndarray:
    return cloud.z[np.isneginf(cloud.log_likelihood) & ~failed(cloud.outputs)][:_CHECKS]
