"""Solvers with error bounds whose limits, and so whose posteriors, are known in closed form."""

from collections import Counter

import numpy as np
from scipy import stats

import tiltwise as tw

FALSE_ALARM_RATE = 1e-6  # of each statistical check
DATUM, NOISE = 1.0, 0.7
MEDIAN = DATUM / (1 + NOISE**2)  # of the posterior


class Shifted:
    """x + shift · rateˡ. The error is as large as its bound, which leaves no room for a slip."""

    batch_size = 4096

    def __init__(self, shift=1.5, rate=0.5, fails=lambda x, level: False):
        self.shift, self.rate, self.fails = shift, rate, fails
        self.solves = Counter()

    def error(self, level):
        return self.shift * self.rate**level

    def __call__(self, x, level):
        self.solves[level] += len(x)
        return np.where(self.fails(x, level), np.nan, x + self.error(level))

    def error_bound(self, x, level):
        return np.full(x.shape, abs(self.error(level)))


class Endless(Shifted):
    growth = 1.5

    def cost(self, level):
        return self.growth**level


class Patchy(Endless):
    """Exact above the posterior's median. Screening alone then favours one half."""

    def __call__(self, x, level):
        return np.where(x < MEDIAN, super().__call__(x, level), x)

    def error_bound(self, x, level):
        return super().error_bound(x, level) * (x < MEDIAN)


def problem(forward, **changes):
    settings = {"prior": [stats.norm()], "levels": 6, "vectorized": True}
    settings["likelihood"] = tw.Gaussian([DATUM], sd=NOISE)
    return tw.Problem(forward=forward, **settings | changes)


def posterior(error=0.0):
    """Of `problem`, for the model x + error."""
    variance = 1 / (1 + NOISE**-2)
    return stats.norm(variance * (DATUM - error) / NOISE**2, np.sqrt(variance))


def fits(values, cdf):
    return stats.kstest(np.ravel(values), cdf).pvalue > FALSE_ALARM_RATE


class Linear:
    """Two observed outputs and a prediction, with errors that depend on x and change sign."""

    batch_size = 4096
    matrix = np.array([[1.0, 0.5], [-0.3, 1.0], [2.0, 2.0]])

    def __call__(self, x, level):
        return x @ self.matrix.T + self._sizes(x, level) * np.cos(
            level * np.arange(1, 4) + 3 * x[..., :1]
        )

    def error_bound(self, x, level):
        return self._sizes(x, level) + np.array([0, 0, np.inf])

    def cost(self, level):
        return 2**level

    def _sizes(self, x, level):
        return (0.2 + x[..., 1:] ** 2) * np.array([1.0, 0.5, 1.0]) * 3.0**-level


LINEAR_DATA, LINEAR_COV = np.array([0.8, -0.4]), np.array([[0.5, -0.4], [-0.4, 0.6]])


def linear_problem(vectorized=True):
    return tw.Problem(
        prior=stats.multivariate_normal(np.zeros(2)),
        forward=Linear(),
        likelihood=tw.Gaussian(LINEAR_DATA, cov=LINEAR_COV, observed=[0, 1]),
        vectorized=vectorized,
    )
