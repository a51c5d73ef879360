"""The published methods' answers, and what they say when something goes wrong."""

from functools import cache

import numpy as np
import pytest
from published_cases import METHODS, PROBLEM, forward, log_evidence, offset, posterior_mean, run
from scipy import stats

import tiltwise as tw

FALSE_ALARM_RATE = 1e-6
REACH = stats.norm.isf(FALSE_ALARM_RATE / 4)  # standard errors, for two components
SIZES = [4000, 2000, 1000, 500]
SMALL = [400, 200, 100, 100]

every_method = pytest.mark.parametrize("make", METHODS.values(), ids=METHODS)


@cache
def fit_noise():
    """A bridge is fitted to reweighted points, so it inherits the noise of reweighting."""
    return run(tw.MLSMC(SIZES)).error.max()


def agrees(result, truth):
    noise = fit_noise() if "fits" in result.ledger.phases else 0
    return (np.abs(result.mean - truth) < REACH * np.hypot(result.error, noise)).all()


@every_method
def test_answer_is_the_finest_levels(make):
    result = run(make(SIZES))
    assert agrees(result, posterior_mean(3)) and not agrees(result, posterior_mean(0))
    assert abs(result.log_evidence - log_evidence(3)) < REACH * result.log_evidence_error
    assert abs(result.log_evidence - log_evidence(0)) > REACH * result.log_evidence_error
    np.testing.assert_allclose(result.sd, 0.3 / np.hypot(1, 0.3), rtol=REACH / np.sqrt(500))
    np.testing.assert_allclose(sum(term.mean for term in result.terms), result.mean)
    assert [term.level for term in result.terms] == [0, 1, 2, 3]
    assert result.terms[1].ess < 0.6 < result.terms[2].ess <= 1
    assert result.draws(50, rng=0).shape == (50, 2)


@every_method
def test_quantity_is_taken_from_each_levels_own_outputs(make):
    result = run(
        make(SIZES),
        forward=lambda x, level: np.hstack([forward(x, level), x[:, :1] + 5.0 * level]),
        likelihood=tw.Gaussian(PROBLEM.likelihood.data, sd=0.3, observed=[0, 1]),
        quantity=lambda x, outputs: outputs[:, 2],
    )
    assert np.shape(result.mean) == () and agrees(result, posterior_mean(3)[0] + 15)


@pytest.mark.parametrize(
    ("method", "error"),
    # `error` leaves out the fits, so the bridge here is untrained, between levels that agree.
    [(tw.MLSMC([1000, 400, 200]), 0.35), (tw.TransportMH([500, 200], iterations=[0]), 0.0)],
    ids=["MLSMC", "TransportMH"],
)
def test_error_matches_the_spread_of_repeats(method, error):
    top = len(method.sizes) - 1

    def shifted(x, level):
        return x + offset(top) + np.array([error * (level < top) / 2**level, 0])

    results = [run(method, seed, forward=shifted) for seed in range(80)]
    scores = np.array([(r.mean - posterior_mean(top))[0] / r.error[0] for r in results])
    low, high = stats.chi2(len(scores)).interval(1 - FALSE_ALARM_RATE)
    assert low < np.square(scores).sum() < high
    assert np.square(2 * scores).sum() > high  # an error bar of half the size would be caught


@every_method
def test_never_converges_and_says_what_error_covers(make):
    with pytest.warns(tw.AccuracyWarning, match="sampling noise only"):
        result = tw.estimate(PROBLEM, method=make(SMALL[:2]), atol=10.0, rng=0)
    assert not result.converged
    assert "answer is for level 1" in result.reason and "is within it" in result.reason
    assert "sampling noise only" in " ".join(repr(result).split())


def test_tolerance_is_reported_but_does_not_steer():
    plain, strict = (run(tw.MLSMC(SMALL), options=o) for o in ({}, {"rtol": 1e-9}))
    assert "tolerance" not in plain.reason and "is above it" in strict.reason
    np.testing.assert_array_equal(plain.mean, strict.mean)


def test_a_seed_repeats_a_run_and_gives_every_method_one_level_0_sample():
    first, again, other = (run(METHODS["TransportMH"](SMALL), seed) for seed in (1, 1, 2))
    assert (first.mean == again.mean).all() and (first.mean != other.mean).all()
    assert (first.terms[0].mean == run(tw.MLSMC(SMALL), 1).terms[0].mean).all()


def test_more_parameters_than_points_gives_finite_numbers_and_says_so():
    wide = {"prior": [stats.norm()] * 60, "forward": lambda x, level: forward(x[:, :2], level)}
    result = run(METHODS["TransportMH"]([50, 20]), **wide)
    assert np.isfinite([result.mean, result.error, result.sd]).all()
    assert "only 50 points in 60 dimension(s)" in result.reason


def test_acceptance_is_reported_where_there_are_sweeps():
    rates = [term.acceptance for term in run(tw.MLSMC(SMALL)).terms]
    assert all(0 < rate <= 1 for rate in rates[:-1]) and np.isnan(rates[-1])


def test_scalar_solver_with_a_bounded_prior():
    result = run(
        METHODS["TransportMH"]([300, 100]),
        prior=[stats.uniform(0, 1)],
        forward=lambda x, level: x[0] + 0.1 * (1 - level),
        likelihood=tw.Gaussian([0.0], sd=0.2),
        levels=2,
        vectorized=False,
    )
    assert agrees(result, stats.truncnorm(0, 5, scale=0.2).mean())


@every_method
@pytest.mark.parametrize("edge", [0.7, -np.inf], ids=["half", "all"])
def test_finer_levels_stand_in_for_failed_coarse_solves(make, edge):
    def patchy(x, level):
        return np.where((x[:, :1] > edge) & (level < 2), np.nan, forward(x, level))

    result = run(make(SIZES), forward=patchy)
    assert agrees(result, posterior_mean(3))
    assert result.ledger.failures[0] > 0 and "stood in for those at level(s) 0, 1" in result.reason


@every_method
def test_points_that_fail_at_every_level(make):
    def cut(x, level):
        return np.where(x[:, :1] > 1.2, np.nan, forward(x, level))

    with pytest.raises(tw.RunError, match="on_failure"):
        run(make(SIZES), forward=cut)
    result = run(make(SIZES), forward=cut, on_failure="reject")
    mean, sd = posterior_mean(3), 0.3 / np.hypot(1, 0.3)
    truncated = stats.truncnorm(-np.inf, (1.2 - mean[0]) / sd, mean[0], sd).mean()
    assert agrees(result, [truncated, mean[1]]) and "zero likelihood" in result.reason
    start = result.ledger.phases["level 0"]
    assert start.solves[3] < start.failures[0] / 20  # few of them were tried at the finest level


@every_method
def test_spent_budget_keeps_the_finished_levels(make):
    whole = run(make(SMALL))
    budget = whole.ledger.work - 1
    short = run(make(SMALL), options={"max_work": budget})
    assert short.ledger.work <= budget and "ran out on the way to level 3" in short.reason
    np.testing.assert_allclose(short.mean, sum(term.mean for term in whole.terms[:3]))


def test_budget_that_cannot_pay_for_the_sizes():
    with pytest.raises(tw.InputError, match=r"at least 2\.4e\+03 work"):
        run(tw.MLSMC([400]), options={"max_work": 2399})
    with pytest.raises(tw.RunError, match="before the level-0 sample is complete"):
        run(tw.MLSMC([400]), options={"max_work": 2400})


@every_method
def test_levels_too_far_apart_give_an_error_or_a_warning_never_nan(make):
    try:
        result = run(make(SMALL), forward=lambda x, level: x + 300.0 * (level > 0))
    except tw.RunError as error:
        assert "collapsed at level 1" in str(error)
    else:
        assert np.isfinite([result.mean, result.error, result.sd]).all()
        assert "level 1 rest on only 1.0 points" in result.reason


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"forward": lambda x, level: x * np.nan, "on_failure": "reject"}, "no solve has succ"),
        ({"likelihood": lambda x, outputs: np.full(len(x), -np.inf)}, "draws from the prior"),
        ({"forward": lambda x, level: x + 1e200 * level}, "level 1: all 400 points have zero"),
    ],
)
def test_no_posterior_mass_is_a_clear_error(changes, message):
    with pytest.raises(tw.RunError, match=message):
        run(tw.TransportMH(SMALL), **changes)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: tw.MLSMC([100, 200]), "must not increase"),
        (lambda: run(tw.MLSMC([100] * 5)), "5 entries, but the problem has 4"),
        (lambda: run(tw.MLSMC([10**12])), "at most 25,000,000"),
        (lambda: tw.LightSB([]), "list of whole numbers"),
        (lambda: tw.LightSB(100), "list of whole numbers"),
        (lambda: tw.LightSB([100, 10.5]), r"sizes\[1\]"),
        (lambda: tw.LightSB([100, 1]), "at least 2"),
        (lambda: tw.LightSB([100], iterations=[-1]), "iterations"),
        (lambda: tw.TransportMH([100], transport_below=50), "fraction"),
        (lambda: tw.TransportMH([100], fine_sweeps=-1), "fine_sweeps"),
        (lambda: tw.MLSMC([100], adaptive_sweeps="no"), "True or False"),
        (lambda: tw.level_sizes(100, 3, variance_rate=-1, cost_rate=1), "variance_rate"),
    ],
)
def test_bad_settings_are_refused(build, message):
    with pytest.raises(tw.InputError, match=message):
        build()
