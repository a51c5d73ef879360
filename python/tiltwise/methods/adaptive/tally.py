"""Running sums of a telescoping estimator, in bounded memory, and the error bar that they give.

Term s estimates the integrals of 1 and of the quantity against γ_s − γ_{s−1}. The answer is the
ratio of the two totals. All terms descend from the same independent walkers, so sums are kept
apart by walker (several to a bin): the spread over bins then includes every correlation.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tiltwise.checks import Array

FEWEST_DOF = 10  # of an error bar that can be trusted
ROUNDING = 1e-13  # of a value: a spread this small is none
_SKEW_ALLOWANCE = 4
_FEW = 32
_PRIOR_WEIGHT = 8  # a term's predicted variance counts as this many observations


@dataclass(frozen=True)
class Weighted:
    """Points' weights under one stage's posterior, and the quantity there."""

    weights: Array
    values: Array

    def __getitem__(self, rows: np.ndarray | slice) -> Weighted:
        return Weighted(self.weights[rows], self.values[rows])


@dataclass(frozen=True)
class Summary:
    """Axes of length 1 + k hold the log evidence first, then the quantity's k components."""

    size: float  # the number of walkers
    mass: float
    mean: Array
    sd: Array
    variance: Array  # (1 + k,): the mean square error
    dof: Array  # (1 + k,): how many equal, independent pieces that variance is worth
    evenness: Array  # the same, but not counting it against a term that it has few observations
    term_means: Array  # (stages, k): they add up to the mean
    term_variances: Array  # (stages, 1 + k): of one observation
    unseen_sd: Array  # what events too rare to have been sampled may add to `sd`
    hidden_sd: Array  # the part of that which only the finest level can show
    goal_sd: Array  # the spread that the default goal is a share of
    stuck: np.ndarray  # which components have shown next to none of the spread that they may have


class Tally:
    """Sums are taken about `centre`, a point near the answer, to keep their precision."""

    def __init__(self, stages: int, centre: Array) -> None:
        self.centre = centre
        self._bins = int(np.clip(2**19 // len(centre), 128, 512))
        self._counts = np.zeros((stages, self._bins))
        self._sums = np.zeros((stages, self._bins, 1 + len(centre)))
        self._squares = np.zeros((stages, 1 + len(centre)))
        self._second_moments = np.zeros((stages, len(centre)))

    @property
    def counts(self) -> Array:
        return self._counts.sum(axis=1)

    @property
    def mean_squares(self) -> Array:
        """Of the finer terms' observations, relative to the first term's mass: (stages, 1 + k)."""
        divisors = np.maximum(self.counts, 1)
        mass = self._sums[0, :, 0].sum() / divisors[0]
        return self._squares / divisors[:, None] / max(mass, 1e-100) ** 2

    def add_walkers(self, walkers: np.ndarray, states: Weighted) -> None:
        """Observe the first term once for each distinct walker, which may own several states."""
        terms, second = self._moments(states)
        self._add(0, walkers, terms, second, np.unique(walkers))

    def add_differences(
        self, stage: int, walkers: np.ndarray, above: Weighted, below: Weighted
    ) -> None:
        """Observe a finer term once at each point."""
        terms, second = map(np.subtract, self._moments(above), self._moments(below), strict=True)
        self._add(stage, walkers, terms, second, walkers)
        self._squares[stage] += np.square(terms).sum(axis=0)

    def summary(self, predicted: Array, credits: Array) -> Summary:
        """`predicted` holds each term's variance by the pilots, shape (stages, 1 + k).

        A term with no observations is as good as one with its `credits`.
        """
        counts = self.counts[:, None]
        divisors = np.maximum(counts, 1)
        terms = self._sums.sum(axis=1) / divisors
        mass = terms[:, 0].sum()
        shift = terms[:, 1:].sum(axis=0) / mass
        pieces = (self._sums - self._counts[:, :, None] * terms[:, None]) / divisors[:, None] / mass
        pieces[:, :, 1:] -= shift * pieces[:, :, :1]
        unmeasured, few = _unmeasured(counts, predicted, credits), counts[:, 0] < _FEW
        variance, dof = _error(pieces.sum(axis=0), unmeasured)
        unmeasured += np.square(pieces[few]).sum(axis=(0, 1))
        evenness = _error(pieces[~few].sum(axis=0), unmeasured)[1]
        term_variances = (self._squares / mass**2 + _PRIOR_WEIGHT * predicted) / (
            counts + _PRIOR_WEIGHT
        )
        term_variances[0] = np.square(pieces[0]).sum(axis=0) * counts[0]
        term_means = (terms[:, 1:] - shift * terms[:, :1]) / mass
        term_means[0] += self.centre + shift
        sd = self._sd(terms, self._second_moments / divisors)
        return Summary(
            size=counts[0, 0],
            mass=mass,
            mean=self.centre + shift,
            sd=sd,
            variance=variance,
            dof=dof,
            evenness=evenness,
            term_means=term_means,
            term_variances=term_variances,
            unseen_sd=np.zeros_like(sd),
            hidden_sd=np.zeros_like(sd),
            goal_sd=sd,
            stuck=np.zeros(len(sd), dtype=bool),
        )

    def _moments(self, points: Weighted) -> tuple[Array, Array]:
        # Where a stand-in has no value, any fixed one keeps the sum telescoping.
        weights, deviations = points.weights[:, None], np.nan_to_num(points.values - self.centre)
        return np.hstack([weights, weights * deviations]), points.weights @ np.square(deviations)

    def _add(
        self, stage: int, walkers: np.ndarray, terms: Array, second: Array, observed: np.ndarray
    ) -> None:
        rows = np.arange(len(walkers) + 1)
        binning = np.ones(len(walkers)), walkers % self._bins, rows
        self._sums[stage] += sparse.csc_array(binning, shape=(self._bins, len(walkers))) @ terms
        self._second_moments[stage] += second
        self._counts[stage] += np.bincount(observed % self._bins, minlength=self._bins)

    @staticmethod
    def _sd(terms: Array, second_moments: Array) -> Array:
        totals, seconds = terms.cumsum(axis=0), second_moments.cumsum(axis=0)
        with np.errstate(all="ignore"):
            variances = seconds / totals[:, :1] - np.square(totals[:, 1:] / totals[:, :1])
        # Noise in the finer terms can make the telescoped variance negative.
        return np.sqrt(np.where(variances[-1] > 0, variances[-1], np.fmax(variances[0], 0)))


def _error(pieces: Array, unmeasured: Array) -> tuple[Array, Array]:
    """The variance of a sum of independent pieces, and its degrees of freedom (Satterthwaite)."""
    squares = np.square(pieces)
    variance = squares.sum(axis=0) + unmeasured
    shares = squares / np.maximum(variance, np.finfo(float).tiny)
    dof = 1 / (np.square(shares).sum(axis=0) + 1e-6)
    # Skewed terms mostly understate their variance, and the more so the fewer pieces it has.
    return variance * (1 + _SKEW_ALLOWANCE / dof), dof


def _unmeasured(counts: Array, predicted: Array, credits: Array) -> Array:
    """What too few observations can't show of their own variance, and the bias of absent terms.

    Such biases may all add up.
    """
    thin = predicted * _PRIOR_WEIGHT / (counts + _PRIOR_WEIGHT) / np.maximum(counts, 1)
    absent = np.where(counts == 0, np.sqrt(predicted / credits[:, None]), 0).sum(axis=0)
    return np.where(counts > 0, thin, 0).sum(axis=0) + absent**2
