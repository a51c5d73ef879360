"""The residuals that stand in for a likelihood function, against its own."""

import numpy as np
import pytest
from funnel_problems import COUNT, DATA, LAGS, correlated, normal
from hard_problems import model

from tiltwise.methods.adaptive.likeness import Likeness
from tiltwise.methods.adaptive.structure import structure
from tiltwise.numerics.lattice import Lattice
from tiltwise.numerics.moves import Cloud
from tiltwise.solving.scoring import Scorer

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

Z = np.random.default_rng(0).normal(size=(400, 2 + COUNT))
OUTPUTS = Z[:, 2:]
FAR = Z * np.append([2, 2], np.ones(COUNT))  # scales well beyond the sample's


def likeness(likelihood, outputs=OUTPUTS):
    scorer = Scorer(model(lambda x, level: x, [0], 1, Z.shape[1], likelihood=likelihood))
    return Likeness(scorer, Cloud(Z, outputs, likelihood(Z, outputs)))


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
    found = likeness(lambda x, o: normal(np.log(o) - DATA, level(x)).sum(axis=1), np.exp(OUTPUTS))
    z = Z / 3
    residuals = found(z, np.exp(DATA + level(z) * OUTPUTS))
    assert np.sort(np.abs(residuals)) == pytest.approx(np.sort(np.abs(OUTPUTS)), abs=0.3)
    assert not found._scorer.has_excluded  # though it has tried negative outputs


def test_outputs_that_no_datum_measures_are_left_out():
    outputs = np.hstack([OUTPUTS, np.random.default_rng(1).normal(size=(len(Z), 3000))])
    found = likeness(lambda x, o: GAUSSIANS["one level"](x, o[:, :COUNT]), outputs)
    own = likeness(GAUSSIANS["one level"])(Z, OUTPUTS)
    assert np.square(found(Z, outputs)).sum(1) == pytest.approx(np.square(own).sum(1), rel=0.01)


def test_the_spread_of_a_population_is_told_from_its_members():
    found = likeness(lambda x, o: (normal(o - DATA, 1) + normal(x[:, 2:], level(x))).sum(axis=1))
    assert np.flatnonzero(found.scales).tolist() == [0] and found.members == COUNT


@pytest.mark.parametrize("fitted", [COUNT // 2, COUNT])
def test_noise_can_vanish_only_if_the_model_can_fit_every_datum(fitted):
    found = likeness(lambda x, o: normal(o - DATA, level(3 * x)).sum(axis=1))
    seen = np.arange(COUNT) < fitted
    assert structure(Z, lambda z: found(z, z[:, 2:] * seen), found).has_necks == seen.all()


def test_a_flat_likelihood_counts_outputs_that_move_together_once():
    outputs = np.hstack([np.repeat(Z[:, :1] * 3 + 5, 10, axis=1), np.ones((len(Z), 1))])
    residuals = likeness(lambda x, o: 0 * x[:, 0], outputs)(Z, outputs)
    assert np.square(residuals).sum(axis=1).mean() == pytest.approx(1)


@pytest.mark.parametrize("dimension", range(4))
def test_a_lattice_is_exact_for_a_plane_and_evaluates_each_node_once(dimension):
    points, slopes, asked = Z[:, :dimension], Z[:dimension, :3], []
    lattice = Lattice(lambda nodes: asked.extend(map(tuple, nodes)) or nodes @ slopes + 1, 0.7)
    for rows in (points[:200], points):
        assert lattice(rows) == pytest.approx(rows @ slopes + 1)
    assert len(asked) == len(set(asked))
