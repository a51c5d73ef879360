"""Whitening, and pCN's invariance."""

import numpy as np
import pytest
from scipy import stats

from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.pcn import Chains, CollapseError, Whitening

FALSE_ALARM_RATE = 1e-6
BETA, WIDTH = 0.5, 0.4


def banana(z):
    """At power BETA: z₀ is standard normal, and z₁ given z₀ is N(z₀² / 2, WIDTH²)."""
    residual = (z[:, 1] - z[:, 0] ** 2 / 2) / WIDTH
    return Cloud(z, residual[:, None], (z[:, 1] ** 2 - residual**2) / (2 * BETA))


class WithoutTheReference(Chains):
    def _log_excess(self, cloud, t):
        return super()._log_excess(cloud, 0 * t)


@pytest.mark.parametrize("step", [0.3, 1.0])
@pytest.mark.parametrize(("kind", "right"), [(Chains, True), (WithoutTheReference, False)])
def test_sweeps_leave_the_target_invariant(kind, right, step):
    rng = np.random.default_rng(0)
    first, second = rng.standard_normal((2, 20_000))
    start = np.column_stack([first, first**2 / 2 + WIDTH * second])
    any_gaussian = Whitening(np.array([0.3, 1.0]), np.array([[1.2, 0.0], [0.4, 0.9]]))
    chains = kind(banana(start.copy()), banana, any_gaussian, BETA)
    for _ in range(20):
        chains.sweep(step, rng)
    cloud = chains.cloud

    assert (cloud.z != start).all(axis=1).mean() > 0.9
    np.testing.assert_array_equal(cloud.log_likelihood, banana(cloud.z).log_likelihood)
    fits = [stats.kstest(values, "norm").pvalue for values in (cloud.z[:, 0], cloud.outputs[:, 0])]
    assert (min(fits) > FALSE_ALARM_RATE / 2) == right


@pytest.mark.parametrize("count", [2, 5, 200])
def test_whitening_has_the_ridged_covariance_even_with_few_points(count):
    z = np.random.default_rng(1).standard_normal((count, 8)) * 10.0 ** np.arange(-4, 4)
    whitening, covariance = Whitening.of(z), np.cov(z.T)
    ridged = covariance + 0.001 * np.diag(np.diag(covariance))
    np.testing.assert_allclose(whitening.root @ whitening.root.T, ridged, rtol=1e-9)
    np.testing.assert_allclose(whitening.colour(whitening.whiten(z)), z, rtol=1e-8)


def test_one_point_cannot_be_whitened():
    with pytest.raises(CollapseError, match="collapsed"):
        Whitening.of(np.full((7, 3), 0.1))
