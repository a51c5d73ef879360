"""Check that the finest level's posterior ends where the corrected base level's does.

Reweighting can lower a weight to zero, but it can't raise one from zero. Held-out errors don't show
this fault, since the pilots all lie on one side of the edge.
"""

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.population import Population
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.numerics.moves import Cloud
from tiltwise.problem import MAX_LEVELS
from tiltwise.solving.solver import failed

_CHECKS = 64
_STRETCHED = 256
_STRETCH = 0.8
_NEGLIGIBLE = 10.0  # nats below a typical tempered log likelihood
_AT_CLIFFS, _PAIRS, _HALVINGS = 128, 16, 4
_FEWEST, _CONFIRMED = 2, 4  # points that show a cliff, and that check it at the finest level
_SUSPECT = 0.25  # a change in the logarithm of a drop
_USUAL, _DROP, _SHEER = 2.0, 6.0, 30.0  # nats


def wrongly_excludes(model: BaseLevel, population: Population, rng: np.random.Generator) -> bool:
    """Try points of the prior that the model rules out, or later, points just beyond the cloud."""
    if model.exact or not model.scorer.has_excluded:
        return False
    beta = population.next_beta
    live, tried = population.sample(_STRETCHED, beta, rng), population.cloud
    if population.beta > 0:
        tried = model(_stretched(live.z, rng))
    excluded = _excluded(tried)
    if len(excluded) == 0:
        return False
    found = model.scorer.log_likelihood(excluded, _solved(model, excluded, MAX_LEVELS), exact=True)
    return bool(beta * found.max() > beta * np.median(live.log_likelihood) - _NEGLIGIBLE)


def moves_a_cliff(model: BaseLevel, population: Population, rng: np.random.Generator) -> bool:
    """Whether the posterior ends at a cliff, which the finest level puts somewhere else.

    A model that tips over or saturates makes one. Its levels may agree everywhere else.
    """
    if model.exact:
        return False
    live = population.sample(_AT_CLIFFS, 1.0, rng)
    low, middle, high = np.quantile(live.log_likelihood, [0.16, 0.5, 0.84])
    sd, outside = (high - low) / 2, model(_stretched(live.z, rng))
    usual = middle - _USUAL - sd
    floor = usual - _DROP
    # Stretching a Gaussian posterior takes hardly a point so low, in any number of directions.
    fallen = outside.log_likelihood < floor - 2 * sd * (sd + 3)
    fallen &= np.isfinite(outside.log_likelihood)  # hard edges have their own checks
    pairs = np.flatnonzero(fallen & (live.log_likelihood > usual))[:_PAIRS]
    if len(pairs) < _FEWEST:
        return False
    inside, outside = _bisected(model, live[pairs], outside[pairs], floor)
    # The finest level is dear, so it is asked only about a sheer drop, or if the next one objects.
    sheer = (inside.log_likelihood > usual) & (outside.log_likelihood < floor - _SHEER)
    if sheer.sum() >= _FEWEST:
        edge = Cloud.join([side[sheer][: _CONFIRMED // 2] for side in (inside, outside)])
    else:
        edge = Cloud.join([inside, outside])
        outputs = model.ladder.predict(edge.z, [edge.outputs, _solved(model, edge.z, 1)])
        here, finer = edge.log_likelihood, model.scorer.log_likelihood(edge.z, outputs)
        before, after = np.log(np.clip(middle - np.array([here, finer]), _DROP, 1e300))
        moves = np.where(here < floor, before - after, (after - before) * (here > usual))
        suspects = np.argsort(-moves)[:_CONFIRMED]
        if moves[suspects[-1]] < _SUSPECT:
            return False
        edge = edge[suspects]
    finest = model.scorer.log_likelihood(edge.z, _solved(model, edge.z, MAX_LEVELS), exact=True)
    lower, higher = np.sort([edge.log_likelihood, finest], axis=0)
    return bool(((higher > usual) & (lower < floor)).any())


def _bisected(model: BaseLevel, inside: Cloud, outside: Cloud, floor: float) -> tuple[Cloud, Cloud]:
    """Pairs of points, on either side of where the log likelihood falls through the `floor`."""
    for _ in range(_HALVINGS):
        middle = model((inside.z + outside.z) / 2)
        low = middle.log_likelihood < floor
        outside[low], inside[~low] = middle[low], middle[~low]
    return inside, outside


def _solved(model: BaseLevel, z: Array, rungs: int) -> Array:
    """Outputs so many levels above the base, or at the finest."""
    problem = model.solver.problem
    with model.solver.phase("pilots"):
        level = min(model.ladder.base + rungs, problem.finest)
        return model.solver.solve(problem.prior_map(z), level)


def _stretched(z: Array, rng: np.random.Generator) -> Array:
    return z + _STRETCH * (z - rng.permutation(z)) / np.sqrt(2)


def _excluded(cloud: Cloud) -> np.ndarray:
    return cloud.z[np.isneginf(cloud.log_likelihood) & ~failed(cloud.outputs)][:_CHECKS]
