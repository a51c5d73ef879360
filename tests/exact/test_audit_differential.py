"""The Python sampler makes generated runs, and the proved Lean sampler must agree with each."""

import json
import math
from fractions import Fraction
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from rejection_models import CORRELATED, continuous_models, examples, finite_models

import tiltwise as tw
from tiltwise.exact import attempts, rejection
from tiltwise.exact.audit import audit


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("differential") / "run.jsonl"


def assert_agrees(path, draws):
    verdict = audit(path)
    assert verdict.passed, verdict.message
    totals = f"draws {len(draws.values)}, attempts {draws.attempts.sum()}"
    assert f"{totals}, charge {draws.charge.sum()}," in verdict.message
    assert verdict.message.endswith(f"calls {draws.calls}")


@pytest.mark.parametrize("name", ["audit_sample_v1.jsonl", "transcript_v1.jsonl"])
def test_version_1_samples_pass(name):
    assert audit(Path(__file__).with_name(name)).passed


@examples(80)
@given(finite_models() | continuous_models(), st.integers(1, 40), st.booleans(), st.integers(0, 99))
def test_generated_runs(path, model, size, short_circuit, seed):
    draws = model.sample(size, rng=seed, short_circuit=short_circuit, transcript=path)
    assert_agrees(path, draws)


@examples(30)
@given(st.lists(st.floats(0, 3), min_size=1, max_size=9), st.booleans(), st.integers(0, 99))
@example([0.0, 2.0], True, 0)  # low equals high, so N = 0
def test_generated_runs_with_states(path, widths, short_circuit, seed):
    draws = tw.poisson_rejection(
        lambda states, rng: rng.random((len(states), 12)),  # long enough to be written as a digest
        lambda states, x, rng: -states * rng.choice([0, 0.3, 1], len(x)) * (x[:, 0] < 0.7),
        bound=(lambda states, x: -states, 0),
        given=widths,
        rng=seed,
        short_circuit=short_circuit,
        transcript=path,
    )
    assert_agrees(path, draws)


def scripted_run(path, bound, script, short_circuit, seed):
    """One draw whose first attempt gets the estimates in `script`. All later ones are `high`.

    Returns the draw and the first attempt's line. The seed alone fixes that attempt's N and U.
    """
    proposals, estimates = count(), iter(script)
    draws = tw.poisson_rejection(
        lambda n, rng: np.fromiter(proposals, int, n),
        lambda x, rng: [next(estimates, bound[1]) if row == 0 else bound[1] for row in x],
        bound,
        rng=seed,
        short_circuit=short_circuit,
        transcript=path,
    )
    with path.open() as file:
        return draws, json.loads(next(islice(file, 1, None)))


def aimed_at(u, bound, length, ulps):
    """`length` estimates whose product is u, as nearly as a double allows, and then `ulps` off."""
    low, high = bound
    near_high = float(Fraction(high) - (1 - u) * (Fraction(high) - Fraction(low)) / (2 * length))
    width = Fraction(high) - Fraction(low)
    product = ((Fraction(near_high) - Fraction(low)) / width) ** (length - 1)
    last = float(Fraction(low) + width * u / product)
    return [near_high] * (length - 1) + [min(high, max(low, last + ulps * math.ulp(last)))]


BOUNDS = st.builds(
    lambda width, high: (width * (high - 1), width * high),
    st.sampled_from([2.0, 4.0, 128.0]) | st.floats(1, 300),  # over 64 estimates take another path
    st.sampled_from([0.5, 0.0, 1.0, 1e-300, -7.3]),
)


@examples(100)
@given(BOUNDS, st.floats(0, 1), st.integers(-1, 1), st.booleans(), st.integers(0, 99))
def test_products_within_rounding_of_u(path, bound, share, ulps, short_circuit, seed):
    _, first = scripted_run(path, bound, [], short_circuit=False, seed=seed)
    u, length = Fraction(float.fromhex(first["u"])), max(1, round(share * first["n"]))
    script = aimed_at(u, bound, length, ulps)
    draws, again = scripted_run(path, bound, script, short_circuit, seed)
    assert (again["n"], again["u"]) == (first["n"], first["u"])
    assert_agrees(path, draws)


@pytest.mark.parametrize("short_circuit", [True, False])
@pytest.mark.parametrize("high", [16.0, 128.0])
@pytest.mark.parametrize("ulps", [-1, 0, 1])
def test_a_tie_accepts_and_one_ulp_less_does_not(path, high, ulps, short_circuit):
    _, first = scripted_run(path, (0, high), [], short_circuit, seed=0)
    tie = high * float.fromhex(first["u"])
    script = [high] * (first["n"] - 2) + [tie + ulps * math.ulp(tie)]
    draws, line = scripted_run(path, (0, high), script, short_circuit, seed=0)
    assert line["accepted"] is (ulps >= 0)
    assert_agrees(path, draws)


@pytest.mark.parametrize(
    ("bound", "script"),
    [
        ((-2000, 2000), [0.0] * 3000),  # the product underflows
        ((0, 100), [5e-324, 1e-310]),  # so does a factor
        ((-50, 50), [-50.0]),  # a factor of 0
        ((-1e4, 0), [-5e-324] * 9000),  # factors that round to 1, each with 1,000 bits
    ],
)
def test_large_bounds_and_extreme_factors(path, bound, script):
    draws, line = scripted_run(path, bound, script, short_circuit=False, seed=0)
    assert line["n"] >= len(script)
    assert_agrees(path, draws)


def test_a_sampler_that_rejects_ties_is_caught(path, monkeypatch):
    _, first = scripted_run(path, (0, 16), [], short_circuit=True, seed=0)
    monkeypatch.setattr(attempts.Attempts, "_accepts_exactly", lambda self, row: False)
    scripted_run(path, (0, 16), [16 * float.fromhex(first["u"])], short_circuit=True, seed=0)
    assert audit(path).message.startswith("line 2: ")


def test_a_sampler_that_ignores_its_short_circuit_is_caught(path, monkeypatch):
    decide = rejection.decide
    monkeypatch.setattr(rejection, "decide", lambda target, batch, _: decide(target, batch, False))
    CORRELATED.sample(50, rng=0, transcript=path)
    assert "the length of w" in audit(path).message
