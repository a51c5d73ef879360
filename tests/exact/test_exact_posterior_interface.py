"""The accounts, options and errors of `sample_exact`."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from bounded_models import Endless, Shifted, fits, linear_problem, problem
from numpy.testing import assert_array_equal
from scipy import stats

import tiltwise as tw
from tiltwise.exact.audit import audit
from tiltwise.exact.transcript import labels

pytestmark = pytest.mark.filterwarnings("error")


def having(forward, **attributes):
    vars(forward).update(attributes)
    return forward


def test_the_manuals_example():
    manual = (Path(__file__).parents[2] / "docs" / "exact-posterior.md").read_text(encoding="utf-8")
    _, example = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    exec(example, names := {})
    grid = np.linspace(0, 2, 4001)
    weights = stats.norm.pdf(np.exp(-grid), 0.4, 0.05)
    assert fits(
        names["draws"].values, lambda x: np.interp(x, grid, weights.cumsum() / weights.sum())
    )


def test_the_ledger_counts_every_solve():
    forward = Endless()
    draws = tw.sample_exact(problem(forward), 2000, rng=0)
    ledger = draws.ledger
    assert {level: n for level, n in enumerate(ledger.solves) if n} == forward.solves
    assert ledger.work == pytest.approx(sum(n * 1.5**k for k, n in forward.solves.items()))
    assert set(ledger.phases) == {"screening", "checking", "coin"}
    assert ledger.phases["screening"].solves[0] == draws.proposals > draws.attempts > 2000
    assert max(forward.solves) > 5  # past the problem's own levels


def test_a_seed_gives_the_same_draws_whatever_the_options(tmp_path):
    first = tw.sample_exact(linear_problem(), 50)
    with ThreadPoolExecutor(2) as pool:
        for options in [{"executor": pool}, {"max_work": np.inf}] + [{"store": tmp_path / "s"}] * 2:
            again = tw.sample_exact(linear_problem(), 50, rng=first.seed, **options)
            assert_array_equal(again.values, first.values)
    assert_array_equal(again.ledger.stored, again.ledger.solves)


def test_a_transcript_passes_the_audit_and_names_the_draws(tmp_path):
    path = tmp_path / "run.jsonl"
    draws = tw.sample_exact(linear_problem(), 200, rng=0, transcript=path)
    verdict = audit(path)
    assert verdict.passed, verdict.message
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert [line["x"] for line in lines if "output" in line] == labels(draws.values)
    assert lines[-1]["attempts"] == draws.attempts and lines[-1]["calls"] > 0
    assert_array_equal(draws.values, tw.sample_exact(linear_problem(), 200, rng=0).values)


def test_a_bound_may_overwrite_its_input_and_be_infinite_at_coarse_levels():
    def careless(x, level):
        x[:] = np.nan
        return np.inf if level < 2 else 1.5 * 0.5**level

    draws = tw.sample_exact(problem(having(Endless(), error_bound=careless)), 100, rng=0)
    assert np.isfinite(draws.values).all()
    assert draws.ledger.solves[2] == draws.proposals


def test_a_bound_that_levels_off_at_rounding_is_accepted():
    forward = having(Endless(rate=0.25), error_bound=lambda x, level: 1.5 * 0.25**level + 1e-13)
    assert len(tw.sample_exact(problem(forward), 100, rng=0).values) == 100


@pytest.mark.parametrize("solver", [Shifted, Endless])
@pytest.mark.parametrize("share", [0, 1e-3, 0.3])
def test_a_solve_that_contradicts_the_bound_is_shown(solver, share):
    forward = having(solver(), error_bound=lambda x, level: share * 1.5 * 0.5**level)
    with pytest.raises(tw.InputError, match=r"contradicted at level \d+, x = .* is \S+ ± .* in \["):
        tw.sample_exact(problem(forward, cost=np.ones(6)), rng=0)


def test_a_contradiction_that_only_the_coin_meets_is_raised():
    forward = Endless()
    forward.error = lambda level: 1.5 * 0.5**level + 0.01 * (level == 11)
    forward.error_bound = lambda x, level: 1.5 * 0.5**level
    with pytest.raises(tw.InputError, match="contradicted at level 11"):
        tw.sample_exact(problem(forward), 10_000, rng=0)


@pytest.mark.parametrize("floor", [0.02, 1.0])  # the coin picks the level; screening reaches it
def test_a_level_past_the_depth_limit_is_an_error(floor):
    forward = having(Endless(rate=0.1), max_level=6)
    forward.error_bound = lambda x, level: 1.5 * 0.1**level + floor * (x > 1.5)
    with pytest.raises(tw.RunError, match="past the depth limit, 6"):
        tw.sample_exact(problem(forward), 5000, rng=0)
    assert max(forward.solves) <= 6


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (having(Endless(), growth=2), "too slowly for a finite expected cost"),
        (having(Endless(), growth=4), "multiplies it by 0.5 and the cost by 4"),
        (having(Endless(), error_bound=lambda x, level: 1 / (1 + level)), "too slowly"),
        (having(Endless(), error_bound=lambda x, level: np.inf), "too large at the depth limit"),
        (having(Endless(), max_level=4), "too large at the depth limit, level 4"),
    ],
)
def test_slow_bounds_are_refused_before_any_solve(forward, message):
    with pytest.raises(tw.RunError, match=rf"{message}.*projected work.*`estimate`"):
        tw.sample_exact(problem(forward), 100, rng=0)
    assert not forward.solves


@pytest.mark.parametrize("extra", [0.01, 100, np.inf])
def test_bounds_that_are_slow_only_in_a_corner_are_refused_before_deep_solves(extra):
    forward = Endless()
    forward.error_bound = lambda x, level: (
        1.5 * 0.5**level + np.where(x > 1.5, extra, 0) * 0.8**level
    )
    with pytest.raises(tw.RunError, match=r"too slowly|past the depth limit"):
        tw.sample_exact(problem(forward), 1000, rng=0)
    assert max(forward.solves) < 16


@pytest.mark.parametrize(
    ("data", "sd"), [([60.0], 0.7), ([0.0] * 3, 1e-4), ([0.0] * 25, 0.05), ([0.0], 1e-14)]
)
def test_a_hopeless_acceptance_rate_is_refused_early(data, sd):
    forward = Shifted(shift=0)
    hopeless = problem(forward, prior=[stats.norm()] * len(data), likelihood=tw.Gaussian(data, sd))
    with pytest.raises(tw.RunError, match=r"too low to finish.*a work of \d.*`estimate`"):
        tw.sample_exact(hopeless, 10, rng=0)
    assert forward.solves[0] < 300_000


def test_a_low_rate_that_can_finish_is_not_refused():
    narrow = problem(Shifted(shift=0), likelihood=tw.Gaussian([0.0], sd=1e-5))
    assert abs(tw.sample_exact(narrow, 3, rng=0).values).max() < 1e-4


def test_a_model_that_fits_only_in_a_corner_is_not_refused():
    def forward(x, level):
        return np.maximum(x - 3.7, 0)

    forward.error_bound, forward.batch_size = lambda x, level: 0.0, 4096
    corner = problem(forward, likelihood=tw.Gaussian([0.2], sd=0.03))
    assert tw.sample_exact(corner, 5, rng=0).values.min() > 3.7


def test_max_work_is_projected_and_never_passed():
    ledger = tw.sample_exact(problem(Endless()), 20_000, rng=0).ledger
    needed = ledger.work
    tw.sample_exact(problem(Endless()), 20_000, rng=0, max_work=needed * 1.001)
    for share, message, spent in (0.2, "too low", 0.1), (0.99, "max_work.*`estimate`", 0.99):
        forward = Endless()
        with pytest.raises(tw.RunError, match=message) as caught:
            tw.sample_exact(problem(forward), 20_000, rng=0, max_work=share * needed)
        assert sum(n * 1.5**level for level, n in forward.solves.items()) <= spent * needed
        if projected := re.search(r"a work of (\S+) to", str(caught.value)):
            assert float(projected[1]) == pytest.approx(ledger.phases["screening"].work, rel=0.3)


@pytest.mark.parametrize(
    ("forward", "on_failure", "message"),
    [
        (Shifted(fails=lambda x, level: x > 1), "raise", "failed at level 5"),
        (Endless(fails=lambda x, level: x > 1), "raise", "failed at level 5"),
        (Endless(fails=lambda x, level: level == 8), "raise", "level 8.*would bias"),
        (Endless(fails=lambda x, level: level == 8), "reject", "level 8.*would bias"),
        (Shifted(fails=lambda x, level: True), "reject", "every solve"),
    ],
)
def test_a_failure_that_nothing_can_replace_stops_the_run(forward, on_failure, message):
    with pytest.raises(tw.RunError, match=message):
        tw.sample_exact(problem(forward, on_failure=on_failure), 5000, rng=0)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"error_bound": None}, "needs a solver with forward.error_bound"),
        ({"error_bound": lambda x, level: -1.0}, "must be 0 or more"),
        ({"error_bound": lambda x, level: x * np.nan}, "must be 0 or more"),
        ({"error_bound": lambda x, level: None}, "must be real numbers"),
        ({"error_bound": lambda x, level: np.zeros((len(x), 3))}, "one for each of forward's"),
        ({"error_bound": lambda x, level: np.zeros(len(x) + 1)}, "first axis"),
        ({"error_bound": lambda x, level: np.inf if level == 12 else 2.0 ** (1 - level)}, "shrink"),
        ({"cost": [1, 2]}, "forward.cost must be a function"),
        ({"cost": lambda level: level}, r"forward.cost\(0\) must be a positive"),
        ({"max_level": 2.5}, "forward.max_level must be a whole number"),
    ],
)
def test_an_unusable_solver_is_refused(attributes, message):
    with pytest.raises(tw.InputError, match=message):
        tw.sample_exact(problem(having(Endless(), **attributes)), 10, rng=0)


@pytest.mark.parametrize(
    "arguments",
    [{"size": 0}, {"size": 2.0}, {"rng": "a"}, {"max_work": -1}, {"max_work": np.nan}],
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(tw.InputError, match=next(iter(arguments))):
        tw.sample_exact(problem(Endless()), **arguments)


def test_an_unsuitable_problem_is_refused():
    elliptic = tw.problems.elliptic()
    for unsuitable, message in [
        ("elliptic", "must be a tiltwise.Problem"),
        (replace(elliptic, likelihood=lambda x, outputs: 0.0), "Gaussian"),
        (replace(elliptic, forward=lambda x, level: elliptic.forward(x, level)), "error_bound"),
    ]:
        with pytest.raises(tw.InputError, match=message):
            tw.sample_exact(unsuitable)
