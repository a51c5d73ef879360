"""Posterior means and evidences worked out without the package's samplers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

import tiltwise as tw
from tiltwise.checks import Array


@dataclass(frozen=True)
class Case:
    problem: tw.Problem
    mean: Array
    sd: Array
    log_evidence: float


def by_name(*makers: Callable[[], Case]) -> dict[str, Callable[[], Case]]:
    return {make.__name__: make for make in makers}


def by_quadrature(problem: tw.Problem, *axes: tuple[float, float, int]) -> Case:
    """The midpoint rule at the finest level, over (low, high, cells) for each parameter."""
    nodes = [low + (np.arange(cells) + 0.5) * (high - low) / cells for low, high, cells in axes]
    x = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    log_weights, values = [], []
    for part in np.array_split(x, 1 + len(x) // 20_000):
        outputs = problem.forward(part, problem.finest)
        log_prior = sum(marginal.logpdf(part[:, i]) for i, marginal in enumerate(problem.prior))
        log_weight = log_prior + problem.likelihood(part, outputs)
        log_weights.append(np.where(np.isnan(log_weight), -np.inf, log_weight))
        values.append(part if problem.quantity is None else problem.quantity(part, outputs))
    log_weight, value = np.concatenate(log_weights), np.nan_to_num(np.concatenate(values))
    weights = special.softmax(log_weight)
    mean = weights @ value
    log_cell = sum(np.log((high - low) / cells) for low, high, cells in axes)
    sd = np.sqrt(weights @ (value - mean) ** 2)
    return Case(problem, mean, sd, special.logsumexp(log_weight) + log_cell)


def linear_gaussian(
    matrix: Callable[[int], Array],
    data: Array,
    sd: float,
    levels: int,
    offset: Callable[[int], Array | float] = lambda level: 0.0,
) -> Case:
    """outputs = matrix(level) @ x + offset(level), with a standard normal prior."""
    matrices = [matrix(level) for level in range(levels)]
    finest, residual = matrices[-1], data - offset(levels - 1)
    problem = tw.Problem(
        prior=[stats.norm()] * finest.shape[1],
        forward=lambda x, level: x @ matrices[level].T + offset(level),
        levels=levels,
        likelihood=tw.Gaussian(data, sd=sd),
        vectorized=True,
    )
    covariance = np.linalg.inv(np.eye(finest.shape[1]) + finest.T @ finest / sd**2)
    marginal = stats.multivariate_normal(cov=finest @ finest.T + sd**2 * np.eye(len(data)))
    mean = covariance @ finest.T @ residual / sd**2
    return Case(problem, mean, np.sqrt(np.diag(covariance)), marginal.logpdf(residual))


def embedded(case: Case, copies: int, dimension: int, seed: int) -> Case:
    """Independent copies of a case with a standard normal prior, hidden by a rotation."""
    inner, size = case.problem, case.problem.dimension
    assert isinstance(inner.likelihood, tw.Gaussian)
    rotation = stats.ortho_group.rvs(dimension, random_state=seed)[: copies * size]

    def forward(x: Array, level: int) -> Array:
        return inner.forward((x @ rotation.T).reshape(-1, size), level).reshape(len(x), -1)

    def quantity(x: Array, outputs: Array) -> Array:
        return (x @ rotation.T).reshape(len(x), copies, size).mean(axis=1)

    problem = tw.Problem(
        prior=[stats.norm()] * dimension,
        forward=forward,
        levels=inner.levels,
        likelihood=tw.Gaussian(np.tile(inner.likelihood.data, copies), sd=inner.likelihood.sd),
        quantity=quantity,
        vectorized=True,
    )
    return Case(problem, case.mean, case.sd / np.sqrt(copies), copies * case.log_evidence)
