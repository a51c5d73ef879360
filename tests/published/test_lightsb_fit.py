"""The LightSB fit, against its definition and the closed form for two Gaussians."""

import numpy as np
import pytest
from scipy import special, stats

from tiltwise.numerics.lightsb import Bridge, features, fit_bridge, resting_scale

FALSE_ALARM_RATE = 1e-6


def random_bridge(dimension, epsilon, rng):
    return Bridge(0.4 * rng.standard_normal((3, 2 * dimension + 1)), epsilon)


def components(bridge):
    for row in bridge.parameters:
        log_scale, centre = np.split(row[:-1], 2)
        yield np.exp(log_scale), centre, row[-1] / bridge.epsilon


def log_v(bridge, y):
    terms = [
        log_alpha + stats.norm.logpdf(y, centre, np.sqrt(bridge.epsilon * scale)).sum(axis=1)
        for scale, centre, log_alpha in components(bridge)
    ]
    return special.logsumexp(terms, axis=0)


def log_c(bridge, x):
    terms = [
        log_alpha + (x**2 @ scale + 2 * x @ centre) / (2 * bridge.epsilon)
        for scale, centre, log_alpha in components(bridge)
    ]
    return special.logsumexp(terms, axis=0)


@pytest.mark.parametrize("dimension", [1, 4])
@pytest.mark.parametrize("epsilon", [2.0, 0.05, 1e-3])
def test_gradient_matches_finite_differences(dimension, epsilon):
    rng = np.random.default_rng(0)
    bridge, (x, y) = random_bridge(dimension, epsilon, rng), rng.standard_normal((2, 40, dimension))

    def loss(shift):
        shifted = Bridge(bridge.parameters + shift, epsilon)
        return log_c(shifted, x).mean() - log_v(shifted, y).mean()

    step, size = 1e-5 * epsilon, bridge.parameters.size
    shifts = step * np.eye(size).reshape(size, *bridge.parameters.shape)
    expected = [(loss(shift) - loss(-shift)) / (2 * step) for shift in shifts]
    gradient = bridge.gradient(features(x), features(y))
    np.testing.assert_allclose(gradient.ravel(), expected, rtol=1e-5, atol=1e-6 / epsilon)
    single = bridge.gradient(features(x.astype(np.float32)), features(y.astype(np.float32)))
    np.testing.assert_allclose(single, gradient, atol=1e-5 / epsilon)


@pytest.mark.parametrize(("parent_used", "right"), [(0.7, True), (0.6, False)])
def test_children_follow_the_tilted_potential(parent_used, right):
    rng = np.random.default_rng(1)
    bridge, y = random_bridge(1, 0.3, rng), np.linspace(-8, 8, 40_001)
    cdf = special.softmax(0.7 * y / bridge.epsilon + log_v(bridge, y[:, None])).cumsum()
    children = bridge.children(np.full((20_000, 1), parent_used), rng)[:, 0]
    fit = stats.kstest(children, lambda points: np.interp(points, y, cdf))
    assert (fit.pvalue > FALSE_ALARM_RATE) == right


@pytest.mark.parametrize(("epsilon_used", "right"), [(0.5, True), (0.25, False)])
@pytest.mark.parametrize("size", [1024, 3000], ids=["whole", "batched"])
def test_fit_gives_the_entropic_coupling_of_two_gaussians(size, epsilon_used, right):
    rng, epsilon = np.random.default_rng(2), 0.5
    mean, sd = np.array([0.8, -0.3]), np.array([0.6, 1.4])
    # Quantiles have no sampling noise in their moments, which leaves only that of the children.
    quantiles = stats.norm.ppf((np.arange(size) + 0.5) / size)
    source, target = rng.permuted(np.tile(quantiles[:, None], (2, 1, 2)), axis=1)
    bridge = fit_bridge(source, mean + sd * target, epsilon_used, 1000, 0.02, rng)

    x = rng.standard_normal((20_000, 2))
    y = bridge.children(x, rng) - mean
    covariance = (np.sqrt(4 * sd**2 + epsilon**2) - epsilon) / 2
    moments = np.hstack([y, y**2 - sd**2, x * y - covariance])
    scores = moments.mean(axis=0) / stats.sem(moments)
    assert (np.abs(scores).max() < stats.norm.isf(FALSE_ALARM_RATE / 12)) == right


@pytest.mark.parametrize("epsilon", [0.5, 0.05, 1e-5])
def test_resting_scale_preserves_unit_variance(epsilon):
    scale = resting_scale(epsilon)
    assert scale**2 + epsilon * scale == pytest.approx(1, abs=1e-15)
