"""What a user describes, and what is refused before any solve."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tiltwise as tw
from tiltwise.prior import PriorMap


def problem(**changes):
    settings = {
        "prior": [stats.norm()] * 2,
        "forward": lambda x, level: x,
        "likelihood": tw.Gaussian([0.0, 1.0], sd=0.5),
        "levels": 3,
    }
    return tw.Problem(**(settings | changes))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": [1, np.nan], "sd": 1}, "data must be finite"),
        ({"data": [[1, 2], [3, 4]], "sd": 1}, "data must be a non-empty vector"),
        ({"data": [], "sd": 1}, "data must be a non-empty vector"),
        ({"data": ["1,5"], "sd": 1}, "data must be real numbers"),
        ({"data": np.ma.masked_equal([1, -999], -999), "sd": 1}, "data has masked"),
        ({"data": [1, 2], "sd": 0}, "sd must be positive"),
        ({"data": [1, 2], "sd": [1, -1]}, "sd must be positive"),
        ({"data": [1, 2], "sd": [1, 1, 1]}, "sd must be a number or have shape"),
        ({"data": [1, 2]}, "one of sd and cov"),
        ({"data": [1, 2], "sd": 1, "cov": np.eye(2)}, "one of sd and cov"),
        ({"data": [1, 2], "cov": [[1, 2], [2, 1]]}, "cov must be positive definite"),
        ({"data": [1, 2], "cov": [[1, 0.5], [0, 1]]}, "cov must be symmetric"),
        ({"data": [1, 2], "sd": 1, "observed": [0]}, "observed picks 1"),
        ({"data": [1, 2], "sd": 1, "observed": [0.0, 1.0]}, "observed must be"),
    ],
)
def test_bad_gaussian_names_the_argument(arguments, message):
    with pytest.raises(ValueError, match=message):
        tw.Gaussian(**arguments)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prior": []}, "prior must have 1 to"),
        ({"prior": [stats.norm()] * 2001}, "prior must have 1 to 2000"),
        ({"prior": [stats.norm(), stats.poisson(3)]}, r"prior\[1\] is discrete"),
        ({"prior": [stats.norm(0, -1)]}, r"prior\[0\] has invalid arguments"),
        ({"prior": [stats.norm([0, 1])]}, r"prior\[0\] has array arguments"),
        ({"prior": [(0, 1)]}, r"prior\[0\] must be a SciPy distribution"),
        ({"forward": None}, "forward must be callable"),
        ({"likelihood": [1.0]}, "likelihood must be callable"),
        ({"levels": 0}, "levels must be a whole number"),
        ({"levels": 2.5}, "levels must be a whole number"),
        ({"levels": 33}, "levels must be at most"),
        ({"cost": [1, 2]}, "cost must have one entry"),
        ({"cost": [1, 0, 2]}, "cost must be positive"),
        ({"cost": [4, 2, 1]}, "cost must not fall"),
        ({"on_failure": "ignore"}, "on_failure"),
    ],
)
def test_bad_problem_names_the_argument(changes, message):
    with pytest.raises(ValueError, match=message):
        problem(**changes)


@pytest.mark.parametrize("name", ["rtol", "atol", "max_work"])
@pytest.mark.parametrize("value", [0, -1.0, np.nan, np.inf, "0.1"])
def test_bad_goal_is_refused_before_any_solve(name, value):
    with pytest.raises(ValueError, match=name):
        tw.estimate(problem(forward=lambda x, level: pytest.fail("solved")), **{name: value})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"forward": lambda x, level: np.ones(3)}, "data has 2 values, but forward gives 3"),
        ({"forward": lambda x, level: 1.0}, "data has 2 values, but forward gives 1"),
        ({"forward": lambda x, level: np.ones((2, 2))}, "forward must return a number or"),
        ({"forward": lambda x, level: None}, "forward returns must be real numbers"),
        ({"forward": lambda x, level: x.T, "vectorized": True}, "first axis must run over"),
        ({"likelihood": lambda x, outputs: -(outputs**2)}, "likelihood must return 1 value"),
        ({"quantity": lambda x, outputs: np.outer(x, x)}, "quantity must return a number or"),
    ],
)
def test_wrong_shapes_are_refused_within_a_few_solves(changes, message):
    wrong, solved = problem(**changes), []

    def counted(x, level):
        solved.append(len(x) if wrong.vectorized else 1)
        return wrong.forward(x, level)

    with pytest.raises(ValueError, match=message):
        tw.estimate(dataclasses.replace(wrong, forward=counted), rng=0)
    assert sum(solved) <= 8


def test_outputs_that_grow_with_the_mesh_are_refused_with_advice():
    growing = problem(forward=lambda x, level: np.resize(x, 2 + level))
    with pytest.raises(ValueError, match="sensor values and predictions"):
        tw.estimate(growing, rng=0)


def test_default_costs_follow_replaced_levels():
    assert dataclasses.replace(problem(), levels=4).costs.tolist() == [1, 4, 16, 64]


def test_gaussian_is_the_normalised_density():
    data, outputs = np.array([1.0, -2.0]), np.array([[0.3, 9.0, -1.0], [2.0, 9.0, 0.5]])
    cov = np.array([[2.0, 0.6], [0.6, 0.5]])
    correlated = tw.Gaussian(data, cov=cov, observed=[0, 2])
    independent = tw.Gaussian(data, sd=[0.1, 3.0], observed=[True, False, True])
    seen = outputs[:, [0, 2]]
    assert correlated(None, outputs) == pytest.approx(
        stats.multivariate_normal(data, cov).logpdf(seen)
    )
    assert independent(None, outputs[0]) == pytest.approx(
        stats.norm(data, [0.1, 3.0]).logpdf(seen[0]).sum()
    )


MARGINALS = [stats.norm(3, 2), stats.uniform(1, 2), stats.gamma(0.5), stats.beta(2, 5), stats.t(3)]


@given(st.floats(-5, 5))
def test_prior_map_gives_the_quantiles(z):
    expected = [marginal.ppf(stats.norm.cdf(z)) for marginal in MARGINALS]
    assert PriorMap(MARGINALS)(np.full((1, 5), z))[0] == pytest.approx(expected, rel=1e-6, abs=1e-7)


@given(st.floats(-25, 25))
def test_prior_map_stays_strictly_inside_the_support(z):
    for marginal, x in zip(MARGINALS, PriorMap(MARGINALS)(np.full((1, 5), z))[0], strict=True):
        low, high = marginal.support()
        assert low < x < high
