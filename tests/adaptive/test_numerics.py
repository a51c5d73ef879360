"""The samplers' building blocks, against brute force and closed forms."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tiltwise.numerics.annealing import Annealer
from tiltwise.numerics.moves import Cloud, StepSizes, Walkers
from tiltwise.numerics.reference import Directions, Form, Reference, fit_reference
from tiltwise.numerics.regression import fit_ridge
from tiltwise.numerics.weights import ess, next_step, normalise, resample

FALSE_ALARM = 1e-4
WIDTH = 0.2
LOG_WEIGHTS = st.lists(st.floats(-50, 50) | st.just(-np.inf), min_size=1, max_size=30).map(np.array)


@given(LOG_WEIGHTS, st.integers(0, 100), st.integers(0, 2**32))
def test_resampling_gives_each_point_its_share_to_within_one(log_weights, count, seed):
    rows = resample(log_weights, count, np.random.default_rng(seed))
    copies, due = np.bincount(rows, minlength=len(log_weights)), count * normalise(log_weights)
    assert (np.abs(copies - due) < 1 + 1e-9).all() and not copies[due == 0].any()


@given(st.floats(1, 1e200))
def test_a_tempering_step_halves_the_ess_at_any_scale(scale):
    log_ratios = -scale * np.linspace(0, 10, 100) ** 2
    assert 0.5 <= ess(next_step(log_ratios, 1.0) * log_ratios) < 0.51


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


def banana(z):
    """Under this likelihood z₀ is standard normal, and z₁ is z₀²/2 plus noise."""
    log_likelihood = stats.norm.logpdf(z[:, 1], z[:, 0] ** 2 / 2, WIDTH) - stats.norm.logpdf(
        z[:, 1]
    )
    return Cloud(z, z[:, :1].copy(), log_likelihood)


def banana_points(count, rng, spread=1.0):
    z = rng.standard_normal((count, 6))
    z[:, 0] *= spread
    z[:, 1] = z[:, 0] ** 2 / 2 + WIDTH * z[:, 1]
    return z


def reference_from(z):
    return fit_reference(z, len(z), Directions(np.zeros((6, 6)), z, len(z), 1.0), 1.0, Form.SHEARED)


def test_a_sheared_frame_is_invertible_and_its_reference_is_normalised():
    rng = np.random.default_rng(0)
    reference = reference_from(banana_points(3000, rng))
    assert reference.frame.shears
    t = reference.sample(50_000, rng)
    z = reference.frame.to_z(t)
    assert reference.frame.to_t(z) == pytest.approx(t, abs=1e-9)
    weights = np.exp(banana(z).log_likelihood - reference.evaluate(t, z)[1])
    assert stats.ttest_1samp(weights, 1).pvalue > FALSE_ALARM


def moves_keep_the_target():
    rng = np.random.default_rng(0)
    reference = reference_from(banana_points(300, rng, spread=0.7))
    walkers = Walkers(banana(banana_points(20_000, rng)), banana, reference, 1.0)
    assert sum(walkers.sweep(StepSizes(), rng).mean() for _ in range(20)) > 1
    z = walkers.cloud.z
    normals = z[:, 0], (z[:, 1] - z[:, 0] ** 2 / 2) / WIDTH, z[:, 5]
    return min(stats.kstest(column, "norm").pvalue for column in normals) > FALSE_ALARM / 3


def test_moves_keep_the_target():
    assert moves_keep_the_target()


def test_that_check_catches_a_component_chosen_without_regard_to_the_point(monkeypatch):
    propose = Reference.propose
    monkeypatch.setattr(
        Reference,
        "propose",
        lambda self, t, components, steps, rng: propose(
            self, t, rng.permutation(components), steps, rng
        ),
    )
    assert not moves_keep_the_target()


def weighted_sums_are_unbiased(annealer):
    """The mass, and that of |z₀| < 1, although the walkers aim at a flattened target."""
    pool = annealer.draw(20_000, np.random.default_rng(1))
    weights = np.exp(pool.log_base + pool.states.log_likelihood)
    sums = [np.bincount(pool.owner, weights * f) for f in (1, pool.states.z[:, 0] ** 2 < 1)]
    truths = 1, stats.chi2.cdf(1, 1)
    tests = (stats.ttest_1samp(found, truth) for found, truth in zip(sums, truths, strict=True))
    return min(test.pvalue for test in tests) > FALSE_ALARM / 2


@pytest.fixture
def annealer():
    reference = reference_from(banana_points(2000, np.random.default_rng(0), spread=1.5))
    return Annealer(banana, reference, StepSizes(), beta=0.95, defence=0.2, steps=4, states=3)


@pytest.mark.parametrize("steps", [0, 4])
def test_walkers_are_properly_weighted(annealer, steps):
    assert weighted_sums_are_unbiased(dataclasses.replace(annealer, steps=steps))


def test_that_check_catches_annealing_weights_of_the_wrong_power(annealer, monkeypatch):
    anneal = Annealer._anneal
    monkeypatch.setattr(Annealer, "_anneal", lambda *arguments: anneal(*arguments) / 2)
    assert not weighted_sums_are_unbiased(annealer)
