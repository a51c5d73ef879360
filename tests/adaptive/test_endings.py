"""A run ends, counts what it spent, repeats itself, and says when it falls short."""

import dataclasses
from collections import Counter

import numpy as np
import pytest
from hard_problems import CASES, model
from scipy import stats
from unseen_problems import drug_absorption

import tiltwise as tw
from tiltwise.methods.adaptive.production import Production

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def toy(**changes):
    def forward(x, level):
        return x[:, :1] + 0.2 * np.sin(3 * x[:, :1]) / 4**level

    return dataclasses.replace(model(forward, [1.0], 0.2), **changes)


def falls_short(problem, reason, **goal):
    with pytest.warns(tw.AccuracyWarning, match=reason):
        result = tw.estimate(problem, rng=0, **goal)
    assert not result.converged and reason in result.reason
    assert np.isfinite(result.mean).all()
    return result


def recorded(problem):
    solves = []

    def forward(x, level):
        solves.extend((level, *row) for row in x)
        return problem.forward(x, level)

    return dataclasses.replace(problem, forward=forward), solves


@pytest.mark.parametrize("name", ["linear", "wavy_ridge", "coarse_failures", "misleading_coarse"])
def test_ledger_counts_every_solve(name):
    problem, solves = recorded(CASES[name]().problem)
    ledger = tw.estimate(problem, rng=0).ledger
    counts = Counter(solve[0] for solve in solves)
    assert ledger.solves.tolist() == [counts[level] for level in range(problem.levels)]
    assert ledger.solves[-1] > 0 and ledger.work == ledger.solves @ problem.costs
    assert sum(phase.work for phase in ledger.phases.values()) == ledger.work


def test_a_small_sample_takes_few_requests_so_many_workers_stay_busy(monkeypatch):
    step, steps = Production.step, []
    monkeypatch.setattr(Production, "step", lambda *arguments: steps.append(step(*arguments)))
    assert tw.estimate(toy(), rng=0).converged
    assert len(steps) <= 6


def test_a_seed_gives_the_same_bits_and_another_does_not():
    first, again, other = (tw.estimate(toy(), rng=seed) for seed in (3, 3, 4))
    assert first.mean.tobytes() == again.mean.tobytes() != other.mean.tobytes()
    assert first.log_evidence == again.log_evidence


def test_a_tighter_run_extends_a_looser_one():
    problem, solves = recorded(toy())
    tw.estimate(problem, atol=0.01, rng=0)
    looser, solves[:] = solves.copy(), []
    tw.estimate(problem, atol=0.004, rng=0)
    assert len(solves) > len(looser) and solves[: len(looser)] == looser


@pytest.mark.parametrize("max_work", [30, 100, 600, 900, 1300, 1700, 3000, 20_000])
@pytest.mark.parametrize("name", ["linear", "wavy_ridge", "coarse_failures"])
def test_max_work_is_never_passed_and_the_error_bar_still_holds(name, max_work):
    case = CASES[name]()
    result = falls_short(case.problem, "max_work", atol=1e-7, max_work=max_work)
    assert result.ledger.work <= max_work
    if max_work >= 100:
        assert (np.abs(result.mean - case.mean) < 8 * result.error).all()  # false alarms: 1e-4


def test_one_solve_is_the_least_budget():
    assert falls_short(toy(), "max_work", max_work=1).ledger.work == 1
    with pytest.raises(ValueError, match="max_work"):
        tw.estimate(toy(), max_work=0.5)


@pytest.mark.parametrize("rtol", [1e-3, 0.05, 0.9])
def test_rtol_on_a_mean_of_zero(rtol):
    falls_short(toy(quantity=lambda x, outputs: x[:, 1]), "give atol", rtol=rtol)


def test_a_tolerance_out_of_reach_stops_early_with_a_projection():
    result = falls_short(toy(quantity=lambda x, outputs: x[:, 0]), "projected work", rtol=1e-9)
    assert result.ledger.work < 2 * tw.estimate(toy(), rng=0).ledger.work


def test_data_beyond_all_reach_of_the_prior():
    falls_short(toy(likelihood=tw.Gaussian([1e6], sd=0.5), levels=1), "did not reach the posterior")


def test_failures_that_an_emulator_cannot_see_do_not_restart_a_run_without_end():
    problem = model(lambda x, level: np.where(x > 0, np.nan, x), [1.0], 0.5, 1, levels=1)
    result = tw.estimate(dataclasses.replace(problem, on_failure="reject"), rng=0, max_work=1e5)
    truth = stats.truncnorm(-np.inf, -0.8 / 0.2**0.5, 0.8, 0.2**0.5).mean()
    assert result.converged and abs(result.mean[0] - truth) < 6.2 * result.error[0]  # 1e-4


def test_a_quantity_with_no_mean_does_not_converge():
    falls_short(toy(quantity=lambda x, outputs: np.exp(x[:, 1] ** 2)), "heavy tails")
    falls_short(toy(quantity=lambda x, outputs: np.c_[x, np.exp(x[:, 1] ** 2)]), "heavy tails")


def test_an_event_that_was_never_seen_is_not_called_impossible():
    rare = toy(quantity=lambda x, outputs: x[:, 1] > 6)
    falls_short(rare, "rare event")
    result = tw.estimate(rare, atol=1e-3, rng=0)
    assert result.converged and result.mean == 0 and result.error > stats.norm.sf(6)


def test_a_constant_component_does_not_hold_a_run_up():
    def quantity(x, outputs):
        return np.stack([x[:, 0], 0 * x[:, 0], 0 * x[:, 0] + 0.1], axis=1)

    result = tw.estimate(toy(quantity=quantity), rng=0)
    assert result.converged and result.mean[1:] == pytest.approx([0, 0.1], abs=1e-15)


@pytest.mark.filterwarnings("ignore::tiltwise.AccuracyWarning")
@pytest.mark.parametrize("seed", range(4))
def test_an_emulator_that_runs_away_takes_no_solver_with_it(seed):
    """A polynomial fitted to this log likelihood rises without end."""
    inner, farthest = drug_absorption().problem, []

    def forward(z, level):
        farthest.append(np.abs(z).max())
        x = inner.prior_map(z)
        return inner.likelihood(x, inner.forward(x, inner.finest))[:, None]

    problem = model(forward, [0], 1, 3, levels=1, likelihood=lambda z, outputs: outputs[:, 0])
    tw.estimate(problem, rng=seed, max_work=2e4)
    assert max(farthest) < 12
