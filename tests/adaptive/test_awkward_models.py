"""Solvers that fail, misbehave, or must not be called outside the prior's support."""

import dataclasses
import math

import numpy as np
import pytest
from hard_problems import CASES
from scipy import stats

import tiltwise as tw

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ERRORS = 6.2  # Student's t with 10 degrees of freedom: false alarms 1e-4


def solve(x, level):
    return x + 0.5 / 4**level


def problem(forward=solve, **changes):
    likelihood = tw.Gaussian([1.0, 0.0], sd=0.3)
    settings = {"prior": [stats.norm()] * 2, "levels": 3, "likelihood": likelihood}
    return tw.Problem(forward=forward, **(settings | changes))


TRUTH = (np.array([1.0, 0.0]) - 0.5 / 16) / (1 + 0.3**2)


def assert_right(result, truth=TRUTH):
    assert result.converged and (np.abs(result.mean - truth) < ERRORS * result.error).all()


def overwrites(x, level):
    x += 0.5 / 4**level
    return x


def reuses(x, level, buffer=np.empty(2)):  # noqa: B008
    buffer[:] = solve(x, level)
    return buffer


@pytest.mark.parametrize(
    "forward",
    [
        overwrites,
        reuses,
        lambda x, level: solve(x, level).tolist(),
        lambda x, level: solve(x, level)[:, None],
    ],
)
def test_bad_manners_change_no_bit(forward):
    polite, rude = (tw.estimate(problem(solver), rng=0) for solver in (solve, forward))
    assert rude.mean.tobytes() == polite.mean.tobytes()


def test_single_precision():
    assert_right(tw.estimate(problem(lambda x, level: solve(x, level).astype("f4")), rng=0))


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("failure", ["raise", np.nan, np.inf])
def test_coarse_failures_leave_no_bias(failure, vectorized):
    def forward(x, level):
        fails = (level == 0) & (x[..., :1] > 1.1)  # a quarter of the posterior
        if failure == "raise" and fails.any():
            raise ArithmeticError("diverged")
        return np.where(fails, 0 if failure == "raise" else failure, solve(x, level))

    result = tw.estimate(problem(forward, vectorized=vectorized), atol=0.005, rng=0)
    assert_right(result)
    assert result.ledger.failures[0] > 0 and not result.ledger.failures[1:].any()


@pytest.mark.parametrize("broken", [0, 1])
def test_a_level_that_always_fails_is_passed_over(broken):
    def forward(x, level):
        return np.nan if level == broken else solve(x, level)

    assert_right(tw.estimate(problem(forward), rng=0))


def test_a_failure_at_the_finest_level_stops_the_run_with_its_cause():
    def forward(x, level):
        return solve(x, level) if level < 2 else 1 / 0

    with pytest.raises(RuntimeError, match=r"level 2, x = \[.*ZeroDivisionError") as caught:
        tw.estimate(problem(forward), rng=0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_run_stops_early_if_nearly_all_solves_fail():
    calls = []
    with pytest.raises(RuntimeError, match="nearly every solve fails"):
        tw.estimate(problem(lambda x, level: calls.append(level) or np.nan, on_failure="reject"))
    assert len(calls) <= 3 * 128


def test_zero_likelihood_on_a_coarse_level_hides_nothing():
    def forward(x, level):
        return [*x, level < 2 and x[0] > 0.9]

    def likelihood(x, outputs):
        return -np.inf if outputs[2] > 0.5 else -np.sum((outputs[:2] - [1, 0]) ** 2) / 0.18

    result = tw.estimate(problem(forward, likelihood=likelihood), rng=0)
    assert_right(result, np.array([1.0, 0.0]) / 1.09)


def test_a_likelihood_may_be_undefined_where_no_solver_goes():
    def likelihood(x, outputs):
        return -((math.log(outputs[0]) - 1) ** 2) / 0.18

    result = tw.estimate(problem(lambda x, level: np.exp(x), likelihood=likelihood), rng=0)
    assert_right(result, np.array([1.0, 0.0]) / 1.09)


@pytest.mark.parametrize("name", ["likelihood", "quantity"])
def test_a_broken_function_is_reported(name):
    with pytest.raises(ZeroDivisionError):
        tw.estimate(problem(**{name: lambda x, outputs: 1 / 0}), rng=0)
    with pytest.raises(ValueError, match=f"{name} returned"):
        tw.estimate(problem(**{name: lambda x, outputs: np.nan}), rng=0)


def test_a_likelihood_that_is_zero_everywhere_is_reported():
    with pytest.raises(RuntimeError, match="likelihood is zero at all"):
        tw.estimate(problem(likelihood=lambda x, outputs: -np.inf), rng=0)


def test_the_solver_stays_inside_the_support_when_the_posterior_presses_on_it():
    case, seen = CASES["pressed_on_the_edge"](), []

    def forward(x, level):
        seen.append(x.copy())
        return case.problem.forward(x, level)

    tw.estimate(dataclasses.replace(case.problem, forward=forward), rng=0)
    x = np.concatenate(seen)
    assert (x > 0).all() and (x[:, 0] < 1).all()
