"""Thresholds that move with the level, and the same checks on methods that don't look for them."""

import dataclasses
from functools import cache

import numpy as np
import pytest
from cliff_problems import CASES, SHRINKING, step, switch, with_sensors
from hard_problems import linear
from scipy import stats
from verdicts import FALSE_ALARM, is_right

import tiltwise as tw
from tiltwise.methods.adaptive import production, seams
from tiltwise.methods.adaptive.cliffs import Cliffs
from tiltwise.methods.adaptive.rarities import Rarities
from tiltwise.problems import BENCHMARKS

RUNS = 16

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@cache
def case_of(name):
    return CASES[name]()


def is_always_right(case):
    return all(is_right(tw.estimate(case.problem, rng=seed), case) for seed in range(RUNS))


@pytest.mark.parametrize("name", CASES)
def test_the_posterior_has_the_finest_level_s_threshold(name):
    assert is_always_right(case_of(name))


@pytest.mark.filterwarnings("ignore::tiltwise.AccuracyWarning")
@pytest.mark.parametrize("name", sorted(CASES.keys() - {"saturated_sensor"}))
def test_that_check_catches_a_method_that_looks_for_no_cliffs(name, monkeypatch):
    monkeypatch.setattr(Cliffs, "look", lambda *arguments: None)
    monkeypatch.setattr(Rarities, "allow_for", lambda self, summary, count: summary)
    assert not is_always_right(case_of(name))


def test_a_hard_edge_elsewhere_hides_no_cliff():
    case = case_of("tipping_point")

    def likelihood(x, outputs):
        return np.where(x[:, 0] < -2, -np.inf, case.problem.likelihood(x, outputs))

    problem = dataclasses.replace(case.problem, likelihood=likelihood)
    assert is_always_right(dataclasses.replace(case, problem=problem))


def test_a_cliff_that_only_a_later_review_sees_is_acted_on(monkeypatch):
    look, looks = Cliffs.look, []

    def blind_at_first(self, *arguments):
        if looks:
            look(self, *arguments)
        looks.append(self.moved)

    monkeypatch.setattr(Cliffs, "look", blind_at_first)
    case = case_of("runaway_at_the_finest_level")
    result = tw.estimate(case.problem, atol=0.003 * case.sd.max(), rng=0)
    assert looks == [False, True]
    assert is_right(result, case)


def test_what_the_pilots_miss_at_one_level_is_sought_at_the_next(monkeypatch):
    """A step this low is sampled on both sides, and often shows first in the sample itself."""

    def errors_hold(runs=40):
        results = [tw.estimate(case.problem, rng=seed) for seed in range(runs)]
        misses = [(result.mean - case.mean) / result.error for result in results]
        return np.square(misses).sum() < stats.chi2.isf(FALSE_ALARM, runs)

    monkeypatch.setattr(Cliffs, "look", lambda *arguments: None)
    case = with_sensors(switch(step(1.2), 1.5 - SHRINKING), 1)
    assert errors_hold()
    monkeypatch.setattr(production, "_RECURS", 0)
    assert not errors_hold()


@pytest.mark.parametrize("problem", [linear().problem, BENCHMARKS["navier-stokes"].problem()])
def test_a_smooth_model_is_not_taken_for_one_with_cliffs(problem):
    assert tw.estimate(problem, rng=0).terms[-1].samples < 16


@pytest.mark.parametrize(
    ("shape", "is_seam"),
    [
        (lambda t: t**2 + (t > 0.43), True),
        (lambda t: np.sin(t) + 3 * np.maximum(t - 0.43, 0), True),
        (lambda t: np.tanh(50 * (t - 0.43)), True),
        (lambda t: np.exp(30 * t), False),
        (lambda t: np.sin(8 * t), False),
        (lambda t: 0 * t, False),
    ],
)
def test_jumps_and_kinks_are_seams_and_smooth_bends_are_not(shape, is_seam):
    t = np.linspace(0, 1, 16)
    found = t[seams._spikes(shape(t)[None, :, None])[0, :, 0] != 0]
    assert found == pytest.approx([0.43] * is_seam, abs=t[1])
