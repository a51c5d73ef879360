"""Checks without sampling error: decisions against rationals, and laws against mpmath."""

import math
from fractions import Fraction
from itertools import count

import mpmath as mp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from rejection_models import CORRELATED, examples, finite_models
from transcript_rules import exact_decision

import tiltwise as tw
from tiltwise.exact import poisson
from tiltwise.exact.attempts import Attempts
from tiltwise.exact.rejection import decide
from tiltwise.exact.target import Target

GRID = 2**53  # U is one of 1/GRID, 2/GRID, …, 1


def run_decide(w, counts, low, high, u, short_circuit):
    """The real decisions for attempts whose estimates are the rows of `w`."""
    used = np.zeros(len(w), dtype=int)

    def estimate(rows, rng):
        steps = used[rows] + np.arange(len(rows)) - rows.searchsorted(rows)
        np.add.at(used, rows, 1)
        return w[rows, steps]

    target, rows = Target(print, estimate, 1, None, 0), np.arange(len(w))
    attempts = Attempts(0 * rows, rows, np.full(len(w), low), high, np.array(counts), np.array(u))
    decide(target, attempts, short_circuit)
    assert np.array_equal(attempts.calls, used)
    return attempts


@st.composite
def close_calls(draw):
    """Bounds, estimates, and a U within a few doubles of one of the running products."""
    scale = draw(st.sampled_from([1.0, 1.0, 1e-320, 1e-150, 1e5]))
    low = scale * draw(st.floats(-2, 1) | st.just(-1))
    high = low + scale * draw(st.floats(0.01, 3) | st.just(2))
    near_high = st.floats(high - (high - low) / 16, high)
    values = st.floats(low, high) | near_high | st.sampled_from([low, high, (low + high) / 2])
    w = draw(st.lists(values, max_size=8) | st.lists(near_high, max_size=60))
    product = math.prod(
        (Fraction(v) - Fraction(low)) / (Fraction(high) - Fraction(low))
        for v in w[: draw(st.integers(0, len(w)))]
    )
    u = float(product) + draw(st.integers(-3, 3)) * math.ulp(float(product))
    return low, high, w, min(1.0, max(u, 1 / GRID))


@examples(600)
@given(close_calls(), st.booleans())
@example((-1.0, 1.0, [0.0] * 53, 1 / GRID), True)  # a tie at the least U
@example((-1.0, 1.0, [0.0] * 2000, 1 / GRID), False)  # the product underflows
@example((0.0, 1.0, [5e-324, 1.0], 1 / GRID), False)  # so does a factor
@example((-1.0, 1e-20, [0.0, 0.0], 1.0), True)  # the factor rounds to 1, but is less
@example((-1.0, 1.0, [1.0] * 100, 1.0), True)
def test_decisions_and_stopping_points_equal_the_rational_ones(case, short_circuit):
    low, high, w, u = case
    attempts = run_decide(np.array([w]), [len(w)], low, high, [u], short_circuit)
    accepted, stop = exact_decision(low, high, w, u)
    assert attempts.accepted[0] == accepted
    assert attempts.estimates(0) == (w[:stop] if short_circuit else w)


def count_law(rate):
    """The law of N that the sampler's table gives."""
    tails = poisson.table(rate)[0][::-1]
    return -np.diff(tails, prepend=1)


@examples(40)
@given(st.floats(1e-300, poisson.MAX_TABLE_RATE))
@example(poisson.MAX_TABLE_RATE)
def test_the_table_holds_the_poisson_law(rate):
    exact = [mp.exp(-rate) * mp.mpf(rate) ** k / mp.factorial(k) for k in range(200)]
    assert mp.fsum(abs(a - b) for a, b in zip(count_law(rate), exact, strict=True)) < 1e-13
    tails, count_in_cell = poisson.table(rate)
    settled = np.flatnonzero(count_in_cell != poisson.UNSETTLED)
    for edge in settled, settled + 1:
        above = (tails > edge[:, None] / poisson.CELLS).sum(axis=1)
        assert np.array_equal(above, count_in_cell[settled])


def measured_attempt(model, atom):
    """P(accept), E[N; accept] and E[N] at one atom, from the real decisions.

    Lists each N and each number of second values among its estimates, and finds by bisection how
    many of the possible U the sampler accepts. N > 30 has probability below 10⁻¹⁶.
    """
    n, seconds = np.tril_indices(31)
    low, (first, second), chance = model.lows[atom], model.pairs[atom], model.chances[atom]
    weight = count_law(model.high - low)[n] * [
        math.comb(a, b) * chance**b * (1 - chance) ** (a - b)
        for a, b in zip(n, seconds, strict=True)
    ]
    if low == model.high:
        n = 0 * n
    w = np.where(np.arange(30) < seconds[:, None], second, first)
    accepted_up_to = np.zeros(len(n), dtype=int)
    for bit in range(52, 9, -1):  # to within 2⁻⁴³; closer calls have their own test
        trial = accepted_up_to + 2**bit
        accepted = run_decide(w, n, low, model.high, trial / GRID, True).accepted
        accepted_up_to = np.where(accepted, trial, accepted_up_to)
    accepts = weight * (accepted_up_to / GRID)
    return accepts.sum(), accepts @ n, weight @ n


@examples(25)
@given(finite_models())
@example(CORRELATED)
def test_the_real_decisions_sum_to_the_theorem(model):
    acceptance, charge_if_accepted, charge = np.transpose(
        [measured_attempt(model, i) for i in model.x]
    )
    with mp.workdps(40):
        w = [a + c * (mp.mpf(b) - a) for (a, b), c in zip(model.pairs, model.chances, strict=True)]
        exact = np.array([mp.exp(mean - model.high) for mean in w])
        tilted = model.q * np.array([mp.exp(mean) for mean in w])
        exact_p, rates = model.q @ exact, [mp.mpf(model.high) - low for low in model.lows]
        expected_charge = model.q @ rates / exact_p

    def close(value):
        return pytest.approx(np.array(value, dtype=float), rel=1e-10, abs=1e-11)

    # The first success is attempt k + 1 with chance (1 − p)ᵏ·p: sum over k.
    p, k = model.q @ acceptance, np.arange(3000)
    prefix, rejected_charge = (1 - p) ** k, model.q @ (charge - charge_if_accepted)
    mean_charge = (model.q @ charge_if_accepted) * prefix.sum()
    mean_charge += rejected_charge * p * (k[1:] @ prefix[:-1])

    assert acceptance == close(exact)
    assert prefix.sum() * model.q * acceptance == close(tilted / tilted.sum())
    assert prefix[:20] == close([(1 - exact_p) ** n for n in range(20)])
    assert mean_charge == close(expected_charge)
    widest = min(model.lows), model.high
    assert p >= tw.theory.acceptance_bound(widest) * (1 - 1e-10)
    assert mean_charge <= tw.theory.charge_bound(widest) * (1 + 1e-10) + 1e-11


@examples(60)
@given(st.integers(1, 3000), st.floats(0.01, 2), st.integers(0, 2**32))
def test_draws_are_the_first_successes_in_stream_order_and_the_accounts_add_up(size, bound, seed):
    """Proposals are serial numbers, and W = ±B shows the outcome of each attempt."""
    serials, seen, failed = count(), [], set()

    def estimate(x, rng):
        w = rng.choice([-bound, bound], len(x))
        seen.extend(x)
        failed.update(x[w < 0])
        return w

    def propose(n, rng):
        return np.fromiter(serials, int, n)

    draws = tw.poisson_rejection(propose, estimate, bound, size, rng=seed, short_circuit=False)
    made = next(serials)
    assert draws.values.tolist() == [i for i in range(made) if i not in failed][:size]
    assert np.array_equal(draws.attempts.cumsum(), draws.values + 1)
    assert np.array_equal(
        draws.charge.cumsum(), np.searchsorted(sorted(seen), draws.values, "right")
    )
    assert draws.calls == len(seen)
