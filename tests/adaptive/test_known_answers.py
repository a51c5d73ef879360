"""The default method against answers found without it, and the same checks on broken methods."""

import dataclasses

import numpy as np
import pytest
from field_problems import thin_film
from fresh_problems import aliased_vibration, enzyme_kinetics, gravity_survey, surface_heat_flux
from funnel_problems import WITHIN_REACH, effects_in_bounded_noise, likelihood_as_the_output, normal
from hard_problems import (
    CASES,
    late_narrow_mode,
    linear,
    model,
    narrow_peak,
    predicted_quantity,
    single_level,
    two_modes,
)
from known_answers import by_quadrature, linear_gaussian
from scipy import stats
from survey_problems import feeding_trials
from unseen_problems import drug_absorption, unknown_roughness
from verdicts import FALSE_ALARM, is_right, limit

import tiltwise as tw
from tiltwise.methods.adaptive import explore, run, sampler
from tiltwise.methods.adaptive.corrections import Corrections
from tiltwise.methods.adaptive.scouts import Scouts
from tiltwise.methods.adaptive.stopping import Stopping
from tiltwise.numerics import straighten
from tiltwise.numerics.annealing import Annealer, Trial
from tiltwise.problems import BENCHMARKS

SLOW = {"bent_in_thirty", "bent_in_five_hundred"}  # benchmarks/honesty.py runs them

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def covers_often_enough(case, runs=40):
    """One interval of each run, so that the trials are independent."""
    intervals = [tw.estimate(case.problem, rng=seed).interval() for seed in range(runs)]
    covered = sum(low[0] <= case.mean[0] <= high[0] for low, high in intervals)
    return stats.binomtest(int(covered), runs, 0.95, alternative="less").pvalue > FALSE_ALARM


@pytest.mark.parametrize("name", sorted(CASES.keys() - SLOW))
def test_hard_problem(name):
    case = CASES[name]()
    result = tw.estimate(case.problem, rng=0)
    assert is_right(result, case)
    assert (result.error <= 0.05 * result.sd).all()
    if name != "heavy_tailed_quantity":
        assert result.sd == pytest.approx(case.sd, rel=0.25)  # 400 points give it to 4%


@pytest.mark.parametrize(
    "name", ["ridge_across_a_box", "two_modes", "only_finest_differs", "coarse_rules_out_a_tail"]
)
def test_no_bias_shows_at_a_tight_tolerance(name):
    case = CASES[name]()
    result = tw.estimate(case.problem, atol=0.003 * case.sd.max(), rng=0)
    assert is_right(result, case)


@pytest.mark.parametrize(
    ("make", "runs"),
    [
        (drug_absorption, 8),
        (late_narrow_mode, 6),
        (aliased_vibration, 3),
        (CASES["mode_in_the_tail"], 6),
    ],
)
def test_modes_that_tempering_loses_are_found(make, runs):
    case = make()
    assert all(is_right(tw.estimate(case.problem, rng=seed), case) for seed in range(runs))


def test_that_check_catches_a_method_without_scouts(monkeypatch):
    monkeypatch.setattr(Scouts, "affordable", lambda *arguments: 0)
    case = late_narrow_mode()
    assert not all(is_right(tw.estimate(case.problem, rng=seed), case) for seed in range(6))


def is_unbiased(case, runs=20):
    """Pooled, so that a bias of a fraction of one run's error shows."""
    results = [tw.estimate(case.problem, rng=seed) for seed in range(runs)]
    misses = [(result.mean[0] - case.mean[0]) / result.error[0] for result in results]
    return abs(np.sum(misses)) / np.sqrt(runs) < stats.norm.isf(FALSE_ALARM / 2)


def test_the_far_end_of_a_funnel_is_reached():
    assert is_unbiased(unknown_roughness())


@pytest.mark.filterwarnings("ignore::tiltwise.AccuracyWarning")
def test_that_check_catches_a_sampler_that_knows_no_funnels(monkeypatch):
    monkeypatch.setattr(straighten, "_find_funnel", lambda *arguments: (0.0, None))
    monkeypatch.setattr(sampler._Builder, "_conditioned", lambda *arguments: None)
    assert not is_unbiased(unknown_roughness())


@pytest.mark.parametrize("make", [gravity_survey, enzyme_kinetics, thin_film])
def test_the_ends_of_funnels_ridges_and_islands_have_their_weight(make):
    case = make()
    for seed in range(3):
        result = tw.estimate(case.problem, rng=seed)
        assert is_right(result, case)
        assert result.sd == pytest.approx(case.sd, rel=0.25)


@pytest.mark.parametrize("name", WITHIN_REACH)
def test_a_posterior_with_a_funnel_at_each_end(name):
    case = WITHIN_REACH[name]()
    result = tw.estimate(case.problem, rng=0)
    assert is_right(result, case)
    assert result.sd == pytest.approx(case.sd, rel=0.25)


def test_a_neck_that_coarse_levels_move_keeps_its_weight():
    assert is_unbiased(WITHIN_REACH["three_data_on_rough_levels"](), runs=12)


def test_that_check_catches_stand_ins_that_are_trusted_at_any_noise(monkeypatch):
    monkeypatch.setattr(sampler._Builder, "check_stand_ins", lambda *arguments: None)
    assert not is_unbiased(WITHIN_REACH["three_data_on_rough_levels"](), runs=12)


def test_the_deep_end_of_a_log_uniform_noise_keeps_its_weight():
    assert is_unbiased(WITHIN_REACH["log_uniform_noise"](), runs=8)


@pytest.mark.parametrize("levels", [1, 3])
def test_outputs_that_all_but_vanish_overflow_nothing(levels):
    case = narrow_peak()
    problem = dataclasses.replace(
        case.problem,
        forward=lambda x, level: case.problem.forward(x, level + 3 - levels),
        levels=levels,
    )
    assert all(is_right(tw.estimate(problem, rng=seed), case) for seed in range(4))


def test_a_centred_population_seen_through_counts():
    case = feeding_trials()
    assert is_right(tw.estimate(case.problem, rng=0), case)


def test_unknown_noise_that_cannot_vanish_costs_little_more_than_known_noise():
    known = BENCHMARKS["darcy"].problem()
    data, sd = known.likelihood.data, np.mean(known.likelihood.sd)
    unknown = dataclasses.replace(
        known,
        prior=[*known.prior, stats.halfnorm(scale=3 * sd)],
        forward=lambda x, level: known.forward(np.ascontiguousarray(x[:, :-1]), level),
        likelihood=lambda x, o: normal(known.likelihood.select(o) - data, x[:, -1:]).sum(axis=1),
        quantity=lambda x, outputs: known.quantity(x[:, :-1], outputs),
    )
    works = [tw.estimate(problem, rng=0).ledger.work for problem in (known, unknown)]
    assert works[1] < 4 * works[0]


def owns_up(case, runs):
    with pytest.warns(tw.AccuracyWarning, match="can't reach all of the posterior"):
        results = [tw.estimate(case.problem, rng=seed) for seed in range(runs)]
    return all(
        not result.converged and (np.abs(result.mean - case.mean) < 2 * result.error).all()
        for result in results
    )


def test_a_funnel_out_of_reach_ends_unconverged():
    assert owns_up(effects_in_bounded_noise(), runs=2)


def test_so_does_one_that_the_model_hides():
    assert owns_up(likelihood_as_the_output(), runs=6)


@pytest.mark.filterwarnings("ignore::tiltwise.AccuracyWarning")
def test_without_the_summit_it_would_converge_with_a_bias(monkeypatch):
    monkeypatch.setattr(sampler._Builder, "misses_the_summit", lambda *arguments: False)
    assert not is_unbiased(likelihood_as_the_output(), runs=6)


def test_a_model_that_returns_its_log_likelihood_converges_if_the_noise_is_known():
    case = linear_gaussian(lambda level: np.eye(40), np.linspace(-1, 1, 40), 0.7, levels=1)
    problem = dataclasses.replace(
        case.problem,
        forward=lambda x, level: case.problem.likelihood(x, x)[:, None],
        likelihood=lambda x, outputs: outputs[:, 0],
    )
    assert is_right(tw.estimate(problem, rng=0), case)


def test_any_funnel_ends_unconverged_if_the_frame_for_it_fails(monkeypatch):
    monkeypatch.setattr(sampler._Builder, "_conditioned", lambda *arguments: None)
    assert owns_up(WITHIN_REACH["effects_in_proportional_noise"](), runs=3)


@pytest.mark.filterwarnings("ignore::tiltwise.AccuracyWarning")
def test_that_check_catches_a_sampler_that_is_taken_on_trust(monkeypatch):
    monkeypatch.setattr(Annealer, "_aged", lambda self, cloud, sweeps, rng: cloud)
    monkeypatch.setattr(Trial, "is_sound", True)
    monkeypatch.setattr(sampler._Builder, "misses_the_summit", lambda *arguments: False)
    monkeypatch.setattr(Trial, "unreached", lambda self, walkers: np.zeros(len(self.cloud)))
    monkeypatch.setattr(sampler._Builder, "_conditioned", lambda *arguments: None)
    case = WITHIN_REACH["effects_in_proportional_noise"]()
    results = (tw.estimate(case.problem, rng=seed, max_work=2e6) for seed in range(4))
    assert any(result.converged and not is_right(result, case) for result in results)


def far_islands():
    """Bounded noise. A fifteenth of the mass lies 3.3 deviations out, where the model is flat."""

    def forward(x, level):
        return np.hstack([x[:, :1] * ((x[:, :1] - 3.3) ** 2 / 5 + 1e-4), x[:, 1:]])

    def likelihood(x, outputs):
        return np.where((np.abs(outputs) < [0.03, 1.0]).all(axis=1), 0.0, -np.inf)

    problem = model(forward, [0], 1, levels=1, likelihood=likelihood)
    return by_quadrature(problem, (-0.5, 4, 45_000), (-1, 1, 20))


def test_an_island_far_out_in_the_prior_is_found():
    case = far_islands()
    assert all(is_right(tw.estimate(case.problem, rng=seed), case) for seed in range(6))


def test_that_check_catches_scouts_that_are_left_at_sea(monkeypatch):
    monkeypatch.setattr(explore, "ashore", lambda model, posterior, starts, rng: starts)
    case = far_islands()
    assert not all(is_right(tw.estimate(case.problem, rng=seed), case) for seed in range(6))


def test_the_solver_is_not_sent_far_beyond_the_prior():
    """The layers that straighten this ridge throw some draws hundreds of deviations out."""
    farthest = []

    def forward(x, level):
        farthest.append(np.abs(x).max())
        return x[:, :1] - np.sin(3 * x[:, 1:])

    for seed in range(4):
        assert tw.estimate(model(forward, [0.3], 0.02, levels=1), rng=seed).converged
    assert max(farthest) < 12


def test_mass_where_every_coarse_level_fails_is_kept():
    """The levels' differences are a steep function of the outputs, which can't be inverted."""

    def forward(x, level):
        error = 0.02 * (3.0**-level - 3.0**-3) * np.cos(x * [-1.65, 0.775] + [-1.049, -0.861])
        outputs = np.sin(x * [0.299, -0.049] + [-1.049, -0.861]) + error
        return np.where((x > 0.22 - 0.3 * level) & (level < 3), np.nan, outputs)

    problem = model(forward, [-0.892, -0.767], 0.196, dimension=1, levels=4)
    case = by_quadrature(problem, (-7, 7, 20_000))
    assert all(is_right(tw.estimate(problem, rng=seed), case) for seed in range(16))


def test_a_cloud_keeps_up_with_an_unknown_noise_level():
    case = surface_heat_flux()
    assert is_right(tw.estimate(case.problem, rng=0, max_work=2e4), case)


def test_a_long_run_learns_from_its_own_solves(monkeypatch):
    benchmark = BENCHMARKS["navier-stokes"]
    rtol = benchmark.rtol / 10
    result = tw.estimate(benchmark.problem(), rtol=rtol, rng=0)
    error = np.hypot(result.error, benchmark.reference_error)
    assert result.converged and abs(result.mean - benchmark.reference_mean) < limit(1) * error
    monkeypatch.setattr(run, "_REVIEW_GROWTH", np.inf)
    assert tw.estimate(benchmark.problem(), rtol=rtol, rng=0).ledger.work > result.ledger.work


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_quantity_too_extreme_to_square(unit):
    case = linear()
    problem = dataclasses.replace(case.problem, quantity=lambda x, outputs: unit * x)
    result = tw.estimate(problem, atol=0.01 * unit * case.sd.min(), rng=0)
    assert is_right(result, dataclasses.replace(case, mean=unit * case.mean))
    assert result.sd / unit == pytest.approx(case.sd, rel=0.1)
    assert (result.error / unit <= 0.01 * case.sd.min()).all()
    with pytest.warns(tw.AccuracyWarning, match="before sampling"):
        assert np.isfinite(tw.estimate(problem, max_work=600, rng=0).error).all()


@pytest.mark.parametrize("make", [linear, two_modes])
def test_intervals_cover(make):
    assert covers_often_enough(make())


def test_coverage_check_catches_error_bars_that_are_too_short(monkeypatch):
    honest = Stopping.error
    monkeypatch.setattr(Stopping, "error", lambda *arguments: honest(*arguments) / 3)
    assert not covers_often_enough(single_level())


def test_check_catches_a_method_that_trusts_the_coarse_level():
    case = CASES["only_finest_differs"]()
    assert not is_right(tw.estimate(dataclasses.replace(case.problem, levels=3), rng=0), case)


def test_check_catches_a_method_that_corrects_only_after_tempering(monkeypatch):
    learn = Corrections.learn
    monkeypatch.setattr(
        Corrections,
        "learn",
        lambda self, now, final, shape: learn(self, now, final, shape) if final else now,
    )
    case = CASES["coarse_hides_a_mode"]()
    assert not all(is_right(tw.estimate(case.problem, rng=seed), case) for seed in range(5))


@pytest.mark.parametrize("name", BENCHMARKS)
def test_benchmark_problem(name):
    benchmark, runs = BENCHMARKS[name], 4
    results = [tw.estimate(benchmark.problem(), rtol=benchmark.rtol, rng=s) for s in range(runs)]
    assert all(result.converged and result.ledger.solves[-1] > 0 for result in results)
    misses = [(result.mean / benchmark.reference_mean - 1) / benchmark.rtol for result in results]
    assert np.square(misses).sum() < stats.chi2.isf(FALSE_ALARM, runs)
    assert np.median([result.ledger.work for result in results]) < benchmark.transport_mh_work


def test_correlated_prior_and_noise_with_a_per_sample_solver():
    mean, cov = np.array([1.0, -2.0]), np.array([[2.0, 1.2], [1.2, 1.0]])
    matrix, data = np.array([[1.0, 2.0], [0.5, -1.0]]), np.array([-2.0, 2.0])
    noise = np.array([[0.3, -0.1], [-0.1, 0.2]])
    problem = tw.Problem(
        prior=stats.multivariate_normal(mean, cov),
        forward=lambda x, level: matrix @ x + (1 - level) / 2,
        levels=2,
        likelihood=tw.Gaussian(data, cov=noise),
    )
    marginal = stats.multivariate_normal(matrix @ mean, matrix @ cov @ matrix.T + noise)
    truth = mean + cov @ matrix.T @ np.linalg.solve(marginal.cov, data - marginal.mean)
    case = dataclasses.replace(linear(), mean=truth, log_evidence=marginal.logpdf(data))
    result = tw.estimate(problem, rtol=0.005, rng=0)
    assert is_right(result, case)
    assert (result.error <= 0.005 * np.abs(result.mean)).all()


@pytest.mark.parametrize("rate", [0.25, 0.5, -0.4])
def test_mesh_error_is_the_distance_to_the_limit(rate):
    def case(offset):
        return linear_gaussian(lambda level: np.eye(2), np.ones(2), 0.2, 4, offset)

    finest, limit_ = case(lambda level: rate**level), case(lambda level: 0.0)
    result = tw.estimate(finest.problem, rng=0)
    # It is a covariance over 512 points, good to 7%.
    assert result.mesh_error == pytest.approx(np.abs(finest.mean - limit_.mean), rel=0.35)


def test_mesh_error_ignores_an_output_that_nothing_uses():
    def forward(x, level):
        return np.stack([x[:, 0] + 0.5**level, x[:, 1] + 1e3 * 0.05**level], axis=1)

    likelihood = tw.Gaussian([1.0], sd=0.2, observed=[0])
    result = tw.estimate(model(forward, [0], 1, levels=4, likelihood=likelihood), rng=0)
    assert result.mesh_error[0] == pytest.approx(0.5**3 / 1.04, rel=0.35)


@pytest.mark.parametrize("offsets", [[0.0], [0.2, 0.0], [0.1, 0.2, 0.4, 0.8], [0.0] * 3])
def test_mesh_error_is_none_without_a_rate(offsets):
    problem = model(lambda x, level: x + offsets[level], [0, 0], 0.3, levels=len(offsets))
    assert tw.estimate(problem, rng=0).mesh_error is None


def test_draws_follow_the_finest_posterior():
    case = CASES["only_finest_differs"]()
    result = tw.estimate(case.problem, atol=0.002, rng=0)
    draws = result.draws(200, rng=0)
    reach = limit(2) * case.sd * np.sqrt(1 / 200 + 1 / result.sample.effective_size)
    assert draws.shape == (200, 2) and (np.abs(draws.mean(axis=0) - case.mean) < reach).all()
    with pytest.warns(tw.AccuracyWarning, match="effective sample"):
        result.draws(10**6)


def test_terms_add_up_to_the_answer():
    result = tw.estimate(predicted_quantity().problem, rng=0)
    assert np.shape(result.mean) == ()
    assert sum(term.mean for term in result.terms) == pytest.approx(result.mean)
