"""What a Markov chain would spend to reach a tolerance, from its measured variance and bias.

A long pilot run gives the variance per step. The chain is charged for the Laplace fit, a burn-in of
two autocorrelation times, and the steps that bring its root-mean-square error to the tolerance. The
pilot, the choice of levels and knowing when to stop are free, and the bias is taken to be one
standard error less than measured, so that doubt favours the chain.
"""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from laplace_pcn import LaplacePCN
from scipy import special

import tiltwise as tw
from tiltwise.checks import Array
from tiltwise.problems import Benchmark

BATCHES = 128  # of all chains together, so a variance is known to about 13%
SHRINK = 4  # of the bias with each level: all three schemes are of second order
TIMING_SECONDS = 0.3
WORTH_TIMING = 3  # times the least work: a dearer plan is not the fastest


class Cost(NamedTuple):
    seconds: float
    work: float
    note: str = ""


class Bias(NamedTuple):
    level: int
    value: float
    error: float

    def at(self, level: int) -> tuple[float, float]:
        factor = SHRINK ** (level - self.level)
        return self.value / factor, self.error / factor


class Plan(NamedTuple):
    sampler: LaplacePCN
    steps: float

    @property
    def work(self) -> float:
        return self.steps * self.sampler.step_work


@dataclass(frozen=True)
class Pilot:
    sampler: LaplacePCN
    mean: float
    error: float
    variance: float  # n times that of the mean of n steps
    burn_in: float
    x: Array

    @classmethod
    def run(cls, sampler: LaplacePCN, fit: tuple[Array, Array], steps: int) -> Pilot:
        chains, x = sampler.sample(*fit, steps, np.random.default_rng(0))
        width = chains.shape[1]
        means = chains.reshape(1 + BATCHES // width, -1, width)[1:].mean(axis=1)
        error = means.std(ddof=1) / np.sqrt(BATCHES)
        variance = error**2 * steps * len(means) / (1 + len(means))
        return cls(sampler, means.mean(), error, variance, 2 * variance * width / chains.var(), x)

    def bias(self) -> Bias:
        """That of the mean at the pilot's level, by reweighting its points to the next level."""
        problem, level = self.sampler.problem, self.sampler.level
        assert problem.quantity is not None
        x = self.x[np.linspace(0, len(self.x) - 1, BATCHES * 150).astype(int)]
        coarse, fine = (problem.likelihood(x, problem.forward(x, level + k)) for k in (0, 1))
        values = problem.quantity(x, None)
        changes = (len(x) * special.softmax(fine - coarse) - 1) * (values - values.mean())
        means = -SHRINK / (SHRINK - 1) * changes.reshape(BATCHES, -1).mean(axis=1)
        return Bias(level, means.mean(), means.std(ddof=1) / np.sqrt(BATCHES))

    def distance(self, benchmark: Benchmark, bias: Bias) -> float:
        """From the reference, less the level's bias, in standard errors."""
        value, error = bias.at(self.sampler.level)
        gap = self.mean - value - benchmark.reference_mean
        return gap / math.hypot(self.error, error, benchmark.reference_error)

    def plans(self, tolerance: float, bias: Bias) -> Iterator[Plan]:
        """One for each level that is fine enough, taking the variance to be the pilot's."""
        for level in range(self.sampler.level, self.sampler.problem.levels):
            value, error = bias.at(level)
            room = tolerance**2 - max(abs(value) - error, 0) ** 2
            if room > 0:
                yield Plan(replace(self.sampler, level=level), self.burn_in + self.variance / room)


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def least_cost(problem: tw.Problem, fitter: LaplacePCN, plans: list[Plan]) -> Cost:
    """The least time of any plan on this problem's solvers, and the least work of any."""
    fitter = replace(fitter, problem=problem, work=0)
    fit, fit_work = fitter.fit(), fitter.work
    fit_seconds = min(timed(fitter.fit)[1] for _ in range(2))
    limit = WORTH_TIMING * min(plan.work for plan in plans)
    costs = [_cost(problem, fit, plan) for plan in plans if plan.work <= limit]
    fastest, work = min(costs), min(cost.work for cost in costs)
    return Cost(fit_seconds + fastest.seconds, fit_work + work, fastest.note)


def _cost(problem: tw.Problem, fit: tuple[Array, Array], plan: Plan) -> Cost:
    length, seconds = 4, 0.0
    while seconds < TIMING_SECONDS:
        length, sampler = 2 * length, replace(plan.sampler, problem=problem, work=0)
        _, seconds = timed(sampler.sample, *fit, length, np.random.default_rng(0))
    share = plan.steps / (length + 1)  # the start is solved too
    return Cost(share * seconds, share * sampler.work, f"{sampler}, {plan.steps:,.0f} steps")
