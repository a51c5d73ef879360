"""The samplers' building blocks, against brute force and closed forms."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tiltwise.numerics.annealing import Annealer
from tiltwise.numerics.extension import extended
from tiltwise.numerics.frame import Flare
from tiltwise.numerics.linearised import Linearised
from tiltwise.numerics.moves import Cloud, StepSizes, Walkers
from tiltwise.numerics.patches import patched
from tiltwise.numerics.reference import Reference
from tiltwise.numerics.reference_fit import Conditioning, Directions, Form, fit_reference
from tiltwise.numerics.rotation import Rotation
from tiltwise.numerics.sensitivity import Sensitivity
from tiltwise.numerics.straighten import Informant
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


def banana(z):
    """Under this likelihood z₀ is standard normal, and z₁ is z₀²/2 plus noise."""
    log_likelihood = stats.norm.logpdf(z[:, 1], z[:, 0] ** 2 / 2, WIDTH) - stats.norm.logpdf(
        z[:, 1]
    )
    return Cloud(z, z[:, 1:2] - z[:, :1] ** 2 / 2, log_likelihood)


def banana_points(count, rng, spread=1.0, dimension=6):
    z = rng.standard_normal((count, dimension))
    z[:, 0] *= spread
    z[:, 1] = z[:, 0] ** 2 / 2 + WIDTH * z[:, 1]
    return z


def reference_from(z, informant=None):
    dimension = z.shape[1]
    directions = Directions(Sensitivity(np.eye(dimension, 2)), z, len(z), 1.0)
    return fit_reference(z, len(z), directions, 1.0, Form.SHEARED, informant)


def funnel(z):
    """Under this likelihood z₀ is standard normal, and sets the spread of z₁ and z₂."""
    densities = stats.norm.logpdf(z[:, 1:3], 0, WIDTH * np.exp(np.tanh(z[:, :1])))
    return Cloud(z, z[:, 1:3].copy(), (densities - stats.norm.logpdf(z[:, 1:3])).sum(axis=1))


def funnel_points(count, rng):
    z = rng.standard_normal((count, 6))
    z[:, 1:3] *= WIDTH * np.exp(np.tanh(z[:, :1]))
    return z


def is_invertible_and_normalised(reference, model):
    """Each model's evidence is 1."""
    placed = reference.sample(20_000, np.random.default_rng(1))
    again, kept = reference.place(placed.z), np.isfinite(placed.log_ratio)
    assert kept.mean() > 0.98
    assert again.t[:, kept] == pytest.approx(placed.t[:, kept], abs=1e-7)
    assert again.log_ratio[kept] == pytest.approx(placed.log_ratio[kept], abs=1e-5)
    weights = np.exp(model(placed.z).log_likelihood - placed.log_ratio)
    return stats.ttest_1samp(weights, 1).pvalue > FALSE_ALARM


@pytest.mark.parametrize("dimension", [6, 200])
@pytest.mark.parametrize("informed", [False, True])
def test_a_sheared_reference_is_normalised(dimension, informed):
    z = banana_points(3000, np.random.default_rng(0), dimension=dimension)
    informant = Informant(lambda z: banana(z).outputs, lambda _: z[:0]) if informed else None
    reference = reference_from(z, informant)
    assert reference.frame.layers and reference.frame.is_partial == (dimension == 200)
    assert is_invertible_and_normalised(reference, banana)


def test_a_flared_reference_is_normalised():
    reference = reference_from(funnel_points(3000, np.random.default_rng(0)))
    assert abs(reference.frame.pivot[0]) > 0.95
    assert is_invertible_and_normalised(reference, funnel)


def test_that_check_catches_a_flare_without_its_jacobian(monkeypatch):
    reference = reference_from(funnel_points(3000, np.random.default_rng(0)))
    apply = Flare.apply
    monkeypatch.setattr(Flare, "apply", lambda *arguments: 0 * apply(*arguments))
    assert not is_invertible_and_normalised(reference, funnel)


def test_a_conditioned_reference_is_normalised_and_follows_the_ridge_into_its_tails():
    z = banana_points(1000, np.random.default_rng(0), spread=0.4)
    directions = Directions(Sensitivity(np.eye(6, 2)), z, len(z), 1.0)
    none = np.zeros(6, dtype=bool)
    unturned = Rotation(none, np.empty((0, 6)))
    conditioning = Conditioning(lambda z: banana(z).outputs / WIDTH, none, none, unturned)
    reference = fit_reference(z, len(z), directions, 1.0, Form.PLAIN, conditioning)
    assert is_invertible_and_normalised(reference, banana)
    far = banana_points(200, np.random.default_rng(1), spread=0.8)
    assert (
        np.abs(reference.place(far).t[reference.rank - 1]).max()
        < 5 * WIDTH
        < np.abs(far[:, 1]).max() / 2
    )


def test_patches_keep_a_reference_normalised_and_cover_what_it_neglected():
    rng = np.random.default_rng(0)
    z, far = banana_points(1000, rng, spread=0.3), banana(banana_points(40, rng, spread=1.3))
    directions = Directions(Sensitivity(np.eye(6, 2)), z, len(z), 1.0)
    plain = fit_reference(z, len(z), directions, 1.0, Form.PLAIN)
    reference = patched(plain, far, banana(z), 1.0, lambda z: banana(z).outputs / WIDTH)
    assert is_invertible_and_normalised(reference, banana)
    before, after = (far.log_likelihood - q.place(far.z).log_ratio for q in (plain, reference))
    assert after.max() < before.max() - 2


def test_extension_follows_a_ridge_beyond_its_points():
    rng = np.random.default_rng(0)
    cloud = banana(banana_points(500, rng, spread=0.3))
    slopes = np.eye(6)[:, 1:2] / WIDTH
    z = extended(banana, cloud, np.eye(6)[0], lambda changes: changes / WIDTH, slopes, rng)
    far = z[np.abs(z[:, 0]) > np.abs(cloud.z[:, 0]).max()]
    assert len(far) > 50 and np.abs(banana(far).outputs).max() < 5 * WIDTH


def test_linearised_draws_are_those_of_a_linear_model():
    rng = np.random.default_rng(0)
    slopes, data, beta = rng.standard_normal((5, 3)), np.array([1.0, -2.0, 0.5]), 0.6

    def model(z):
        return Cloud(z, z @ slopes, -np.square(z @ slopes - data).sum(axis=1) / 2)

    z = rng.standard_normal((50, 5))
    line = Linearised.about(z, z @ slopes - data, slopes)
    cloud, log_weights = line.draw(model, beta, 5000, rng)
    assert line.holds(1e6) and np.ptp(log_weights) < 1e-9
    precision = np.eye(5) + beta * slopes @ slopes.T
    mean = np.linalg.solve(precision, beta * slopes @ data)
    squares = np.square((cloud.z - mean) @ np.linalg.cholesky(precision)).sum(axis=1)
    assert stats.kstest(squares, stats.chi2(5).cdf).pvalue > FALSE_ALARM
    assert not Linearised.about(z, z @ slopes + 10 * z[:, :1] ** 2, slopes).holds(beta)


def moves_keep_the_target(dimension=6):
    rng = np.random.default_rng(0)
    reference = reference_from(banana_points(300, rng, 0.7, dimension))
    walkers = Walkers.at(banana(banana_points(20_000, rng, 1, dimension)), banana, reference, 1.0)
    assert sum(walkers.sweep(StepSizes(), rng).mean() for _ in range(20)) > 1
    z = walkers.cloud.z
    normals = (
        z[:, 0],
        (z[:, 1] - z[:, 0] ** 2 / 2) / WIDTH,
        z[:, 5:].sum(axis=1) / np.sqrt(dimension - 5),
    )
    return min(stats.kstest(column, "norm").pvalue for column in normals) > FALSE_ALARM / 3


@pytest.mark.parametrize("dimension", [6, 120])
def test_moves_keep_the_target(dimension):
    assert moves_keep_the_target(dimension)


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


def test_vetting_removes_an_invented_weight_and_leaves_the_rest(annealer):
    def inventive(z):
        cloud = banana(z)
        cloud.log_likelihood[z[:, 1] < -2] = 20
        return cloud

    annealer = dataclasses.replace(annealer, model=inventive, steps=0)
    pool = annealer.draw(20_000, np.random.default_rng(1))
    assert pool.log_mass.max() > 15
    pool = annealer.vetted(pool, banana)
    assert pool.log_mass.max() < 5
    weights = np.exp(pool.log_base + pool.states.log_likelihood)
    assert stats.ttest_1samp(weights, 1).pvalue > FALSE_ALARM


def test_that_check_catches_annealing_weights_of_the_wrong_power(annealer, monkeypatch):
    anneal = Annealer._anneal
    monkeypatch.setattr(Annealer, "_anneal", lambda *arguments: anneal(*arguments) / 2)
    assert not weighted_sums_are_unbiased(annealer)
