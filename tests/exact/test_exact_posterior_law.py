"""The law of `sample_exact`'s draws, against closed forms and the elliptic reference."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from bounded_models import (
    DATUM,
    FALSE_ALARM_RATE,
    LINEAR_COV,
    LINEAR_DATA,
    NOISE,
    Endless,
    Linear,
    Patchy,
    Shifted,
    fits,
    linear_problem,
    posterior,
    problem,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import tiltwise as tw
from tiltwise.exact.bounded import BoundedModel, with_all_levels
from tiltwise.exact.projection import Outlook
from tiltwise.exact.random_levels import RandomLevels
from tiltwise.exact.screening import Screen
from tiltwise.solving.solver import Solver

pytestmark = pytest.mark.filterwarnings("error")

SIZE = 100_000
SIGMAS = stats.norm.isf(FALSE_ALARM_RATE / 2)


@pytest.mark.parametrize("forward", [Endless(), Endless(1.5, -0.5), Patchy()])
def test_draws_are_from_the_limit(forward):
    draws = tw.sample_exact(problem(forward), SIZE, rng=0)
    assert draws.level is None
    # A prior draw is accepted with probability L / max L. Surplus adds up to 5% of proposals.
    rate = stats.norm.pdf(DATUM, scale=np.hypot(1, NOISE)) / stats.norm.pdf(0, scale=NOISE)
    assert -SIGMAS / SIZE**0.5 < draws.proposals * rate / SIZE - 1 < 0.05 + SIGMAS / SIZE**0.5
    assert fits(draws.values, posterior().cdf)


@pytest.mark.parametrize("finest", range(6))
def test_draws_from_a_finest_level_have_its_law_and_fail_the_limits_test(finest):
    forward = Shifted()
    draws = tw.sample_exact(problem(forward, levels=finest + 1), SIZE, rng=1)
    assert draws.level == finest == max(forward.solves)
    assert fits(draws.values, posterior(forward.error(finest)).cdf)
    assert not fits(draws.values, posterior().cdf)


def test_a_bound_on_the_distance_from_the_finest_level_serves_too():
    forward = Shifted()
    forward.error_bound = lambda x, level: forward.error(level) - forward.error(7)
    draws = tw.sample_exact(problem(forward, levels=8), SIZE, rng=2)
    assert fits(draws.values, posterior(forward.error(7)).cdf)
    assert forward.solves[7] < SIZE / 4


@pytest.mark.parametrize("wrong", ["always accept", "always the next level"])
def test_wrong_coins_fail_the_test(wrong, monkeypatch):
    estimate, nearest = RandomLevels.estimate, SimpleNamespace(random=lambda n: np.full(n, 0.999))
    coins = {
        "always accept": lambda self, x, rng: np.zeros(len(x)),
        "always the next level": lambda self, x, rng: estimate(self, x, nearest),
    }
    monkeypatch.setattr(RandomLevels, "estimate", coins[wrong])
    draws = tw.sample_exact(problem(Patchy()), SIZE, rng=0)
    assert not fits(draws.values, posterior().cdf)


@pytest.mark.parametrize(("vectorized", "size"), [(True, 30_000), (False, 300)])
def test_correlated_noise_and_errors_that_depend_on_x(vectorized, size):
    x = tw.sample_exact(linear_problem(vectorized), size, rng=3).values
    observe = Linear.matrix[:2]
    precision = np.eye(2) + observe.T @ np.linalg.solve(LINEAR_COV, observe)
    mean = np.linalg.solve(precision, observe.T @ np.linalg.solve(LINEAR_COV, LINEAR_DATA))
    z = (x - mean) @ np.linalg.cholesky(precision)
    assert fits(z[:, 0], stats.norm.cdf) and fits(z[:, 1], stats.norm.cdf)
    assert fits((z**2).sum(axis=1), stats.chi2(2).cdf)
    # The level that settles a point grows with x₂², so this sees draws sorted by level.
    ranks = stats.rankdata(x[:, 1] ** 2)
    assert abs(np.corrcoef(ranks[1:], ranks[:-1])[0, 1]) < SIGMAS / np.sqrt(size)


def test_single_draws_have_the_law_too():
    model = problem(Endless(), prior=[stats.uniform(-1, 3)])
    values = [tw.sample_exact(model, rng=seed, progress=False).values for seed in range(150)]
    assert fits(values, stats.truncnorm(-2 / 0.7, 1 / 0.7, 1, 0.7).cdf)


def test_a_uniform_prior_keeps_its_ends():
    draws = tw.sample_exact(problem(Endless(), prior=[stats.uniform(-1, 3)]), 20_000, rng=4)
    assert fits(draws.values, stats.truncnorm(-2 / 0.7, 1 / 0.7, 1, 0.7).cdf)


def test_failures_at_coarse_levels_change_nothing():
    forward = Patchy(fails=lambda x, level: (x < 0.5) & (level in (0, 2, 5, 6)))
    draws = tw.sample_exact(problem(forward, levels=8), SIZE, rng=5)
    assert all(draws.ledger.phases[phase].failures.any() for phase in ("screening", "coin"))
    assert fits(draws.values, posterior().cdf)


@pytest.mark.parametrize("solver", [Shifted, Endless])
def test_rejected_failures_have_zero_likelihood_though_only_the_finest_level_fails(solver):
    forward = solver(fails=lambda x, level: (x > 1) & (level == 8))
    draws = tw.sample_exact(problem(forward, levels=9, on_failure="reject"), 20_000, rng=6)
    law = posterior(0 if solver is Endless else forward.error(8))
    assert draws.values.max() <= 1
    assert fits(draws.values, lambda x: law.cdf(x) / law.cdf(1))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0.01, 3), st.sampled_from([-1, 1]), st.floats(0.3, 0.4), st.booleans())
def test_the_estimate_is_bounded_and_has_the_telescoped_mean(shift, sign, rate, linear):
    """The mean is summed over the levels, by steering the uniform number to each in turn."""
    case = linear_problem() if linear else problem(Endless(sign * shift, sign * rate))
    model = BoundedModel(case, Solver(with_all_levels(case)))
    screen = Screen(model, Outlook(model, 1, None), np.random.default_rng(int(shift * 1e6)))
    coin = RandomLevels(model, screen)
    x = coin.propose(20, None)
    shares = coin._tails / coin._tails[:, :1]
    mean = np.zeros(len(x))
    for upper, lower in zip(shares.T[:-2], shares.T[1:-1], strict=True):
        rows = np.flatnonzero(upper > lower)
        if rows.size:
            middle = (upper + lower)[rows] / 2
            w = coin.estimate(x[rows], SimpleNamespace(random=lambda n, v=middle: v))
            assert (coin.low(x[rows]) <= w).all() and (w <= 0).all()
            mean[rows] += (upper - lower)[rows] * w
    limit = x @ Linear.matrix.T if linear else x
    at_peak = np.append(LINEAR_DATA, 0) if linear else case.likelihood.data
    log_likelihood = case.likelihood(x, limit) - case.likelihood(None, at_peak)
    np.testing.assert_allclose(coin._points.ceiling + mean, log_likelihood, atol=1e-10)


def test_elliptic_draws_match_the_reference():
    """The prior is cut to a box that holds the posterior, for speed. The benchmark keeps it all."""
    elliptic, size, sd = tw.problems.elliptic(), 3000, 0.39252
    box = [stats.uniform(-0.66, 0.19), stats.uniform(0, 1), *elliptic.prior[2:]]
    x = tw.sample_exact(replace(elliptic, prior=box), size, rng=7).values
    values = np.column_stack([elliptic.quantity(x), x[:, :2]])
    errors = values.mean(axis=0) - [50.333345, -0.564952, 0.494760]
    assert (abs(errors) < SIGMAS * values.std(axis=0) / np.sqrt(size)).all()
    squares = (values[:, 0] - 50.333345) ** 2
    assert abs(squares.mean() - sd**2) < SIGMAS * squares.std() / np.sqrt(size)


def test_an_elliptic_draw_costs_under_a_twentieth_of_plain_rejection():
    draws = tw.sample_exact(tw.problems.elliptic(), 30, rng=8)
    assert draws.ledger.work / 30 < 3.1e7 / 20
