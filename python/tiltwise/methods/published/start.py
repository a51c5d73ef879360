"""The level-0 sample, by tempering from the prior."""

from functools import partial

import numpy as np

from tiltwise.errors import RunError
from tiltwise.methods.published.levels import Levels
from tiltwise.methods.published.stage import Average, Population, Stage, log_factor
from tiltwise.numerics.pcn import Chains, Whitening
from tiltwise.numerics.weights import ess, next_beta, resample

SWEEPS = 5

_MOST_STEPS = 1000
_ACCEPTANCE = 0.3


def first_stage(levels: Levels, size: int, rng: np.random.Generator) -> Stage:
    """Each step raises the likelihood's power until the ESS is 0.5, resamples, and sweeps."""
    model = partial(levels.cloud, level=0)
    cloud = model(rng.standard_normal((size, levels.solver.problem.dimension)))
    if cloud.log_likelihood.max() == -np.inf:
        raise RunError(
            f"all {size} draws from the prior have zero likelihood at level 0: raise sizes[0], or "
            f"check the prior and the likelihood. {levels.solver.last_failure}".strip()
        )
    families, beta, step = np.arange(size), 0.0, 0.6
    log_factors, rates = [], []
    for _ in range(_MOST_STEPS):
        before, beta = beta, next_beta(cloud.log_likelihood, beta, 1.0)
        if beta == before:
            break
        log_weights = (beta - before) * cloud.log_likelihood
        log_factors.append(log_factor(log_weights, families))
        rows = resample(log_weights, size, rng)
        cloud, families = cloud[rows], families[rows]
        chains = Chains(cloud, model, Whitening.of(cloud.z), beta)
        for _ in range(SWEEPS):
            rates.append(chains.sweep(step, rng))
            step = min(1.0, step * np.exp(2 * (rates[-1] - _ACCEPTANCE)))
        if beta == 1:
            population = Population(cloud, levels.quantity(cloud), families)
            term = Average(population.values, families)
            return Stage(population, term, log_factors, ess(log_weights), float(np.mean(rates)))
    raise RunError(
        f"tempering stalled at the power {beta:.2g} of the level-0 likelihood: "
        "check the noise level, or raise sizes[0]"
    )
