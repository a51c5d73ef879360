"""Check that the finest level puts the model's cliffs where the base level does.

A model that tips over, switches or saturates makes one. Its levels may agree everywhere else, so
pilots and a few samples of each level can all miss the strip where they don't.
"""

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.exclusions import stretched
from tiltwise.methods.adaptive.ladder import without_blow_ups
from tiltwise.methods.adaptive.population import Population
from tiltwise.methods.adaptive.seams import Scale, beside_seams
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.weights import distinct_rows
from tiltwise.solving.solver import failed

_STRETCHED = 128
_FEWEST_COMPARED, _COMPARING_SHARE = 48, 0.04  # of the work so far
_UNUSUAL, _UNFORESEEN = 3.0, 20.0  # upper quartiles of a difference, and of its prediction's error
_CONFIRMED = 4
_PAIRS, _HALVINGS, _SHEER = 16, 4, 30.0  # the last in nats
_SURPRISE, _CHANCE = 2.0, 4.0  # nats or posterior deviations, and more for each of the ladder's


class CoarseError(Exception):
    """The base level can't stand in for the finer ones, so another must take its place."""


class Cliffs:
    """Whether a cliff lies `near` the posterior, and whether the finest level has `moved` one.

    Both are remembered, since the next look may miss what this one saw.
    """

    def __init__(self) -> None:
        self.near = self.moved = False
        self._extremes = np.empty((2, 0))

    def note_prior(self, cloud: Cloud) -> None:
        outputs = cloud.outputs[~failed(without_blow_ups(cloud.outputs))]
        if len(outputs):
            self._extremes = np.array([outputs.min(axis=0), outputs.max(axis=0)])

    def look(
        self, model: BaseLevel, population: Population, doubt: float, rng: np.random.Generator
    ) -> None:
        """`doubt` is the misfit that the ladder is known to leave."""
        sample = population.sample(len(population.cloud), 1.0, rng)
        outside = model(stretched(sample.z[:_STRETCHED], rng))
        outside, scale = outside[~failed(outside.outputs)], Scale.of(model, sample)
        least = _least_plausible(sample)
        suspects = [beside_seams(scale, sample, outside, least, rng), _odd(scale, outside, least)]
        self.near |= any(map(len, suspects)) or _is_on_a_plateau(scale, sample, self._extremes)
        # A curved ridge has steep sides too, so a fall alone is not taken for a cliff.
        points = model.predicted(
            Cloud.join([*suspects, _past_falls(model, sample, outside, least)])
        )
        if len(points):
            finest = model.at_finest(points.z)
            # Weight that the finest level takes away is left to the sample: walkers do go there.
            changes = np.maximum(*scale.effects(points, finest))
            plausible = model.scorer.log_likelihood(points.z, finest) > least
            self.moved = bool((changes[plausible] > _SURPRISE + _CHANCE * np.sqrt(doubt)).any())


def _least_plausible(sample: Cloud) -> float:
    """A log likelihood that few stretched points fall below, if the posterior is Gaussian."""
    low, middle, high = np.quantile(sample.log_likelihood, [0.16, 0.5, 0.84])
    sd = (high - low) / 2
    return float(middle - 5 - sd * (2 * sd + 3))


def _is_on_a_plateau(scale: Scale, sample: Cloud, extremes: Array) -> bool:
    """Whether an output mostly has one exact value here, and leaves it elsewhere in the prior.

    However far off the base level puts the edge of that plateau, the finest may put it here.
    """
    sample = sample[distinct_rows(sample.z)]
    usual = np.median(sample.outputs, axis=0)
    flat = (sample.outputs == usual).mean(axis=0) > 0.5
    if len(sample) < _FEWEST_COMPARED or not flat.any() or extremes.size == 0:
        return False
    return bool(scale.matters(sample[:2], np.where(flat, extremes - usual, 0)).any())


def _odd(scale: Scale, points: Cloud, least: float) -> Cloud:
    """Those where the next level differs far more than at the rest, unforeseen, and it matters."""
    model = scale.model
    level, solver = model.ladder.base + 1, model.solver
    affordable = int(_COMPARING_SHARE * solver.work / solver.problem.costs[level])
    points = points[: max(affordable, _FEWEST_COMPARED)]
    finer = model.at_level(points.z, level)
    points, finer = points[~failed(finer)], finer[~failed(finer)]
    if len(points) == 0:
        return points
    predicted = model.predicted(points)
    corrected = model.ladder.predict(points.z, [points.outputs, finer])
    outlying = _outlying(finer - points.outputs, _UNUSUAL)
    outlying &= _outlying(corrected - predicted.outputs, _UNFORESEEN)
    rises, moves = scale.effects(predicted, np.where(outlying, corrected, predicted.outputs))
    sizes = np.maximum(np.abs(rises), moves)
    higher = np.maximum(points.log_likelihood, model.scorer.log_likelihood(points.z, corrected))
    sizes[higher < least] = 0
    return points[np.argsort(-sizes)[: min(np.count_nonzero(sizes > _SURPRISE), _CONFIRMED)]]


def _outlying(values: Array, quartiles: float) -> np.ndarray:
    deviations = np.abs(values - np.median(values, axis=0))
    return deviations > quartiles * np.quantile(deviations, 0.75, axis=0)


def _past_falls(model: BaseLevel, sample: Cloud, outside: Cloud, least: float) -> Cloud:
    """Points just past where the log likelihood falls sheer, however smooth the outputs are."""
    # Hard edges have their own checks.
    fallen = np.isfinite(outside.log_likelihood) & (outside.log_likelihood < least - _SHEER)
    outside = outside[np.flatnonzero(fallen)[:_PAIRS]]
    if len(outside) < 2:
        return outside[:0]
    inside = sample[-len(outside) :].copy()
    for _ in range(_HALVINGS):
        middle = model((inside.z + outside.z) / 2)
        low = middle.log_likelihood < least - _SHEER
        outside[low], inside[~low] = middle[low], middle[~low]
    return outside[np.flatnonzero(inside.log_likelihood > least)[:_CONFIRMED]]
