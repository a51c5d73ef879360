"""The elliptic solver's error bound, against the continuum solution in 25-digit arithmetic."""

from functools import cache

import mpmath
import numpy as np
import plain
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tiltwise as tw
from tiltwise.exact.bounded import ROUNDING

FORWARD = tw.problems.elliptic().forward
mp = mpmath.mp.clone()
mp.dps = 25


@cache
def modes(x):
    waves = ((k, mp.sinpi if k % 2 else mp.cospi) for k in range(1, 51))
    return [mp.mpf(2) / 5 / 4**k * wave(k * x) for k, wave in waves]


def continuum(u):
    """p(1/4) and p(3/4), from a p′ = c − 50 x², with all 50 modes."""
    u = [mp.mpf(value) for value in u]
    inverse = cache(lambda x: 1 / (mp.mpf(3) / 20 + mp.fdot(u, modes(x))))

    def integrals(f):
        spans = [0, 0.25], [0.25, 0.5, 0.75], [0.75, 1]
        parts = [mp.quad(f, span, method="gauss-legendre", error=True) for span in spans]
        assert max(error for _, error in parts) < 1e-18
        return np.cumsum([value for value, _ in parts])

    r, q = integrals(inverse), integrals(lambda x: 50 * x**2 * inverse(x))
    return (q[2] / r[2] * r - q)[:2].astype(float)


ENTRIES = st.floats(-1, 1) | st.sampled_from([-1.0, 0.0, 1.0])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(ENTRIES, min_size=50, max_size=50))
@example([-1.0, 1.0, 1.0, -1.0] * 12 + [-1.0, 1.0])  # the least coefficient there is, at x = 1/2
@example([0.0] * 50)  # a constant coefficient, for which elements are exact
@example([0.0] * 15 + [1.0] + [0.0] * 34)  # a wave that the coarsest mesh averages away
def test_the_bound_holds_at_every_level(u):
    limit, x = continuum(u), np.array([u])
    for level in range(14):
        error = abs(FORWARD(x, level) - limit)
        assert (error <= FORWARD.error_bound(x, level) + ROUNDING / 10 * limit).all()


def test_the_bound_holds_across_the_prior_and_is_not_idle():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (20_000, 50))
    x[::2] = np.sign(x[::2]) * (rng.random((10_000, 50)) < 0.5)
    limit = plain.elliptic_pressure(x, None)[:, [0, 2]]
    for level in range(5):
        shares = abs(FORWARD(x, level) - limit) / (FORWARD.error_bound(x, level) + 1e-12)
        assert 0.1 < shares.max() <= 1


def test_the_bound_depends_on_the_parameters_and_falls_as_the_mesh_squared():
    x = np.zeros((3, 50))
    x[0, :2], x[1], x[2, 0] = (-0.565, 0.495), -1, -2
    typical, worst, outside = FORWARD.error_bound(x, 0)
    assert (worst > 100 * typical).all() and np.isinf(outside).all()
    assert FORWARD.error_bound(x, 20)[0] == pytest.approx(typical / 4**20, rel=1e-12, abs=0)
    assert [FORWARD.cost(level) for level in range(10)] == list(tw.problems.elliptic().costs)
