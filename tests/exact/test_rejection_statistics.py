"""The theorem's conclusions, checked statistically on the real sampler and on wrong ones."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from rejection_models import (
    CORRELATED,
    Finite,
    assert_binomial,
    check_acceptance,
    check_all,
    check_charge,
    check_failure_prefix,
    check_law,
    continuous_models,
    examples,
    finite_models,
    pooled,
)
from scipy import stats

import tiltwise as tw
from tiltwise.exact import attempts, tally
from tiltwise.exact.poisson import poisson

SEEDS = st.integers(0, 2**32)
SIZE = 20_000


@examples(80)
@given(finite_models(), st.booleans(), SEEDS)
@example(CORRELATED, True, 0)
@example(Finite([1], [-1.5], 1.5, [[-1.5, -1.5]], [0]), True, 0)  # W = −B: only N = 0 accepts
@example(Finite([1], [-1.5], 1.5, [[1.5, 1.5]], [0]), True, 0)  # W = B: everything accepts
@example(Finite([1, 1], [-2.0, 0.0], 0.0, [[-2.0, 0.0], [0.0, 0.0]], [0.5, 0]), True, 0)  # N = 0
@example(Finite([1, 1], [-40.0] * 2, 40.0, [[39, 39.5], [38, 40]], [0.5, 0.2]), True, 0)  # large B
def test_theorem_holds_on_finite_spaces(model, short_circuit, seed):
    check_all(model, model.sample(SIZE, rng=seed, short_circuit=short_circuit))


@examples(50)
@given(continuous_models(), st.booleans(), SEEDS)
def test_theorem_holds_on_continuous_spaces(model, short_circuit, seed):
    check_all(model, model.sample(SIZE, rng=seed, short_circuit=short_circuit))


@examples(20)
@given(continuous_models(), continuous_models(), st.booleans(), SEEDS)
def test_theorem_holds_for_each_state(first, second, short_circuit, seed):
    """State 0 has the first model. State 1 has the second, with its proposals moved by 100."""

    def per_state(states, x, evaluate):
        zero, one = evaluate(first, x) - first.high, evaluate(second, x - 100) - second.high
        return np.where(states == 0, zero, one)

    states = np.random.default_rng(seed).integers(2, size=SIZE)
    draws = tw.poisson_rejection(
        lambda s, rng: 100 * s + rng.standard_normal(len(s)),
        lambda s, x, rng: per_state(s, x, lambda model, y: model.estimate(y, rng)),
        (lambda s, x: per_state(s, x, lambda model, y: model.low(y)), 0),
        given=states, rng=seed + 1, short_circuit=short_circuit,
    )  # fmt: skip
    for state, model in enumerate([first, second]):
        own = states == state
        values = draws.values[own] - 100 * state
        check_all(model, tw.Draws(values, draws.attempts[own], draws.charge[own], 0))


def test_mean_charge_is_2b_over_p_and_meets_its_bound_at_the_worst_w():
    worst = Finite([1], [-1.0], 1.0, [[-1.0, -1.0]], [0])
    for model in worst, CORRELATED:
        charge = model.sample(10**6, rng=0).charge
        expected = tw.theory.expected_charge(model.accepted_mass.sum(), 1)
        assert abs(charge.mean() - expected) < 6.2 * stats.sem(charge)  # false alarms: 10⁻⁹
    assert tw.theory.expected_charge(worst.accepted_mass[0], 1) == pytest.approx(2 * np.e**2)


def test_single_draws_are_unbiased_though_batches_leave_surplus():
    model = Finite([3, 1], [-2.0, -2.0], 2.0, [[-2.0, 2.0]] * 2, [0.05, 0.4])
    rng = np.random.default_rng(0)
    runs = [model.sample(1, rng=rng, short_circuit=False) for _ in range(2000)]
    draws = pooled(runs)
    check_all(model, draws)
    assert draws.charge.sum() < draws.calls < 1.1 * draws.charge.sum()


def test_splitting_batches_to_save_memory_is_unbiased(monkeypatch):
    monkeypatch.setattr(attempts, "MAX_ESTIMATES", 100)
    check_all(CORRELATED, CORRELATED.sample(SIZE, rng=0))


@pytest.mark.parametrize("max_attempts", [1, None])
def test_runs_that_stay_within_a_limit_are_unbiased(monkeypatch, max_attempts):
    monkeypatch.setattr(tally, "MAX_CHARGE", 0.5)  # counting the accepted N would favour atom 0
    rng, runs = np.random.default_rng(0), []
    for _ in range(2000):
        with suppress(tw.RunError):
            runs.append(CORRELATED.sample(1, rng=rng, max_attempts=max_attempts))
    assert_binomial("finished", len(runs), 2000, CORRELATED.accepted_mass.sum())
    check_law(CORRELATED, pooled(runs))


def test_a_proposal_with_its_own_generator_and_the_same_seed_is_independent_of_n_and_u():
    model = Finite([1, 1], [-1.0, -1.1], 0.0, [[-1, -1], [-1, -1]], [0, 0])

    def draw(seed):
        own = np.random.default_rng(seed)
        return tw.poisson_rejection(
            lambda n, rng: model.propose(n, own), model.estimate, model.bound, rng=seed
        )

    check_all(model, pooled([draw(seed) for seed in range(1000)]))


@pytest.mark.parametrize("rate", [1e-4, 0.3, 6.0, 64.0, 65.0])
def test_counts_are_poisson(rate):
    n, k = 10**6, np.arange(200)
    counts = np.bincount(poisson(rate, n, np.random.default_rng(0)), minlength=200)
    assert_binomial("counts", counts, n, stats.poisson.pmf(k, rate))


def plain_sampler(model, flaw):
    """A separate, simple sampler for B = 1, with one mistake or none."""
    rng, n = np.random.default_rng(0), 10 * SIZE
    x, counts = model.propose(n, rng), rng.poisson(1 if flaw == "rate B" else 2, n)
    w = np.array([model.estimate(x, rng) for _ in range(counts.max())])
    factors = (1 + (w[0] if flaw == "one estimate reused" else w)) / 2
    products = np.where(np.arange(len(w))[:, None] < counts, factors, 1).prod(axis=0)
    wins = np.flatnonzero(1 - rng.random(n) <= products)
    tries, charge = np.diff(wins, prepend=-1), np.diff(counts.cumsum()[wins], prepend=0)
    if flaw == "success uncharged":
        charge -= counts[wins]
    order = np.arange(len(wins))
    if flaw == "fastest kept":
        order = np.argsort(counts[wins], kind="stable")
    kept = order[:SIZE]
    return tw.Draws(x[wins][kept], tries[kept], charge[kept], 0)


def test_the_plain_sampler_passes_without_a_flaw():
    check_all(CORRELATED, plain_sampler(CORRELATED, flaw=None))


@pytest.mark.parametrize(
    ("flaw", "check"),
    [
        ("rate B", check_acceptance),
        ("rate B", check_law),
        ("rate B", check_failure_prefix),
        ("rate B", check_charge),
        ("success uncharged", check_charge),
        ("one estimate reused", check_acceptance),
        ("one estimate reused", check_law),
        ("one estimate reused", check_failure_prefix),
        ("fastest kept", check_law),
        ("fastest kept", check_charge),
    ],
)
def test_the_checks_catch_wrong_samplers(flaw, check):
    draws = plain_sampler(CORRELATED, flaw)
    with pytest.raises(AssertionError, match="saw"):
        check(CORRELATED, draws)
