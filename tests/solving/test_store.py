"""What a store gives back, and what it refuses."""

import logging
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from toy_models import DECAY, Counted, bits, decay, decay_by_batch, patchy_decay, toy

import tiltwise as tw
from tiltwise.solving.batch import Batch
from tiltwise.solving.session import solving
from tiltwise.solving.spare_store import SpareStore
from tiltwise.solving.store import Store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run store?.db"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "original"
    tw.estimate(DECAY, rng=0, store=path)
    return path


@pytest.fixture
def filled(original, path):
    return Path(shutil.copy(original, path))


def assert_refused(path, match, problem=DECAY, rng=0):
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(tw.InputError, match=match):
        tw.estimate(problem, rng=rng, store=path)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


@pytest.mark.parametrize(
    ("forward", "vectorized"), [(decay, False), (patchy_decay, False), (decay_by_batch, True)]
)
def test_a_rerun_solves_only_its_checks(path, forward, vectorized):
    counted = Counted(forward)
    problem = toy(counted, vectorized=vectorized)
    plain = tw.estimate(problem, rng=0)
    with ThreadPoolExecutor(3) as pool:
        first = tw.estimate(problem, rng=0, store=path, executor=pool)
    counted.points = 0
    again = tw.estimate(problem, rng=0, store=str(path))
    assert bits(plain) == bits(first) == bits(again)
    assert not first.ledger.stored.any() and not first.ledger.checks.any()
    assert again.ledger.stored.tolist() == again.ledger.solves.tolist()
    assert again.ledger.checks.all()
    assert counted.points == again.ledger.checks.sum() < again.ledger.solves.sum() / 8
    assert f"{counted.points} more checked it" in repr(again)


def calls(vectorized, **goal):
    """What a run with no store asks of the solver: each call's level, size and points."""
    counted, made = Counted(), []

    def forward(x, level):
        made.append((level, len(np.atleast_2d(x)), x.tobytes()))
        return counted(x, level)

    tw.estimate(toy(forward, vectorized=vectorized), rng=0, **goal)
    return made


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_tighter_tolerance_reuses_every_solve(path, vectorized):
    counted = Counted()
    problem = toy(counted, vectorized=vectorized)
    loose = tw.estimate(problem, rng=0, store=path)
    atol, counted.points = loose.error.max() / 4, 0
    tight = tw.estimate(problem, atol=atol, rng=0, store=path)
    ledger = tight.ledger
    # A run may pick a point twice. Stores serve single points, or a vectorized solver's batches.
    first, second = calls(vectorized), calls(vectorized, atol=atol)
    known, served = set(first), [0] * problem.levels
    for level, count, _ in (call for call in second if call in known):
        served[level] += count
    assert known <= set(second) and ledger.stored.tolist() == served != ledger.solves.tolist()
    assert counted.points == (ledger.solves - ledger.stored + ledger.checks).sum()
    assert bits(tight) == bits(tw.estimate(problem, atol=atol, rng=0))


def test_a_run_without_a_seed_keeps_its_seed(path):
    first = tw.estimate(DECAY, store=path)
    assert tw.estimate(DECAY, rng=2**70, store=path).seed == 2**70
    again = tw.estimate(DECAY, store=path)
    assert (again.seed, bits(again)) == (first.seed, bits(first))


def test_new_data_reuse_the_solves_at_the_prior(filled):
    problem = toy(likelihood=tw.Gaussian(decay(np.array([-0.2, 0.3]), 9), sd=0.05))
    result = tw.estimate(problem, rng=0, store=filled)
    assert result.ledger.stored[0] > 100
    assert bits(result) == bits(tw.estimate(problem, rng=0))


@pytest.mark.parametrize(
    ("problem", "match"),
    [
        (toy(lambda x, level: decay(x, level) * (1 + 1e-7)), "output 0 was"),
        (toy(lambda x, level: decay(x, level) + 1e-6 * (level == 2)), "at level 2"),
        (toy(lambda x, level: decay(x, level)[:5]), "5 outputs"),
        (toy(lambda x, level: 1 / 0), "now fails.*ZeroDivisionError"),
        (toy(prior=[stats.norm()] * 3), "2 parameters and not 3"),
    ],
)
def test_a_store_from_another_solver_is_refused(filled, problem, match):
    assert_refused(filled, f"different solver.*{match}", problem, rng=1)


def test_a_change_to_a_tiny_output_is_seen(path):
    def scaled(factor):
        return toy(lambda x, level: decay(x, level) * [1e4, 1, 1, 1, 1, factor * 1e-6])

    with solving(scaled(1), 0, store=path) as (solver, _):
        solver.solve(np.eye(2), 0)
    assert_refused(path, "output 5 was", scaled(1.01))


def test_rounding_is_not_a_change(filled, serial):
    problem = toy(lambda x, level: decay(x, level) * (1 + 1e-13))
    assert bits(tw.estimate(problem, rng=0, store=filled)) == bits(serial)


def test_checks_stay_inside_a_new_priors_support(filled):
    def forward(x, level):
        seen.append(x)
        return decay(x, level)

    seen = []
    result = tw.estimate(toy(forward, prior=[stats.uniform(0.1, 1)] * 2), rng=0, store=filled)
    assert result.ledger.checks[0] > 0 and np.min(seen) > 0.1


def test_mending_a_solver_keeps_its_successes_and_forgets_its_failures(path, serial):
    assert tw.estimate(toy(patchy_decay), rng=0, store=path).ledger.failures[0] > 0
    mended = tw.estimate(DECAY, rng=0, store=path)
    assert bits(mended) == bits(serial) and mended.ledger.stored[0] > 100


def test_the_failure_that_stopped_a_run_is_raised_afresh(path, serial):
    problem = toy(lambda x, level: decay(x, level) + 0 // (2 - level))
    for _ in range(2):
        with pytest.raises(tw.RunError, match="failed at level 2") as caught:
            tw.estimate(problem, rng=0, store=path)
        assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert bits(tw.estimate(DECAY, rng=0, store=path)) == bits(serial)


def test_foreign_files_are_refused(path):
    path.write_text("well,head\n1,3.5\n")
    assert_refused(path, "not a Tiltwise store")
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE solves (x)")
    assert_refused(path, "not a Tiltwise store")


def test_a_store_of_a_later_version_is_refused(filled):
    with closing(sqlite3.connect(filled)) as db:
        db.execute("PRAGMA user_version = 2")
    assert_refused(filled, "version 2")


def test_damage_is_refused_or_harmless(filled, serial):
    whole, rng = filled.read_bytes(), np.random.default_rng(0)
    for length in (50, 4096, len(whole) // 2, len(whole) - 1):
        filled.write_bytes(whole[:length])
        assert_refused(filled, "damaged")
    refused = 0
    for place in [*range(16, 100, 3), *rng.integers(3700, 4096, 12), *rng.choice(len(whole), 40)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        filled.write_bytes(damaged)
        try:
            store = Store(filled, seed=1)
        except tw.InputError, tw.RunError:
            refused += 1
            assert filled.read_bytes() == damaged
            continue
        with closing(store):  # the bit was a spare one
            records = [record for level in range(3) for record in store.records(level, False)]
        assert (store.seed, len(records)) == (0, serial.ledger.solves.sum())
        for x, level, batch in records[::20]:
            np.testing.assert_array_equal(batch.outputs[0], decay(x[0], level))
    assert refused > 40


def test_bad_paths_are_refused_before_any_solve(tmp_path):
    counted = Counted()
    for store, match in ((tmp_path, "be a file"), (tmp_path / "a/b", "no such"), (True, "path")):
        with pytest.raises(tw.InputError, match=match):
            tw.estimate(toy(counted), store=store)
    assert counted.points == 0


def test_an_empty_file_becomes_a_store_and_is_locked(path):
    path.touch()
    with closing(Store(path, 0)), pytest.raises(tw.RunError, match="in use by another run"):
        tw.estimate(DECAY, store=path)


def test_version_1_is_still_read(path):
    """The sample has three points of `patchy_decay` at level 0, and a batch of two at level 1."""
    shutil.copy(Path(__file__).with_name("store_v1.sqlite"), path)
    x = np.array([[0.0, 0.5], [1.0, 0.0], [0.0, 1.0]])
    with closing(Store(path, seed=0)) as store:
        assert store.seed == 1234
        np.testing.assert_allclose(store.find(x[:1], 0).outputs, decay(x[:1], 0))
        np.testing.assert_allclose(store.find(x[:2], 1).outputs, decay(x[:2], 1))
        assert "diverged" in store.find(x[1:2], 0).causes[0]
        assert "NaN" in store.find(x[2:], 0).causes[0]
        assert store.find(x[:1], 1) is None


def keep_solves(store, count, seconds):
    for point in np.arange(count * 2.0).reshape(count, 1, 2):
        store.keep(point, 0, Batch(point, {}, seconds), whole=False)


def test_a_spare_store_appears_only_for_slow_solves(path):
    with closing(SpareStore(path, 7)) as store:
        keep_solves(store, 40_000, seconds=5e-5)
    assert not path.exists()
    with closing(SpareStore(path, 7)) as store:
        keep_solves(store, 30, seconds=0.1)
    with closing(SpareStore(path, 8)) as store:
        assert (store.seed, len(list(store.records(0, False)))) == (7, 30)


def test_a_spare_store_that_cannot_be_had_stops_nothing(filled, caplog):
    with caplog.at_level(logging.WARNING), closing(Store(filled, 0)):
        for path in (filled, filled.with_name("no such folder") / "store"):
            with closing(SpareStore(path, 7)) as store:
                keep_solves(store, 30, seconds=0.1)
    assert caplog.text.count("Going on without keeping solves") == 2
