"""Regression and the polynomial emulator, against brute force."""

import numpy as np
import pytest

from tiltwise.numerics.polynomial import Shape, fit_polynomial
from tiltwise.numerics.regression import fit_ridge
from tiltwise.numerics.sensitivity import Sensitivity


def rms(values):
    return np.sqrt(np.square(values).mean())


def test_held_out_residuals_are_those_of_refitting_without_each_point():
    rng = np.random.default_rng(0)
    features, weights = rng.standard_normal((30, 3)), rng.uniform(0.5, 1, 30)
    targets = features @ rng.standard_normal((3, 2)) + 1e-4 * rng.standard_normal((30, 2))
    refitted = []
    for row in range(30):
        others = np.arange(30) != row
        fit = fit_ridge(features[others], targets[others], weights[others])
        refitted.append(targets[row] - fit(features[row]))
    assert fit_ridge(features, targets, weights).held_out == pytest.approx(
        np.array(refitted), abs=2e-5
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "columns"), [(600, 40), (600, 200), (300, 500), (60, 500)])
@pytest.mark.parametrize("decay", [1.0, 0.9, 0.3])
def test_held_out_residuals_are_as_large_as_errors_at_new_points(rows, columns, dtype, decay):
    """Fast decay makes the features collinear, where rounding can ruin the slopes unseen."""
    rng = np.random.default_rng(0)
    mixing = decay ** np.arange(columns)[:, None] * rng.standard_normal((columns, columns))
    features = rng.standard_normal((rows + 1000, columns)) @ mixing
    targets = features @ rng.standard_normal((columns, 3)) + 100
    targets += 1e-4 * targets.std() * rng.standard_normal(targets.shape)
    fit = fit_ridge(features[:rows].astype(dtype), targets[:rows], np.ones(rows))
    assert 1 / 2 < rms(fit.held_out) / rms(targets[rows:] - fit(features[rows:])) < 2


@pytest.mark.parametrize("dimension", [3, 25])
def test_a_polynomial_recovers_a_quadratic_and_its_slopes(dimension):
    rng = np.random.default_rng(0)
    bend, inputs = rng.standard_normal((dimension,) * 2), rng.standard_normal((1500, dimension))
    outputs = 1e50 * ((inputs @ bend) * inputs).sum(axis=1, keepdims=True)
    fit = fit_polynomial(
        inputs, outputs, np.ones(1500), Shape(np.ones(dimension), np.eye(dimension))
    )
    assert rms(fit(inputs) - outputs) < 1e-3 * rms(outputs)
    slopes = 1e50 * inputs[:5] @ (bend + bend.T)
    assert rms(fit.jacobians(inputs[:5])[:, :, 0] - slopes) < 1e-2 * rms(slopes)


def test_leading_directions_of_many_parameters_are_those_of_the_whole_matrix():
    jacobians = list(np.random.default_rng(0).standard_normal((2, 300, 4)))
    extra = np.zeros(300)
    extra[7] = 1000
    matrix = sum(jacobian @ jacobian.T for jacobian in jacobians) / 2 + np.diag(extra)
    strengths, axes = Sensitivity.of(jacobians).leading(extra)
    assert axes.shape[1] < 50
    assert axes * strengths @ axes.T == pytest.approx(matrix, abs=1e-8)
