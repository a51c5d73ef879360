"""Check that the finest level puts the model's cliffs where the base level does.

A model that tips over, switches or saturates makes one. Its levels may agree everywhere else, so
pilots and a few samples of each level can all miss the strip where they don't.
"""

import numpy as np

from tiltwise.methods.adaptive.exclusions import stretched
from tiltwise.methods.adaptive.population import Population
from tiltwise.methods.adaptive.seams import Scale, beside_seams
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.numerics.moves import Cloud

_TRIED, _PAIRS, _HALVINGS = 128, 16, 4
_FEWEST, _CONFIRMED = 2, 4  # points that show a cliff, and that check it at the finest level
_SUSPECT = 0.25  # a change in the logarithm of a drop
_USUAL, _DROP, _SHEER = 2.0, 6.0, 30.0  # nats
_SURPRISE, _CHANCE = 2.0, 4.0  # nats or posterior deviations, and more for each of the ladder's


class CoarseError(Exception):
    """The base level can't stand in for the finer ones, so another must take its place."""


class Cliffs:
    """Whether the posterior has a seam `near` it, and whether a cliff has `moved`.

    Both are remembered, since the next look may miss what this one saw.
    """

    def __init__(self) -> None:
        self.near = self.moved = False

    def look(
        self, model: BaseLevel, population: Population, doubt: float, rng: np.random.Generator
    ) -> None:
        """`doubt` is the misfit that the ladder is known to leave."""
        sample = population.sample(len(population.cloud), 1.0, rng)
        live = sample[:_TRIED]
        outside = model(stretched(live.z, rng))
        self.moved = self.moved or _moves_a_fall(model, live, outside)
        if self.moved:
            return
        scale = Scale.of(model, sample)
        beside = beside_seams(scale, sample, outside, rng)
        least = np.quantile(sample.log_likelihood, 0.01) - _DROP / 2
        if len(beside) and beside.log_likelihood.max() > least:
            self.near, beside = True, model.predicted(beside)
            finest = model.at_finest(beside.z)
            plausible = model.scorer.log_likelihood(beside.z, finest) > least
            # Weight that the finest level takes away is left to the sample: walkers do go there.
            surprises = np.maximum(*scale.effects(beside, finest))[plausible]
            self.moved = bool((surprises > _SURPRISE + _CHANCE * np.sqrt(doubt)).any())


def _moves_a_fall(model: BaseLevel, live: Cloud, outside: Cloud) -> bool:
    """Whether the log likelihood falls steeply, smoothly or not, and elsewhere at the finest."""
    low, middle, high = np.quantile(live.log_likelihood, [0.16, 0.5, 0.84])
    sd = (high - low) / 2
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
        next_level = model.at_level(edge.z, model.ladder.base + 1)
        outputs = model.ladder.predict(edge.z, [edge.outputs, next_level])
        here, finer = edge.log_likelihood, model.scorer.log_likelihood(edge.z, outputs)
        before, after = np.log(np.clip(middle - np.array([here, finer]), _DROP, 1e300))
        moves = np.where(here < floor, before - after, (after - before) * (here > usual))
        suspects = np.argsort(-moves)[:_CONFIRMED]
        if moves[suspects[-1]] < _SUSPECT:
            return False
        edge = edge[suspects]
    finest = model.scorer.log_likelihood(edge.z, model.at_finest(edge.z), exact=True)
    lower, higher = np.sort([edge.log_likelihood, finest], axis=0)
    return bool(((higher > usual) & (lower < floor)).any())


def _bisected(model: BaseLevel, inside: Cloud, outside: Cloud, floor: float) -> tuple[Cloud, Cloud]:
    """Pairs of points, on either side of where the log likelihood falls through the `floor`."""
    for _ in range(_HALVINGS):
        middle = model((inside.z + outside.z) / 2)
        low = middle.log_likelihood < floor
        outside[low], inside[~low] = middle[low], middle[~low]
    return inside, outside
