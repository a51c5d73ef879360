"""Rare events, and the same checks on a method that makes no allowance for them."""

import dataclasses

import numpy as np
import pytest
from rare_problems import CASES, beside_a_parameter, flag, flag_from_the_solver, penalty
from verdicts import is_right, limit

import tiltwise as tw
from tiltwise.methods.adaptive.rarities import Rarities

RUNS = 8

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::tiltwise.AccuracyWarning"),
]


def errors_hold(case, **goal):
    """False alarms: 1e-4. A run may end unconverged, if it meets a huge jump just once."""
    results = [tw.estimate(case.problem, rng=seed, **goal) for seed in range(RUNS)]
    reach = limit(RUNS * case.mean.size)
    holds = all((np.abs(r.mean - case.mean) < reach * r.error).all() for r in results)
    return holds and sum(result.converged for result in results) >= RUNS / 2


@pytest.mark.parametrize("name", CASES)
def test_the_error_bar_covers_an_event_too_rare_to_sample(name):
    assert errors_hold(CASES[name]())


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"flag_that_coarse_levels_miss"}))
def test_that_check_catches_a_method_that_trusts_its_sample(name, monkeypatch):
    monkeypatch.setattr(Rarities, "allow_for", lambda self, summary, count: summary)
    assert not errors_hold(CASES[name]())


@pytest.mark.parametrize("levels", [1, 3])
def test_only_the_finest_level_bounds_a_flag_that_the_solver_raises(levels):
    result = tw.estimate(flag_from_the_solver(levels=levels).problem, atol=0.01, rng=0)
    assert result.converged and result.error[1] > 1 / result.terms[-1].samples


@pytest.mark.parametrize(
    ("case", "goal"), [(flag(), {"rtol": 0.3}), (penalty(3.3, 500), {"atol": 0.1})]
)
def test_a_tolerance_that_needs_the_event_waits_for_it(case, goal):
    result = tw.estimate(case.problem, rng=0, **goal)
    assert is_right(result, case) and result.error[1] < case.mean[1] / 2


@pytest.mark.parametrize("case", [flag(5.5), flag_from_the_solver(4.5)])
def test_an_unseen_event_meets_no_relative_tolerance(case):
    """One run in ten meets such an event after all, and then pursues it to the end of its work."""
    results = [tw.estimate(case.problem, rtol=0.1, max_work=1e6, rng=seed) for seed in range(5)]
    assert not any(result.converged for result in results)
    assert sum("rare event" in result.reason for result in results) >= 3


def test_a_map_of_chances_costs_little_more_than_the_parameters():
    problem = CASES["map_of_chances"]().problem
    result = tw.estimate(problem, rng=0)
    plain = tw.estimate(dataclasses.replace(problem, quantity=None), rng=0)
    assert result.converged and result.ledger.work < 2 * plain.ledger.work


def test_boundary_values_and_conserved_sums_stay_exact():
    def field(x, below):
        return np.c_[0 * x, 0.3 + x, 0.7 - x, 0 * x + 1]

    def read(x, outputs):
        return np.c_[outputs[:, 0], outputs[:, 1] + outputs[:, 2], outputs[:, 3]]

    case = beside_a_parameter(read, np.array([0, 1, 1]), np.array([0, 1, 1]), field)
    result = tw.estimate(case.problem, rtol=0.01, rng=0)
    assert result.converged and result.error[1:].max() < 1e-12
    assert result.mean[1:] == pytest.approx(case.mean[1:], abs=1e-12)


@pytest.mark.parametrize("vectorized", [True, False])
def test_a_solver_that_fails_only_far_beyond_the_posterior_stops_no_run(vectorized):
    def forward(x, level):
        if (np.abs(x) > 5.5).any():
            raise ArithmeticError("out of range")
        return x

    problem = tw.Problem(
        prior=flag().problem.prior,
        forward=forward,
        likelihood=tw.Gaussian([1.0], sd=0.2, observed=[0]),
        quantity=lambda x, outputs: outputs[..., 1],
        vectorized=vectorized,
    )
    result = tw.estimate(problem, rng=0)
    assert result.converged and result.ledger.phases["pilots"].failures.sum() > 0
