"""A result as text, HTML, JSON, a file, a figure and an ArviZ tree."""

import json
import pickle
import subprocess
import sys
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import tiltwise as tw
from tiltwise import report
from tiltwise.marginals import prior_density, prior_quantiles
from tiltwise.solving.solver import Solver

matplotlib.use("agg")

NAMES = ("k [/m]", "<b>$\\oops$ é")
PROBLEM = tw.Problem(
    prior=[stats.norm(), stats.uniform(-2, 4)],
    forward=lambda x, level: x * (1 + 0.1 / 4**level),
    levels=3,
    likelihood=tw.Gaussian([0.5, 1.0], sd=0.3),
    names=NAMES,
)


@pytest.fixture(scope="module")
def result():
    return tw.estimate(PROBLEM, rng=2**70)


@pytest.fixture(scope="module")
def unfinished():
    with pytest.warns(tw.AccuracyWarning):
        return tw.estimate(
            replace(PROBLEM, names=None, quantity=lambda x, y: y[0]), max_work=20, rng=0
        )


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def assert_same(left, right):
    assert type(left) is type(right)
    if is_dataclass(left):
        left, right = ([getattr(side, f.name) for f in fields(side)] for side in (left, right))
    if isinstance(left, dict):
        left, right = list(left.items()), list(right.items())
    if isinstance(left, list | tuple):
        for pair in zip(left, right, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(left, right, strict=True)


@pytest.mark.parametrize(
    ("names", "match"),
    [
        ("ab", "list of"),
        ({"a", "b"}, "list of"),
        (["a", 2], "list of"),
        (["a", "\x1b[2J"], "printable"),
        (["a"], "1 entries"),
        (["a", "a"], "'a' is repeated"),
    ],
)
def test_bad_names_are_refused(names, match):
    with pytest.raises(tw.InputError, match=match):
        replace(PROBLEM, names=names)


def test_names_stay_text_everywhere(result):
    cells = [cell.text for cell in ElementTree.fromstring(result._repr_html_()).iter("td")]
    figure = result.plot()
    figure.canvas.draw()
    assert all(name in repr(result) and name in cells for name in NAMES)
    assert tuple(axes.get_xlabel() for axes in figure.subfigs[0].axes) == NAMES
    assert report.as_json(result)["names"] == list(NAMES)


def test_a_quantity_does_not_borrow_the_parameters_names():
    assert NAMES[0] not in repr(tw.estimate(replace(PROBLEM, quantity=lambda x, y: y), rng=0))


@pytest.mark.filterwarnings("ignore::tiltwise.AccuracyWarning")
def test_save_and_load_keep_every_field(result, unfinished, tmp_path):
    published = tw.estimate(PROBLEM, method=tw.MLSMC(sizes=[60, 30, 20]), rng=0)
    for original in (result, unfinished, published):
        original.save(tmp_path / "result")
        assert_same(tw.load(tmp_path / "result"), original)
        json.dumps(report.as_json(original), allow_nan=False)
    assert [file.name for file in tmp_path.iterdir()] == ["result"]


def test_version_1_is_still_read():
    old = tw.load(Path(__file__).parent / "data" / "result_v1.npz")
    assert (old.names, old.mean.tolist(), old.seed) == (("size", "rate"), [0.25, 1.5], 7)
    assert (old.ledger.work, old.ledger.phases["sample"].stored.tolist()) == (140, [50, 0])
    assert "Converged" in repr(old) and len(old.plot().axes) == 5


def test_a_failed_save_leaves_the_old_file(result, tmp_path, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"PK")
        raise OSError(28, "No space left on device")

    (tmp_path / "result").write_text("old")
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(tw.InputError, match="No space left"):
        result.save(tmp_path / "result")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_other_files_are_refused(result, tmp_path):
    path = tmp_path / "file.npz"
    with pytest.raises(tw.InputError, match="can't read"):
        tw.load(path)
    result.save(path)
    whole = path.read_bytes()
    at = whole.index(result.sample.points.tobytes()[:16])
    np.savez(path, contents=np.array([{}], dtype=object))
    np.save(tmp_path / "plain.npy", np.ones(3))
    others = path.read_bytes(), (tmp_path / "plain.npy").read_bytes(), pickle.dumps(result)
    for content in (b"", b"a,b\n", whole[:-30], whole[:at] + b"damage" + whole[at + 6 :], *others):
        path.write_bytes(content)
        with pytest.raises(tw.InputError, match="not a saved Tiltwise result"):
            tw.load(path)


def test_a_later_version_is_refused(result, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("tiltwise.archive.VERSION", 2)
        result.save(tmp_path / "result")
    with pytest.raises(tw.InputError, match="version 2"):
        tw.load(tmp_path / "result")


@pytest.mark.filterwarnings("error::tiltwise.AccuracyWarning")
def test_arviz_gets_the_draws_by_name(result, unfinished):
    draws = result.draws(int(result.sample.effective_size), rng=result.seed)
    posterior = replace(result, names=("k", "n")).to_arviz().posterior
    np.testing.assert_array_equal(posterior["n"].transpose("chain", "draw"), draws[None, :, 1])
    assert posterior.attrs["log_evidence"] == result.log_evidence
    # A variable's name can't hold a slash, so these become labels.
    np.testing.assert_array_equal(
        result.to_arviz().posterior["x"].sel(parameter=NAMES[0])[0], draws[:, 0]
    )
    assert unfinished.to_arviz().posterior["x"].sizes["parameter"] == 2


@pytest.mark.parametrize(
    ("prior", "marginal"),
    [
        ([stats.gamma(3, scale=1e-12)], stats.gamma(3, scale=1e-12)),
        ([stats.uniform(1e6, 10)], stats.uniform(1e6, 10)),
        (stats.multivariate_normal([0, 5], [[1, 1.8], [1.8, 4]]), stats.norm(5, 2)),
    ],
)
def test_the_prior_that_is_drawn_is_the_priors_marginal(prior, marginal):
    points, density = prior_density(
        prior_quantiles(replace(PROBLEM, prior=prior, names=None))[:, -1]
    )
    assert len(points) > 60
    np.testing.assert_allclose(density, marginal.pdf(points), rtol=0.02)


def test_the_figure_shows_the_sample_the_terms_and_the_work(result):
    marginal, _, ess, work = result.plot(NAMES[1]).axes
    heights, edges, _ = marginal.patches[0].get_data()
    masses = heights * np.diff(edges)
    assert masses.sum() == pytest.approx(1, abs=0.01)
    mean = result.sample.weights @ result.sample.points[:, 1]
    assert masses @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(mean, abs=np.diff(edges)[0])
    np.testing.assert_allclose(marginal.lines[0].get_ydata(), 0.25, rtol=1e-6)
    assert list(ess.lines[0].get_ydata()) == [term.ess for term in result.terms]
    assert sum(bar.get_height() for bar in work.patches) == result.ledger.work
    for bad in ([], ["depth"], [2], [0.5]):
        with pytest.raises(tw.InputError, match="parameter"):
            result.plot(bad)


def test_of_many_parameters_the_informed_ones_are_drawn():
    problem = replace(
        PROBLEM, prior=[stats.norm()] * 30, forward=lambda x, _: x[[17, 29]], names=None
    )
    labels = [axes.get_xlabel() for axes in tw.estimate(problem, rng=0).plot().subfigs[0].axes]
    assert len(labels) == 12 and {"x[17]", "x[29]"} < set(labels)


@pytest.mark.filterwarnings("error")
def test_an_unfinished_run_is_drawn_and_marked(unfinished):
    figure = unfinished.plot()
    figure.canvas.draw()
    assert "NOT CONVERGED" in figure.subfigs[0].get_suptitle()
    assert "NOT CONVERGED" in unfinished._repr_html_()


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        ([0.1, 0.5, 2.0], None),
        ([0.1, 3.0, 90.0], [1, 30, 900]),
        ([0.1, 3.0, np.nan], [1, 30, 120]),
        ([0.1, 0.09, 0.11], [1, 1, 1.1]),
        ([1e-6, 1e-6, 1e-6], None),
    ],
)
def test_the_summary_says_what_cost_to_pass(result, seconds, expected):
    timed = replace(result, ledger=replace(result.ledger, solve_seconds=np.array(seconds)))
    assert report.as_json(timed)["suggested_cost"] == expected
    assert (f"Pass cost={expected}" in repr(timed)) == (expected is not None)


def test_a_slow_first_solve_does_not_count_as_typical(monkeypatch):
    def forward(x, level):
        clock[0] += 3.0**level + 100 * (level not in warm)
        warm.add(level)
        return x

    clock, warm = [0.0], set()
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    solver = Solver(replace(PROBLEM, forward=forward))
    solver.solve_together([(np.zeros((count, 2)), level) for level, count in enumerate([9, 2, 1])])
    np.testing.assert_array_equal(solver.ledger().solve_seconds, [1, 3, np.nan])


def test_the_extras_are_imported_only_when_used():
    heavy = {"matplotlib", "arviz_base", "xarray", "distributed", "numba", "http.client"}
    code = f"import sys, tiltwise.commands; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == []


@pytest.mark.parametrize(("module", "method"), [("arviz_base", "to_arviz"), ("matplotlib", "plot")])
def test_a_missing_extra_is_named(result, monkeypatch, module, method):
    with monkeypatch.context() as patch, pytest.raises(tw.InputError, match="pip install"):
        patch.setitem(sys.modules, module, None)
        getattr(result, method)()
