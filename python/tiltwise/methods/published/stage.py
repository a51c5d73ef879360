"""What a run holds after each level, and the sampling error of a sum of levels."""

from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.weights import Indices, log_mean, normalise


@dataclass(frozen=True)
class Average:
    """Observations (n, k) whose mean is wanted, and the prior draw that each descends from."""

    observations: Array
    families: Indices


@dataclass(frozen=True)
class Population:
    """Points at one level, the quantity at each, and their prior ancestors."""

    cloud: Cloud
    values: Array
    families: Indices
    log_weights: Array | None = None  # only the last level's points can have unequal weights


@dataclass(frozen=True)
class Stage:
    """One level's points, its term, and its factors of the evidence."""

    population: Population
    term: Average
    log_factors: list[Average]
    ess: float
    acceptance: float = np.nan


def log_factor(log_weights: Array, families: Indices) -> Average:
    """The logarithm of a mean weight, linearised."""
    relative = len(log_weights) * normalise(log_weights) - 1
    return Average(log_mean(log_weights) + relative[:, None], families)


def add_up(averages: list[Average]) -> tuple[Array, Array, Array]:
    """The sum of the averages, its standard error, and that error's degrees of freedom.

    Relatives are dependent, within a level and across levels, so deviations are added up by family
    before they are squared (Chan and Lai, 2013). That vanishes when one family is left, so the
    variance is never taken to be less than independent observations would give.
    """
    size = max(average.families.max() for average in averages) + 1
    by_family = np.zeros((size, averages[0].observations.shape[1]))
    total, independent = np.zeros((2, by_family.shape[1]))
    for average in averages:
        count, mean = len(average.observations), average.observations.mean(axis=0)
        np.add.at(by_family, average.families, (average.observations - mean) / count)
        total += mean
        independent += average.observations.var(axis=0, ddof=1) / count
    squares = np.square(by_family)
    variance = squares.sum(axis=0)
    shares = squares / np.where(variance > 0, variance, 1)
    dof = 1 / np.maximum(np.square(shares).sum(axis=0), 1 / size)
    return total, np.sqrt(np.maximum(variance, independent)), np.maximum(dof, 1)
