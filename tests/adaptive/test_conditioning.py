"""Gauss–Newton steps and the frames that rest on them, against closed forms."""

import numpy as np
import pytest
from scipy import optimize, stats

from tiltwise.numerics.bends import Bends
from tiltwise.numerics.conditional import conditioned
from tiltwise.numerics.frame import Tails
from tiltwise.numerics.gauss_newton import laplace
from tiltwise.numerics.hierarchy import hierarchical

RNG = np.random.default_rng(0)
SLOPES, DATA = RNG.normal(size=(2, 12, 20)) * 5, RNG.normal(size=20) * 10
Z = RNG.normal(size=(400, 26))
KNOWN_NOISE = np.zeros(26, dtype=bool)


def matrix(scales):
    return np.concatenate(np.exp(scales / 2)[..., None, None] * SLOPES)


def two_scales(z):
    """Parameters 0 and 1 scale twelve others each."""
    return np.array([row[2:] @ matrix(row[:2]) for row in z]) - DATA


def test_the_scales_of_a_prior_are_told_from_what_they_scale():
    assert np.flatnonzero(Bends(Z, two_scales, KNOWN_NOISE).linearising()).tolist() == [0, 1]


@pytest.mark.parametrize("bend", [lambda z: z, np.sinh], ids=["linear", "bent everywhere"])
def test_other_models_have_no_hyperparameters(bend):
    bends = Bends(Z, lambda z: bend(z[:, 2:]) @ matrix(np.zeros(2)), KNOWN_NOISE)
    assert not bends.linearising().any()


def test_given_its_scales_a_hierarchical_frame_whitens_the_rest_exactly():
    frame = hierarchical(np.eye(26), Z, two_scales, np.arange(26) < 2)
    t = np.random.default_rng(1).normal(size=(26, 50))
    t[:2] *= 2  # well beyond the cloud
    t[2:] /= 2  # within the bulk, which the long tails leave alone
    for z, white in zip(frame.to_z(t)[0], t[2:].T, strict=True):
        precision = np.eye(24) + matrix(z[:2]) @ matrix(z[:2]).T
        offset = z[2:] - np.linalg.solve(precision, matrix(z[:2]) @ DATA)
        assert offset @ precision @ offset == pytest.approx(white @ white, rel=1e-4)


def test_damped_steps_reach_a_mode_that_whole_ones_would_overshoot():
    def residuals(t):
        return 50 * np.arctan(4 * (t[:, :1] - t[:, 1:]))

    starts = np.array([[2.0, 0.5], [-1.5, 1.0], [0.4, -0.3]])
    modes, precisions = laplace(residuals, starts, np.zeros(1))
    for mode, given in zip(modes[:, 0], starts[:, 1], strict=True):
        best = optimize.minimize_scalar(
            lambda x, given=given: x**2 + residuals(np.array([[x, given]]))[0, 0] ** 2
        )
        assert mode == pytest.approx(best.x, abs=0.002)
    assert precisions.ravel() == pytest.approx(200**2, rel=0.2)


def test_failed_solves_leave_the_prior():
    starts = np.ones((4, 3))
    modes, precisions = laplace(lambda t: np.full((len(t), 3), np.nan), starts, np.zeros(2))
    assert np.isfinite(modes).all() and precisions == pytest.approx(np.tile(np.eye(2), (4, 1, 1)))


def test_a_mode_is_found_from_and_among_failed_solves():
    def residuals(t):
        return np.where(t[:, :1] > 0, 10 * (t[:, :1] - t[:, 1:]), np.nan)

    starts = np.array([[0.5, -1], [-0.5, -1], [-0.5, 2]])
    modes, precisions = laplace(residuals, starts, np.ones(1))
    assert modes[:, 0] == pytest.approx(starts[:, 1] * 100 / 101)
    assert precisions.ravel() == pytest.approx(101)


def test_scales_are_found_in_a_model_that_they_do_not_leave_linear():
    def bent(z):
        return np.sinh(np.repeat(np.exp(z[:, :2] / 2), 12, axis=1) * z[:, 2:]) * 10

    bends = Bends(Z, bent, KNOWN_NOISE)
    assert not bends.linearising().any()
    assert np.flatnonzero(bends.rescalings() > 0.05).tolist() == [0, 1]


@pytest.mark.parametrize("bend", [lambda z: z, np.sinh], ids=["linear", "bent everywhere"])
def test_no_parameter_rescales_others_that_it_only_adds_to(bend):
    bends = Bends(Z, lambda z: bend(z[:, 2:]) @ matrix(np.zeros(2)), KNOWN_NOISE)
    assert bends.rescalings().max() < 1e-6


def test_a_ridge_is_not_followed_in_the_level_of_the_noise():
    def residuals(z):
        return (z[:, 1:3] - z[:, 3:5] ** 2 + 5) * 30 * np.exp(z[:, :1])

    basis, noise = stats.ortho_group.rvs(5, random_state=0), np.arange(5) == 0
    frame = conditioned(basis, Z[:, :5], 5, residuals, noise)
    assert frame.layers and frame.basis.T @ frame.basis == pytest.approx(np.eye(5))
    assert np.abs(frame.to_t(Z[:, :5])[0][0]) == pytest.approx(np.abs(Z[:, 0]))


def test_long_tails_are_invertible_and_have_that_jacobian():
    t, steps = np.array([0.3, 2.0, -1.5, 2.5])[:, None], 1e-6 * np.eye(4, 5, 1)
    z = t + steps
    log_volume = Tails(1).apply(z, -1)[0]
    slopes = (z[:, 1:] - z[:, :1]) / 1e-6
    assert log_volume > 1 and log_volume == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-4)
    assert Tails(1).apply(z, 1)[0] == pytest.approx(log_volume) and z == pytest.approx(t + steps)
