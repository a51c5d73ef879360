"""Rare events, and the same checks on a method that makes no allowance for them."""

import dataclasses

import numpy as np
import pytest
from hard_problems import model
from known_answers import Case
from rare_problems import CASES, beside_a_parameter, flag, flag_from_the_solver, penalty
from scipy import stats
from verdicts import is_right, limit

import tiltwise as tw
from tiltwise.methods.adaptive.explore import Explorer
from tiltwise.methods.adaptive.rarities import Rarities

RUNS = 8

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::tiltwise.AccuracyWarning"),
]


def errors_hold(case, **goal):
    """False alarms: 1e-3. Up to 40% of runs meet a huge jump too seldom to converge."""
    results = [tw.estimate(case.problem, rng=seed, **goal) for seed in range(RUNS)]
    reach = limit(RUNS * case.mean.size)
    holds = all((np.abs(r.mean - case.mean) < reach * r.error).all() for r in results)
    return holds and any(result.converged for result in results)


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"faint_mirror_image"}))
def test_the_error_bar_covers_an_event_too_rare_to_sample(name):
    assert errors_hold(CASES[name]())


@pytest.mark.parametrize(
    "name", sorted(CASES.keys() - {"flag_that_coarse_levels_miss", "faint_mirror_image"})
)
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


def test_a_faint_mode_that_decides_the_quantity_is_mostly_found(monkeypatch):
    """It is missed in about 5% of runs, so over 5 misses in 16 have a chance under 1e-4."""

    def misses():
        return sum(not is_right(tw.estimate(case.problem, rng=seed), case) for seed in range(16))

    case = CASES["faint_mirror_image"]()
    assert misses() <= 5
    monkeypatch.setattr(Explorer, "follow", lambda self, clues: False)
    assert misses() > 5


def test_a_penalty_on_several_conditions_at_once_is_allowed_for():
    def cost(x, outputs):
        return x[:, 0] + 1e4 * (x[:, 1:] > stats.norm.isf(0.1)).all(axis=1)

    problem = model(lambda x, level: x[:, :1], [1.0], 0.2, dimension=5, quantity=cost)
    assert errors_hold(Case(problem, np.array(1 / 1.04 + 1), np.array(100), np.nan))


def two_modes_and_a_steep_forecast():
    return model(lambda x, level: x[:, :1] ** 2, [1.0], 0.1, quantity=lambda x, y: np.exp(4 * y))


def coarse_level_unstable_far_out():
    def euler(x, level):
        steps = 20 * 2**level
        return np.c_[x[:, 0], (1 - 1.5 * np.exp(1 + 0.4 * x[:, 1]) / steps) ** steps]

    likelihood = tw.Gaussian([1.0], sd=0.2, observed=[0])
    return model(euler, [0], 1, likelihood=likelihood, quantity=lambda x, y: y[:, 1])


def field_with_poles_five_deviations_out():
    depths = np.linspace(5, 7, 300)
    return dataclasses.replace(flag().problem, quantity=lambda x, y: 1 / (depths + y[:, 1:]))


@pytest.mark.parametrize(
    "make",
    [
        two_modes_and_a_steep_forecast,
        coarse_level_unstable_far_out,
        field_with_poles_five_deviations_out,
    ],
)
def test_huge_values_that_the_posterior_rules_out_hold_no_run_up(make):
    results = [tw.estimate(make(), rng=seed) for seed in range(4)]
    assert all(result.converged and result.ledger.work < 1e4 for result in results)


def test_a_quantity_may_return_nothing_far_beyond_the_posterior():
    problem = dataclasses.replace(
        flag().problem,
        forward=lambda x, level: x,
        quantity=lambda x, outputs: outputs[1] if abs(outputs[1]) < 5.5 else None,
        vectorized=False,
    )
    assert tw.estimate(problem, rng=0).converged


def test_solves_that_return_too_little_hide_no_event_elsewhere():
    def forward(x, level):
        return x[:1] if x[1] < -5.5 else x

    def cost(x, outputs):
        return outputs[1] + 1e4 * (outputs[1] > 3.7)

    case = penalty()
    problem = dataclasses.replace(
        case.problem, forward=forward, quantity=cost, vectorized=False, levels=1
    )
    result = tw.estimate(problem, rng=0, max_work=5000)
    assert abs(result.mean - case.mean[1]) < limit(1) * result.error


def test_a_constant_that_depends_on_the_level_is_still_a_constant():
    """The coarsest level is useless, so the prior's draws are at a level below the base."""

    def forward(x, level):
        return np.c_[x[:, 0] if level else np.sin(40 * x[:, 0]), 0 * x[:, 0] + 1 + 0.1 / 4**level]

    likelihood = tw.Gaussian([1.0], sd=0.2, observed=[0])
    problem = model(forward, [0], 1, likelihood=likelihood, quantity=lambda x, outputs: outputs)
    assert tw.estimate(problem, rng=0).error[1] < 1e-10


def test_a_small_budget_is_not_all_spent_on_looking_for_events():
    problem = model(
        lambda x, level: x[:, :1], [1.0], 0.2, levels=1, quantity=lambda x, y: x * [1, 0]
    )
    assert tw.estimate(problem, max_work=1200, rng=0).converged


@pytest.mark.parametrize("name", ["flag", "excess", "rare_overflow", "flag_from_the_solver"])
def test_an_unseen_step_is_within_the_default_goal(name):
    assert is_right(tw.estimate(CASES[name]().problem, rng=0), CASES[name]())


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


@pytest.mark.parametrize("gives_up", [lambda x: 1 / 0, lambda x: x[..., :1]])
@pytest.mark.parametrize("vectorized", [True, False])
def test_a_solver_that_fails_only_far_beyond_the_posterior_stops_no_run(vectorized, gives_up):
    def forward(x, level):
        return gives_up(x) if (np.abs(x) > 5.5).any() else x

    problem = tw.Problem(
        prior=flag().problem.prior,
        forward=forward,
        likelihood=tw.Gaussian([1.0], sd=0.2, observed=[0]),
        quantity=lambda x, outputs: outputs[..., 1],
        vectorized=vectorized,
    )
    result = tw.estimate(problem, rng=0)
    assert result.converged and result.ledger.phases["pilots"].failures.sum() > 0
