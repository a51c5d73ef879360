"""The residuals that stand in for a likelihood function, against its own."""

import numpy as np
import pytest
from funnel_problems import COUNT, DATA, LAGS, correlated, normal
from hard_problems import model
from scipy import special, stats

from tiltwise.methods.adaptive.likeness import Likeness
from tiltwise.methods.adaptive.structure import structure
from tiltwise.numerics.lattice import Lattice, interpolant
from tiltwise.numerics.moves import Cloud
from tiltwise.solving.scoring import Scorer

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

Z = np.random.default_rng(0).normal(size=(400, 2 + COUNT))
OUTPUTS = Z[:, 2:]
FAR = Z * np.append([2, 2], np.ones(COUNT))  # scales well beyond the sample's


def likeness(likelihood, forward=lambda x: x[:, 2:], z=Z, **changes):
    problem = model(
        lambda x, level: forward(x), [0], 1, z.shape[1], likelihood=likelihood, **changes
    )
    x, scorer = problem.prior_map(z), Scorer(problem)
    posterior = Cloud(z, forward(x), likelihood(x, forward(x)))
    return Likeness(scorer, posterior, lambda z: forward(problem.prior_map(z)))


def level(x):
    return np.exp(x[:, :1] / 2 - 1)


GAUSSIANS = {
    "known noise": lambda x, o: normal(o - DATA, 0.3).sum(axis=1),
    "one level": lambda x, o: normal(o - DATA, level(x) * np.linspace(1, 2, COUNT)).sum(axis=1),
    "correlated": lambda x, o: correlated(o - DATA, level(x)[..., None] ** 2 * 0.8**LAGS),
    "correlated, with a nugget": lambda x, o: correlated(
        o - DATA, level(x)[..., None] ** 2 * 0.8**LAGS + np.exp(x[:, 1:2, None] - 2) * np.eye(COUNT)
    ),
}


@pytest.mark.parametrize("name", GAUSSIANS)
def test_a_gaussian_is_matched_at_every_scale(name):
    likelihood = GAUSSIANS[name]
    falls = likelihood(FAR, np.tile(DATA, (len(Z), 1))) - likelihood(FAR, OUTPUTS)
    residuals = likeness(likelihood)(FAR, OUTPUTS)
    assert np.square(residuals).sum(axis=1) / 2 == pytest.approx(falls, rel=0.03)


def test_an_unknown_offset_moves_the_peak():
    found = likeness(lambda x, o: normal(o + x[:, 1:2] - DATA, level(x) / 10).sum(axis=1))
    assert np.flatnonzero(found.scales).tolist() == [0, 1]
    assert np.abs(found(FAR, DATA - FAR[:, 1:2])).max() < 0.01


def test_lognormal_noise_keeps_its_skew():
    found = likeness(
        lambda x, o: normal(np.log(o) - DATA, level(x)).sum(axis=1), lambda x: np.exp(x[:, 2:])
    )
    z = Z / 3
    residuals = found(z, np.exp(DATA + level(z) * OUTPUTS))
    assert np.sort(np.abs(residuals)) == pytest.approx(np.sort(np.abs(OUTPUTS)), abs=0.3)
    assert not found._scorer.has_excluded  # though it has tried negative outputs


def test_outputs_that_no_datum_measures_are_left_out():
    outputs = np.hstack([OUTPUTS, np.random.default_rng(1).normal(size=(len(Z), 3000))])
    found = likeness(lambda x, o: GAUSSIANS["one level"](x, o[:, :COUNT]), lambda x: outputs)
    own = likeness(GAUSSIANS["one level"])(Z, OUTPUTS)
    assert np.square(found(Z, outputs)).sum(1) == pytest.approx(np.square(own).sum(1), rel=0.01)


def test_the_spread_of_a_population_is_told_from_its_members():
    found = likeness(lambda x, o: (normal(o - DATA, 1) + normal(x[:, 2:], level(x))).sum(axis=1))
    assert np.flatnonzero(found.scales).tolist() == [0] and found.members == COUNT


@pytest.mark.parametrize("copies", [1, COUNT])
def test_a_level_of_noise_among_the_outputs_is_a_scale(copies):
    def forward(x):
        return np.hstack([x[:, 2:], level(x) * np.linspace(1, 2, copies)])

    found = likeness(lambda x, o: normal(o[:, :COUNT] - DATA, o[:, COUNT:]).sum(axis=1), forward)
    assert np.flatnonzero(found.scales).tolist() == [0] and found.data == COUNT
    z = np.clip(FAR, -4.4, 4.4)  # as far as the outputs are tabulated
    squares = np.square((OUTPUTS - DATA) / forward(z)[:, COUNT:]).sum(axis=1)
    assert np.square(found(z, forward(z))).sum(axis=1) == pytest.approx(squares, rel=0.03)


def test_a_scale_in_a_correlated_prior_gets_a_coordinate_of_its_own():
    prior = stats.multivariate_normal(cov=0.5 + np.diag(np.linspace(0.5, 2, Z.shape[1])))
    found = likeness(lambda x, o: normal(o - DATA, level(x[:, 5:])).sum(axis=1), prior=prior)
    assert np.flatnonzero(found.scales).tolist() == [5] and found.members == 0
    u, x = found.rotation.to_u(Z), found._scorer.problem.prior_map(Z)
    assert np.abs(u[:, 5]) == pytest.approx(np.abs(x[:, 5]) / np.sqrt(prior.cov[5, 5]))
    assert found.rotation.to_z(u) == pytest.approx(Z)


@pytest.mark.parametrize("groups", [4, 6])
def test_every_level_is_found_when_groups_of_data_take_turns(groups):
    mixing, members = np.random.default_rng(1).normal(size=(6, 120)), np.arange(120) % groups
    found = likeness(
        lambda x, o: normal(o, np.exp(x[:, members] / 4)).sum(axis=1), lambda x: x[:, 6:] @ mixing
    )
    assert np.flatnonzero(found.scales).tolist() == list(range(groups))


def test_the_coefficients_of_a_logistic_regression_are_no_scales():
    design = np.random.default_rng(1).normal(size=(Z.shape[1], 200))
    assert not likeness(
        lambda x, o: special.log_expit(x @ design).sum(axis=1), z=Z / 7
    ).scales.any()


@pytest.mark.parametrize("fitted", [COUNT // 2, COUNT])
def test_noise_can_vanish_only_if_the_model_can_fit_every_datum(fitted):
    found = likeness(lambda x, o: normal(o - DATA, level(3 * x)).sum(axis=1))
    seen = np.arange(COUNT) < fitted
    assert structure(Z, lambda z: found(z, z[:, 2:] * seen), found).has_necks == seen.all()


def test_a_flat_likelihood_counts_outputs_that_move_together_once():
    outputs = np.hstack([np.repeat(Z[:, :1] * 3 + 5, 10, axis=1), np.ones((len(Z), 1))])
    residuals = likeness(lambda x, o: 0 * x[:, 0], lambda x: outputs)(Z, outputs)
    assert np.square(residuals).sum(axis=1).mean() == pytest.approx(1)


@pytest.mark.parametrize("dimension", range(4))
def test_a_lattice_is_exact_for_a_plane_and_evaluates_each_node_once(dimension):
    points, slopes, asked = Z[:, :dimension], Z[:dimension, :3], []
    lattice = Lattice(lambda nodes: asked.extend(map(tuple, nodes)) or nodes @ slopes + 1, 0.7)
    for rows in (points[:200], points):
        assert lattice(rows) == pytest.approx(rows @ slopes + 1)
    assert len(asked) == len(set(asked))


def test_in_many_coordinates_a_sum_of_curves_takes_few_nodes():
    points, asked = Z[:, :6], []
    curves = interpolant(
        lambda nodes: asked.extend(nodes) or np.sin(nodes).sum(axis=1), np.ones(6), np.full(6, 0.1)
    )
    assert curves(points) == pytest.approx(np.sin(points).sum(axis=1), abs=6 * 0.1**2 / 8)
    assert len(asked) <= np.sum(np.ptp(points, axis=0) / 0.1 + 3)
