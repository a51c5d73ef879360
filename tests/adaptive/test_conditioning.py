"""Gauss–Newton steps and the frames that rest on them, against closed forms."""

import numpy as np
import pytest
from hard_problems import model
from scipy import optimize, stats

from tiltwise.methods.adaptive.likeness import likeness
from tiltwise.numerics.gauss_newton import laplace
from tiltwise.numerics.hierarchy import Bends, hierarchical
from tiltwise.numerics.moves import Cloud
from tiltwise.solving.scoring import Scorer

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
    assert np.flatnonzero(Bends(Z, two_scales, KNOWN_NOISE).hyperparameters()).tolist() == [0, 1]


@pytest.mark.parametrize("bend", [lambda z: z, np.sinh], ids=["linear", "bent everywhere"])
def test_other_models_have_no_hyperparameters(bend):
    bends = Bends(Z, lambda z: bend(z[:, 2:]) @ matrix(np.zeros(2)), KNOWN_NOISE)
    assert not bends.hyperparameters().any()


def test_given_its_scales_a_hierarchical_frame_whitens_the_rest_exactly():
    frame = hierarchical(np.eye(26), Z, two_scales, np.arange(26) < 2)
    t = np.random.default_rng(1).normal(size=(26, 50))
    t[:2] *= 2  # well beyond the cloud
    for z, white in zip(frame.to_z(t)[0], t[2:].T, strict=True):
        precision = np.eye(24) + matrix(z[:2]) @ matrix(z[:2]).T
        offset = z[2:] - np.linalg.solve(precision, matrix(z[:2]) @ DATA)
        assert offset @ precision @ offset == pytest.approx(white @ white, rel=1e-4)


def test_damped_steps_reach_a_mode_that_whole_ones_would_overshoot():
    def residuals(t):
        return 50 * np.arctan(4 * (t[:, :1] - t[:, 1:]))

    starts = np.array([[2.0, 0.5], [-1.5, 1.0], [0.4, -0.3]])
    modes, precisions = laplace(residuals, starts, 1)
    for mode, given in zip(modes[:, 0], starts[:, 1], strict=True):
        best = optimize.minimize_scalar(
            lambda x, given=given: x**2 + residuals(np.array([[x, given]]))[0, 0] ** 2
        )
        assert mode == pytest.approx(best.x, abs=0.002)
    assert precisions.ravel() == pytest.approx(200**2, rel=0.2)


def test_failed_solves_leave_the_prior():
    modes, precisions = laplace(lambda t: np.full((len(t), 3), np.nan), np.ones((4, 3)), 2)
    assert np.isfinite(modes).all() and precisions == pytest.approx(np.tile(np.eye(2), (4, 1, 1)))


def test_a_likeness_counts_outputs_that_move_together_once():
    problem = model(lambda x, level: x, [0], 1, likelihood=lambda x, outputs: 0 * x[:, 0])
    outputs = np.hstack([np.repeat(Z[:, :1] * 3 + 5, 10, axis=1), np.ones((len(Z), 1))])
    residuals = likeness(Scorer(problem), Cloud(Z[:, :2], outputs, Z[:, 0]))(Z[:, :2], outputs)
    assert np.square(residuals).sum(axis=1).mean() == pytest.approx(1)


def test_a_likeness_follows_an_unknown_noise_level():
    sds = np.arange(1, 21)

    def likelihood(x, outputs):
        return stats.norm.logpdf(DATA, outputs[:, :20], np.exp(x[:, :1]) * sds).sum(axis=1)

    z, outputs = Z[:, :2], Z[:, 2:]
    scorer = Scorer(model(lambda x, level: x, [0], 1, likelihood=likelihood))
    residuals = likeness(scorer, Cloud(z, outputs, likelihood(z, outputs)))(2 * z, 3 * outputs)
    assert residuals == pytest.approx(
        (3 * Z[:, 2:22] - DATA) / sds / np.exp(2 * z[:, :1]), abs=0.02, rel=0.01
    )
