"""Running sums of a telescoping estimator, in bounded memory, and the error bar that they give.

Term s estimates the integrals of 1 and of the quantity against γ_s − γ_{s−1}. The answer is the
ratio of the two totals. All terms descend from the same independent walkers, so sums are kept
apart by walker (several to a bin): the spread over bins then includes every correlation.
"""

from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array

_SKEW_ALLOWANCE = 4
_PRIOR_WEIGHT = 8  # a term's predicted variance counts as this many observations


@dataclass(frozen=True)
class Weighted:
    """Points' weights under one stage's posterior, and the quantity there."""

    weights: Array
    values: Array


@dataclass(frozen=True)
class Summary:
    """Arrays of length 1 + k hold the log evidence first, then the quantity's k components."""

    size: float  # the number of walkers
    mass: float
    mean: Array
    sd: Array
    variance: Array  # (1 + k,): the mean square error
    dof: Array  # (1 + k,): how many equal, independent pieces that variance is worth
    term_means: Array  # (stages, k): they add up to the mean
    term_variances: Array  # (stages, 1 + k): of one observation


class Tally:
    def __init__(self, stages: int, centre: Array) -> None:
        self.centre = centre
        self.bins = int(np.clip(2**19 // len(centre), 128, 512))
        self._sums = np.zeros((stages, self.bins, 1 + len(centre)))
        self._squares = np.zeros((stages, len(centre)))
        self._counts = np.zeros((stages, self.bins))

    @property
    def counts(self) -> Array:
        return self._counts.sum(axis=1)

    def observe(self, stage: int, walkers: np.ndarray) -> None:
        """Count one observation of a term for each entry."""
        self._counts[stage] += np.bincount(walkers % self.bins, minlength=self.bins)

    def add(self, stage: int, walkers: np.ndarray, points: Weighted, sign: int = 1) -> None:
        # Where a stand-in has no value, any fixed one keeps the sum telescoping.
        deviations = np.nan_to_num(points.values - self.centre)
        weights = sign * points.weights[:, None]
        np.add.at(
            self._sums[stage], walkers % self.bins, np.hstack([weights, weights * deviations])
        )
        self._squares[stage] += (weights * np.square(deviations)).sum(axis=0)

    def summary(self, predicted: Array) -> Summary:
        """`predicted` holds each term's variance by the pilots, shape (stages, 1 + k)."""
        counts = self.counts[:, None]
        divisors = np.maximum(counts, 1)
        terms = self._sums.sum(axis=1) / divisors
        mass = terms[:, 0].sum()
        shift = terms[:, 1:].sum(axis=0) / mass
        pieces = (self._sums - self._counts[:, :, None] * terms[:, None]) / divisors[:, None] / mass
        pieces[:, :, 1:] -= shift * pieces[:, :, :1]
        squares = np.square(pieces.sum(axis=0))
        measured = squares.sum(axis=0) / (1 - 1 / min(max(counts[0, 0], 2), self.bins))
        variance = measured + unmeasured_variance(counts, predicted)
        scale = np.maximum(variance, np.finfo(float).tiny)
        dof = 1 / (np.square(squares / scale).sum(axis=0) + 1e-6)
        # Skewed terms mostly understate their variance, and the more so the fewer pieces it has.
        variance = variance * (1 + _SKEW_ALLOWANCE / dof)
        spreads = np.square(pieces).sum(axis=1) * counts**2
        term_variances = (spreads + _PRIOR_WEIGHT * predicted) / (counts + _PRIOR_WEIGHT)
        second = (self._squares / divisors).sum(axis=0) / mass - shift**2
        # Noise in the finer terms can make the telescoped variance negative.
        first_only = (
            self._squares[0] / divisors[0] / terms[0, 0] - (terms[0, 1:] / terms[0, 0]) ** 2
        )
        sd = np.sqrt(np.maximum(np.where(second > 0, second, first_only), 0))
        term_means = (terms[:, 1:] - shift * terms[:, :1]) / mass
        term_means[0] += self.centre + shift
        return Summary(
            counts[0, 0], mass, self.centre + shift, sd, variance, dof, term_means, term_variances
        )


def unmeasured_variance(counts: Array, predicted: Array) -> Array:
    """What too few observations can't show of their own variance, and the bias of absent terms.

    An absent term's mean is at most its root mean square, and such biases may all add up.
    """
    thin = predicted * _PRIOR_WEIGHT / (counts + _PRIOR_WEIGHT) / np.maximum(counts, 1)
    absent = np.where(counts == 0, np.sqrt(predicted), 0).sum(axis=0)
    return np.where(counts > 0, thin, 0).sum(axis=0) + absent**2
