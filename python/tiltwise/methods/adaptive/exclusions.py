"""Check that the finest level also rules out what a coarse level gives zero likelihood.

Reweighting can lower a weight to zero, but it can't raise one from zero. Held-out errors don't show
this fault, since an error of any size can cross the edge of a likelihood's support.
"""

import numpy as np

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
        tried = model(live.z + _STRETCH * (live.z - rng.permutation(live.z)) / np.sqrt(2))
    excluded = _excluded(tried)
    if len(excluded) == 0:
        return False
    with model.solver.phase("pilots"):
        outputs = model.solver.solve(
            model.solver.problem.prior_map(excluded), model.ladder.problem.finest
        )
    found = model.scorer.log_likelihood(excluded, outputs, exact=True)
    return bool(beta * found.max() > beta * np.median(live.log_likelihood) - _NEGLIGIBLE)


def _excluded(cloud: Cloud) -> np.ndarray:
    return cloud.z[np.isneginf(cloud.log_likelihood) & ~failed(cloud.outputs)][:_CHECKS]
