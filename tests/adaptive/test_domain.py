"""Likelihoods that have no value at negative rates, or at probabilities over 1."""

import dataclasses

import numpy as np
import pytest
from hard_problems import model
from known_answers import by_quadrature
from scipy import stats
from verdicts import is_right

import tiltwise as tw
from tiltwise.methods.adaptive.domain import Domain

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TIMES = np.array([0.5, 1, 2, 4, 8])
COUNTS = np.array([78, 60, 39, 13, 2])
LIKELIHOODS = {
    "Poisson": lambda left: stats.poisson.logpmf(COUNTS, 100 * left),
    "binomial": lambda left: stats.binom.logpmf(100 - COUNTS, 100, 1 - left),
    "log-normal": lambda left: stats.norm.logpdf(np.log(100 * left / COUNTS), 0, 0.1),
}


def decay(noise):
    def forward(x, level):
        steps = 8 * 2**level
        return (1 + np.exp(x[:, :1]) * TIMES ** np.exp(x[:, 1:] / 4) / steps) ** -steps

    def likelihood(x, outputs):
        return LIKELIHOODS[noise](outputs).sum(axis=1)

    problem = model(forward, [0], 1, levels=4, likelihood=likelihood)
    return by_quadrature(problem, (-1.5, 0, 150), (-2, 2, 200))


def coarse_levels_serve(case):
    results = [tw.estimate(case.problem, rng=seed) for seed in range(4)]
    assert all(is_right(result, case) for result in results)
    return all(result.ledger.solves[-1] < result.ledger.solves[0] / 4 for result in results)


@pytest.mark.parametrize("noise", LIKELIHOODS)
def test_coarse_levels_serve_for_counts_and_logarithms(noise):
    assert coarse_levels_serve(decay(noise))


def test_and_for_counts_that_are_zero_ahead_of_a_front():
    """Coarse fronts run ahead. If they lagged, they would rule out what the finest allows."""

    def forward(x, level):
        lag = np.exp(x[:, :1] / 4) * TIMES * (1 - 0.2 / 2**level)
        return np.exp(x[:, 1:] / 4) * -(np.minimum(lag - 5, 0) ** 3)  # its zeros are −0.0

    def likelihood(x, rates):
        return stats.poisson.logpmf([88, 61, 25, 1, 0], rates).sum(axis=1)

    problem = model(forward, [0], 1, levels=4, likelihood=likelihood)
    assert coarse_levels_serve(by_quadrature(problem, (-2, 1, 300), (-2, 2, 200)))


def test_outputs_whose_squares_underflow():
    case = decay("log-normal")
    problem = dataclasses.replace(
        case.problem,
        forward=lambda x, level: 1e-170 * case.problem.forward(x, level),
        likelihood=lambda x, outputs: case.problem.likelihood(x, outputs / 1e-170),
    )
    assert is_right(tw.estimate(problem, rng=0), case)


def test_that_check_catches_corrections_that_overshoot(monkeypatch):
    monkeypatch.setattr(Domain, "kept", lambda self, predicted, solved: predicted)
    assert not coarse_levels_serve(decay("Poisson"))


def test_only_bounds_that_every_solve_respects_are_kept():
    #                   a share, a rate, signed, signed if fine, far smaller if fine
    coarse = np.array([[0.4, 3.0, -1.0, 2.0, 2.0], [0.8, 0.4, 1.0, 2.0, 2.0]])
    fine = np.array([[0.4, 3.0, -1.0, -1.0, 0.2], [0.8, 0.4, 1.0, 2.0, 2.0]])
    domain = Domain.of(coarse).given(coarse, fine)
    kept = domain.kept(np.array([[-9.0] * 5, [0.15] * 5]), coarse[[1, 1]])
    assert kept == pytest.approx(np.array([[0.2, 0.1, -9, -9, 0.5], [0.2, *[0.15] * 4]]))
    assert domain.kept(np.full((1, 5), 9.0), coarse[1:])[0] == pytest.approx([0.95, 9, 9, 9, 9])
