"""Importance weights: normalising, measuring, tempering and resampling."""

import numpy as np
from numpy.typing import NDArray

from tiltwise.checks import Array

Indices = NDArray[np.intp]


def normalise(log_weights: Array) -> Array:
    """Weights that sum to 1. They are equal if all are zero."""
    peak = log_weights.max()
    weights = np.exp(log_weights - peak) if peak > -np.inf else np.ones(log_weights.shape)
    return weights / weights.sum()


def log_mean(log_values: Array) -> float:
    peak = log_values.max()
    return float(peak + np.log(np.exp(log_values - peak).mean())) if peak > -np.inf else -np.inf


def ess(log_weights: Array) -> float:
    """The effective sample size as a fraction of the whole: 0 if all weights are zero."""
    if log_weights.max() == -np.inf:
        return 0.0
    weights = normalise(log_weights)
    return float(1 / (weights.size * np.square(weights).sum()))


def next_step(log_ratios: Array, longest: float, keep: float = 0.5) -> float:
    """The largest step <= `longest` whose weights exp(step · log_ratios) keep that much ESS.

    Points of zero weight are lost at any step, so the ESS is of the others.
    """
    alive = log_ratios[log_ratios > -np.inf]
    if alive.size == 0 or ess(longest * alive) >= keep:
        return longest
    # Bisect on the logarithm: the first step from a vague prior can be tiny.
    gaps = alive - alive.max()
    low, high = np.log(0.1 * (1 - keep) / -gaps.min()), np.log(longest)
    while high - low > 0.005:
        middle = (low + high) / 2
        weights = np.exp(np.exp(middle) * gaps)
        enough = weights.sum() ** 2 >= keep * len(gaps) * (weights @ weights)
        low, high = (middle, high) if enough else (low, middle)
    return float(np.exp(low))


def next_beta(log_likelihood: Array, beta: float, goal: float) -> float:
    """The next exponent on the way from `beta` to `goal`, for an equally weighted cloud."""
    step = next_step(log_likelihood, goal - beta)
    return goal if step == goal - beta else beta + step


def distinct_rows(z: Array) -> Indices:
    """The first row of each distinct point, in order. Only copies share a first coordinate."""
    return np.sort(np.unique(z[:, 0], return_index=True)[1])


def resample(log_weights: Array, count: int, rng: np.random.Generator) -> Indices:
    """Systematic resampling, shuffled so that any prefix is a fair sample too."""
    cumulative = normalise(log_weights).cumsum()
    positions = (rng.random() + np.arange(count)) / max(count, 1) * cumulative[-1]
    return rng.permutation(np.searchsorted(cumulative[:-1], positions, side="right"))
