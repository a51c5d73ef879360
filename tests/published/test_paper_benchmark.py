"""The command that reproduces the paper, on a study small enough to test."""

from pathlib import Path

import paper
import paper_runs
import pytest
from paper_tables import Findings

import tiltwise as tw

STUDY = paper_runs.Study("Tiny", [300, 100, 100], [], iterations=[5])


@pytest.fixture
def tiny_study(monkeypatch):
    for name in list(paper_runs.STUDIES):
        monkeypatch.delitem(paper_runs.STUDIES, name)
    monkeypatch.setitem(paper_runs.STUDIES, "elliptic", STUDY)
    monkeypatch.setattr(paper_runs, "TOLERANCES", [1.0])


def test_sharing_the_level_0_sample_changes_no_answer_or_work(tiny_study):
    records = paper_runs.published("elliptic", STUDY.main, seed=3)
    for record, method in zip(records, STUDY.methods(STUDY.main).values(), strict=True):
        with pytest.warns(tw.AccuracyWarning):
            alone = tw.estimate(tw.problems.elliptic(), method=method, rng=3)
        assert (record["mean"], record["work"]) == (alone.mean, alone.ledger.work)


def test_study_resumes_and_redoes_only_the_default(tiny_study, monkeypatch, tmp_path):
    page, calls, measure = tmp_path / "published-methods.md", [], paper_runs.measure
    page.write_bytes((paper.ROOT / "docs" / page.name).read_bytes())
    arguments = ["--repeats", "2", "--runs", str(tmp_path / "runs"), "--docs", str(tmp_path)]

    def interrupted_once(name, seed, method, rtol=None):
        calls.append((seed, "default" if method is None else "published"))
        if seed == 1 and calls.count((1, "published")) == 1:
            raise KeyboardInterrupt
        return measure(name, seed, method or tw.MLSMC([200]))

    monkeypatch.setattr(paper_runs, "measure", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        paper.main(arguments)
    before = len(calls)
    paper.main(arguments)
    assert set(calls[before:]) == {(1, "published"), (0, "default"), (1, "default")}
    before = len(calls)
    paper.main([*arguments, "--redo-default"])
    assert calls[before:] == [(0, "default"), (1, "default")]

    text = page.read_text(encoding="utf-8")
    assert text.count("| Tiny |") == 3 and "| Darcy | MLSMC |" not in text
    assert len(list(tmp_path.glob("figures/*.png"))) == 2


def test_version_1_runs_are_still_read():
    findings = Findings(paper_runs.read(Path(__file__).with_name("paper_runs_v1.json")))
    [runs] = findings.curve("navier-stokes", "TransportMH")
    assert runs["terms"].sum() == pytest.approx(runs["mean"][0]) and 0 < runs.rmse < 0.2
