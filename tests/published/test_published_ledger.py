"""The ledger against the paper's solve counts, and its settings against the paper's formulas."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from published_cases import LEVELS, METHODS, run

import tiltwise as tw


def adaptive_sweeps(ess):
    return round(30 - 27 * np.clip(np.log(ess / 0.05) / np.log(10), 0, 1))


def solves_after_weighing(name, ess, last, needs_outputs):
    """Level-l solves beyond N_{l−1}, in multiples of N_l."""
    if name == "LightSB":
        return int(needs_outputs or not last)
    if name == "no fine sweeps" and ess >= 0.5:
        return int(needs_outputs or not last)
    if name == "MLSMC" or (name == "transport where low" and ess >= 0.5):
        return 0 if last else 3
    if name == "adaptive MLSMC":
        return 0 if last else adaptive_sweeps(ess)
    return 1 + adaptive_sweeps(ess)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    name=st.sampled_from(list(METHODS)),
    sizes=st.lists(st.integers(30, 300), min_size=1, max_size=LEVELS),
    error=st.floats(0, 0.6),
    needs_outputs=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_ledger_equals_the_solve_counts(name, sizes, error, needs_outputs, seed):
    sizes, seen = sorted(sizes, reverse=True), Counter()

    def forward(x, level):
        seen[level] += len(x)
        return x + error / 2**level

    def quantity(x, outputs):
        return (outputs if needs_outputs else x)[:, 0]

    method = METHODS[name](sizes, **({} if "MLSMC" in name else {"iterations": [10]}))
    result = run(method, seed, forward=forward, quantity=quantity)
    ledger, top = result.ledger, len(sizes) - 1
    steps, spare = divmod(ledger.solves[0] - sizes[0], 5 * sizes[0])
    assert steps >= 1 and spare == 0
    expected = [seen[0]] + [0] * (LEVELS - 1)
    for level, term in enumerate(result.terms[1:], start=1):
        each = solves_after_weighing(name, term.ess, level == top, needs_outputs)
        expected[level] = sizes[level - 1] + each * sizes[level]
    assert ledger.solves.tolist() == expected == [seen[level] for level in range(LEVELS)]
    assert ledger.work == np.dot(expected, 4.0 ** np.arange(LEVELS))
    assert ledger.phases["level 0"].work == seen[0]


def test_ledger_splits_time_into_solves_fits_and_moves():
    ledger = run(METHODS["TransportMH"]([300, 100])).ledger
    phases = ledger.phases
    assert list(phases) == ["level 0", "weights", "fits", "transport", "moves"]
    assert (phases["weights"].solves[1], phases["transport"].solves[1]) == (300, 100)
    assert phases["fits"].seconds > phases["fits"].solver_seconds == phases["fits"].work == 0
    assert phases["moves"].seconds > phases["moves"].solver_seconds > 0
    assert ledger.seconds == pytest.approx(sum(phase.seconds for phase in phases.values()))


@pytest.mark.parametrize(
    ("level", "ess", "epsilon", "iterations", "sweeps", "tau"),
    [
        (1, 0.01, 0.05, 1000, 30, 0),
        (2, 0.05 * 10 ** (1 / 3), 0.0125, 1000, 21, 1 / 3),
        (4, 0.5, 0.05 / 64, 300, 3, 1),
        (9, 1.0, 1e-5, 100, 3, 1),
    ],
)
def test_defaults_are_the_papers_settings(level, ess, epsilon, iterations, sweeps, tau):
    def rho(epsilon):
        return (np.sqrt(epsilon**2 + 4) - epsilon) / 2

    plan = tw.TransportMH([10]).plan(level, ess)
    assert plan.training == tw.LightSB([10]).plan(level, ess).training
    assert (plan.training.epsilon, plan.training.iterations) == (epsilon, iterations)
    assert plan.training.rate == pytest.approx(0.01 * epsilon / 0.05)
    assert plan.sweeps == tw.MLSMC([10], adaptive_sweeps=True).plan(level, ess).sweeps == sweeps
    assert plan.step**2 == pytest.approx(0.36 ** (1 - tau) * (1 - rho(epsilon) ** 2) ** tau)
    assert tw.MLSMC([10]).plan(level, ess).step ** 2 == pytest.approx(1 - rho(0.5) ** 2)


def test_size_rule():
    elliptic = tw.level_sizes(24666, 9, variance_rate=2, cost_rate=1)
    assert elliptic == [24666, 8721, 3084, 1091, 386, 137, 100, 100, 100]
    darcy = tw.level_sizes(20000, 6, variance_rate=4, cost_rate=2.5)
    assert darcy == [20000, 2103, 221, 100, 100, 100]
    assert tw.level_sizes(50, 3, variance_rate=4, cost_rate=3) == [50, 50, 50]
