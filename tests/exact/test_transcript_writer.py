"""Transcripts follow their format, leave the draws alone, and never cost the user a file."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rejection_models import CORRELATED, Finite, continuous_models, examples, finite_models
from transcript_rules import parse, replay

import tiltwise as tw
from tiltwise.exact import attempts
from tiltwise.exact.transcript import labels

HERE = Path(__file__).parent


def sample(model, size, with_states, **options):
    if not with_states:
        return model.sample(size, **options)
    return tw.poisson_rejection(
        lambda states, rng: model.propose(len(states), rng),
        lambda states, x, rng: model.estimate(x, rng),
        (lambda states, x: model.low(x), model.high) if model.local else model.bound,
        given=np.arange(size), **options,
    )  # fmt: skip


def check_run(model, size, with_states, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.jsonl")
        draws = sample(model, size, with_states, transcript=path, **options)
        lines, outputs, end = replay(path.read_text())
    np.testing.assert_equal(vars(draws), vars(sample(model, size, with_states, **options)))
    columns = labels(draws.values), draws.attempts, draws.charge
    assert [(o["x"], o["attempts"], o["charge"]) for o in outputs] == list(
        zip(*columns, strict=True)
    )
    assert end["calls"] == draws.calls
    assert all(line["state"] == (str(line["draw"]) if with_states else None) for line in lines)
    return end


@examples(100)
@given(
    finite_models() | continuous_models(),
    st.integers(1, 60), st.booleans(), st.booleans(), st.integers(0, 2**32),
)  # fmt: skip
def test_a_transcript_replays_to_the_same_draws_as_a_run_without_one(
    model, size, with_states, short_circuit, seed
):
    check_run(model, size, with_states, short_circuit=short_circuit, rng=seed)


@pytest.mark.parametrize("with_states", [False, True])
def test_batches_split_for_memory_keep_their_order_and_their_surplus(monkeypatch, with_states):
    monkeypatch.setattr(attempts, "MAX_ESTIMATES", 5)
    hard = Finite([1], [-2.0], 2.0, [[-2.0, 2.0]], [0.1])  # draws last long enough to gamble
    ends = [check_run(hard, 30, with_states, rng=seed) for seed in range(10)]
    assert sum(end["surplus"] for end in ends) > 0


def test_the_sample_of_version_1_and_the_documented_example_follow_the_rules():
    page = (HERE.parents[1] / "docs/transcripts.md").read_text(encoding="utf-8")
    assert replay(re.search("```json\n(.*?)```", page, re.DOTALL)[1])[2]["draws"] == 2
    assert replay((HERE / "transcript_v1.jsonl").read_text())[2]["surplus"] > 0


def test_labels_are_exact_and_depend_only_on_the_values():
    assert labels(np.array([[0.5, -np.inf]], dtype=np.float32)) == ["0x1.0000000000000p-1 -inf"]
    assert labels(np.array([True, False])) == ["1", "0"]
    assert labels(np.empty((1, 0))) == [""]
    assert len(labels(np.full((1, 8), -1e-300))[0]) <= 256
    assert labels(np.array(["é"], dtype="U1")) == labels(np.array(["é"], dtype="U9"))
    wide = np.arange(40.0).reshape(2, 4, 5)
    assert labels(wide) == labels(np.asfortranarray(wide))
    record = np.array([(1, 2.0), (1, 3.0)], dtype=np.dtype("i1,f8", align=True))
    for values in wide, record, np.array([1j, 2j]), np.array([{1}, None]), np.array(['"', "\n"]):
        first, second = labels(values)
        assert first != second and re.fullmatch("sha256:[0-9a-f]{64}", first)


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "run.jsonl"
    path.write_text("precious")
    return path


def run(path, **changes):
    arguments = {"propose": CORRELATED.propose, "estimate": CORRELATED.estimate, "bound": 1}
    return tw.poisson_rejection(**arguments | {"size": 5000, "rng": 0} | changes, transcript=path)


def later(action):
    """An estimator that works for some batches, then does something else."""
    rows = []

    def estimate(x, rng):
        rows.append(len(x))
        return action(x) if sum(rows) > 10_000 else CORRELATED.estimate(x, rng)

    return estimate


@pytest.mark.parametrize(
    "changes",
    [
        {"bound": -1},
        {"bound": 0.5},
        {"size": 0},
        {"rng": "seed"},
        {"given": [1, 2]},
        {"max_attempts": 0},
        {"max_attempts": 15},
        {"short_circuit": "no"},
        {"propose": lambda n, rng: np.zeros(n + 1)},
        {"estimate": lambda x: x},
        {"estimate": later(lambda x: np.full(len(x), np.nan))},
    ],
)
def test_a_refused_call_leaves_the_old_file(old, changes):
    with pytest.raises((tw.InputError, tw.RunError, TypeError)):
        run(old, **changes)
    assert old.read_text() == "precious"
    assert list(old.parent.iterdir()) == [old]


def test_a_finished_run_replaces_the_file_behind_a_link_and_keeps_its_mode(old):
    old.chmod(0o600)
    link = old.with_name("link")
    link.symlink_to(old)
    run(str(link), size=3)
    assert replay(old.read_text())[2]["draws"] == 3
    assert link.is_symlink() and old.stat().st_mode & 0o777 == 0o600
    assert sorted(old.parent.iterdir()) == [link, old]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interrupted_run_has_streamed_whole_lines_and_no_closing_line(old, error):
    on_disk = []

    def interrupt(x):
        on_disk.append(old.read_text())  # what killing the process would leave
        raise error

    with pytest.raises(error):
        run(old, estimate=later(interrupt))
    assert on_disk == [old.read_text()]
    lines = parse(on_disk[0])
    assert len(lines) > 1000 and not any("end" in line for line in lines)


def test_a_run_that_reaches_its_limit_has_no_closing_line(tmp_path):
    with pytest.raises(tw.RunError):
        run(tmp_path / "new", max_attempts=2)
    assert not any("end" in line for line in parse((tmp_path / "new").read_text()))


def test_outputs_keep_their_labels_when_the_type_of_the_proposals_varies(old):
    values = iter([0.5])
    run(old, propose=lambda n, rng: [next(values, 1)] * n, estimate=lambda x, rng: x**0, size=20)
    assert replay(old.read_text())[1][-1]["x"] == (1.0).hex()


def test_a_path_that_cannot_be_written_is_refused_before_any_work(tmp_path):
    for path in tmp_path, tmp_path / "missing/run.jsonl", "", True, 1:
        with pytest.raises(tw.InputError, match="transcript"):
            run(path, propose=lambda n, rng: pytest.fail("proposed"))
