"""The closed forms against mpmath, from tiny B to huge."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from rejection_models import SHARES, examples

import tiltwise as tw
from tiltwise import theory

pytestmark = pytest.mark.filterwarnings("error")

BOUNDS = st.floats(-300, 300).map(lambda power: 10**power) | st.floats(0.01, 400)
COUNTS = st.integers(0, 100) | st.integers(0, 300).map(lambda power: 10**power)


def close(exact):
    return pytest.approx(float(exact), rel=1e-12, abs=1e-305)


@examples(300)
@given(BOUNDS, SHARES, COUNTS)
@example(200.0, 0.0, 10**174)
@example(370.0, 0.0, 10**300)
@example(1e-20, 0.0, 3)
@example(1.0, 1.0, 0)
@mp.workdps(700)
def test_closed_forms_match_mpmath(bound, share, n):
    w, two_b = bound * (2 * share - 1), 2 * mp.mpf(bound)
    assert theory.log_acceptance(w, bound) == close(mp.mpf(w) - bound)
    assert theory.acceptance(w, bound) == close(mp.exp(mp.mpf(w) - bound))
    assert theory.log_acceptance_bound(bound) == close(-two_b)
    assert theory.acceptance_bound(bound) == close(mp.exp(-two_b))
    assert theory.log_charge_bound(bound) == close(mp.log(two_b) + two_b)
    assert theory.charge_bound(bound) == close(two_b * mp.exp(two_b))

    log_p, p = w - bound, float(theory.acceptance(w, bound))
    assert theory.log_failure_prefix(log_p, n) == close(n * mp.log1p(-mp.exp(log_p)) if n else 0)
    assert theory.failure_prefix(p, n) == close(mp.exp(n * mp.log1p(-p)) if n else 1)
    assert theory.log_expected_charge(log_p, bound) == close(mp.log(two_b) - log_p)
    assert theory.expected_charge(p, bound) == close(two_b / p if p else mp.inf)


def test_two_bounds_and_arrays():
    assert theory.acceptance([-3, 0], (-3, 0)) == pytest.approx([np.exp(-3), 1])
    assert theory.charge_bound((1, 4)) == theory.charge_bound(1.5)
    assert theory.failure_prefix([[0.5], [1]], [0, 2]).tolist() == [[1, 0.25], [1, 0]]


@pytest.mark.parametrize(
    ("form", "arguments", "message"),
    [
        (theory.acceptance, (1.5, 1), "w must be .* not 1.5"),
        (theory.acceptance, (np.nan, 1), "not nan"),
        (theory.charge_bound, (0,), "bound"),
        (theory.charge_bound, ((abs, 1),), "number for low"),
        (theory.expected_charge, (1.5, 1), "p must be"),
        (theory.log_expected_charge, (0.5, 1), "log_p must be"),
        (theory.failure_prefix, (0.5, -1), "n must be"),
        (theory.failure_prefix, (0.5, 1.5), "n must be"),
    ],
)
def test_bad_input_is_refused(form, arguments, message):
    with pytest.raises(tw.InputError, match=message):
        form(*arguments)
