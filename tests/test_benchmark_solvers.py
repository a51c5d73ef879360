"""The benchmark problems' solvers, against stored vectors, plain.py and closed forms."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import plain
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from tiltwise import InputError, RunError
from tiltwise.problems import BENCHMARKS, darcy_direct, elliptic_model, simd

VECTORS = json.loads((Path(__file__).parent / "data/benchmark_vectors.json").read_text())[
    "problems"
]
PROBLEMS = {name: benchmark.problem() for name, benchmark in BENCHMARKS.items()}

every_problem = pytest.mark.parametrize("name", PROBLEMS)
every_level = pytest.mark.parametrize(
    ("name", "level"), [(name, k) for name, p in PROBLEMS.items() for k in range(p.levels)]
)


def assert_matches(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-9, equal_nan=False, strict=True)


def plain_function(name, suffix=""):
    return getattr(plain, name.replace("-", "_") + suffix)


def draws(name, count, width=1):
    """Draws from the prior, stretched `width` times, at which the equation is well posed."""
    problem, rng = PROBLEMS[name], np.random.default_rng(count)
    x = width * problem.prior[0].rvs((4 * count + 20, problem.dimension), random_state=rng)
    if name == "elliptic":  # outside the prior's support, the coefficient can pass through zero
        x = x[(0.15 + x @ plain._elliptic_modes(np.linspace(0, 1, 200)).T).min(axis=1) > 0.005]
    assert len(x) >= count
    return x[:count]


@every_problem
def test_stored_vectors(name):
    problem, vectors = PROBLEMS[name], VECTORS[name]
    assert problem.costs.tolist() == vectors["cost"]
    assert_matches(problem.quantity(vectors["parameters"], None), vectors["quantity"])
    for level, outputs in enumerate(vectors["outputs_by_level"]):
        assert_matches(problem.forward(vectors["parameters"], level), outputs)


@every_level
def test_outputs_match_plain_on_prior_and_wide_draws(name, level):
    count = int(np.clip(40_000 / PROBLEMS[name].costs[level], 1, 100))
    x = np.vstack([draws(name, count), draws(name, count, width=3)])
    assert_matches(PROBLEMS[name].forward(x, level), plain_function(name)(x, level))


@every_problem
@pytest.mark.parametrize("width", [1, 1.5, 3])
def test_quantity_matches_plain(name, width):
    x = draws(name, 1001, width)
    assert_matches(PROBLEMS[name].quantity(x, None), plain_function(name, "_qoi")(x))


@pytest.mark.parametrize("radius", [7.99, 12, 30])
def test_darcy_quantity_holds_when_one_mode_has_all_the_weight(radius):
    x = radius * np.vstack([np.eye(25), -np.eye(25)])
    assert_allclose(PROBLEMS["darcy"].quantity(x, None), plain.darcy_qoi(x), rtol=1e-9)


@every_problem
@pytest.mark.parametrize("level", range(4))
def test_rows_do_not_depend_on_their_batch(name, level):
    problem = PROBLEMS[name]
    x = draws(name, 4099 if level == 0 else 17)
    outputs, values = problem.forward(x, level), problem.quantity(x, None)
    for count in (0, 1, 2, 7, 8, 9, 16):
        last = slice(len(x) - count, None)
        assert_matches(problem.forward(x[last], level), outputs[last])
        assert_matches(problem.quantity(x[last], None), values[last])
    assert_matches(outputs[-600:], plain_function(name)(x[-600:], level))


@every_problem
def test_any_real_array_is_accepted_and_left_alone(name):
    problem = PROBLEMS[name]
    x = draws(name, 9).round()
    frozen = x.copy()
    frozen.flags.writeable = False
    strided = x.repeat(2, axis=1)[:, ::2]
    for same in (frozen, strided, np.asfortranarray(x), x.astype(">f4"), x.astype(int), x.tolist()):
        assert_matches(problem.forward(same, np.int8(3)), problem.forward(x, 3))
        assert_matches(problem.quantity(same, None), problem.quantity(x, None))
        assert_array_equal(same, frozen)


@every_problem
def test_bad_parameters_are_refused(name):
    problem = PROBLEMS[name]
    d = problem.dimension
    shapes = [(), (d,), (2, d - 1), (2, d + 1), (d, 2), (1, 2, d), (0, 0)]
    fills = [np.nan, np.inf, 1j, "1", None]
    for x in [np.zeros(shape) for shape in shapes] + [np.full((2, d), fill) for fill in fills]:
        with pytest.raises(InputError, match=r"^x must"):
            problem.forward(x, 0)
        with pytest.raises(InputError, match=r"^x must"):
            problem.quantity(x, None)


@every_problem
def test_bad_levels_are_refused(name):
    problem = PROBLEMS[name]
    too_fine = elliptic_model.MAX_LEVEL + 1 if name == "elliptic" else problem.levels
    for level in (-1, too_fine, 10**30, 1.0, True, None, "0"):
        with pytest.raises(InputError, match=r"^level must"):
            problem.forward(draws(name, 1), level)


@pytest.mark.parametrize("name", ["darcy", "navier-stokes"])
def test_kernels_stay_inside_their_workspace(name, monkeypatch):
    """Poison lies right against both ends: reading it spoils the outputs, and writing shows."""
    problem, x, margin, buffers = PROBLEMS[name], draws(name, 9), 2**14, []
    expected = [problem.forward(x, level) for level in range(problem.levels)]
    values = problem.quantity(3 * x, None)

    def fenced_workspace(count):
        buffer = np.full(count * simd.LANES + 2 * margin, np.nan)
        start = margin - buffer.ctypes.data % 64 // 8
        buffer[start : start + count * simd.LANES] = 0
        buffers.append((buffer, start, start + count * simd.LANES))
        return buffer[start:]

    monkeypatch.setattr(simd, "workspace", fenced_workspace)
    for level, outputs in enumerate(expected):
        assert_matches(problem.forward(x, level), outputs)
    assert_matches(problem.quantity(3 * x, None), values)
    assert len(buffers) >= problem.levels
    for buffer, start, end in buffers:
        assert np.isnan(buffer[:start]).all() and np.isnan(buffer[end:]).all()


@pytest.mark.parametrize(("name", "level"), [("darcy", 0), ("darcy", 2), ("navier-stokes", 0)])
def test_an_overflowing_row_spoils_no_other(name, level):
    x = draws(name, 20)
    expected = PROBLEMS[name].forward(x, level)
    x[3] *= 1e6
    outputs = PROBLEMS[name].forward(x, level)
    assert not np.isfinite(outputs[3]).all()
    assert_matches(np.delete(outputs, 3, axis=0), np.delete(expected, 3, axis=0))


def test_multigrid_matches_elimination_at_high_contrast():
    x = draws("darcy", 200, width=10)  # plain.py's Cholesky factors lose digits here
    assert_matches(PROBLEMS["darcy"].forward(x, 3), darcy_direct.solve(x, 32))


@pytest.mark.parametrize("scale", [100, 1e200])
def test_multigrid_says_when_it_fails(scale):
    x = draws("darcy", 3)
    x[1] *= scale
    with pytest.raises(RunError, match=r"did not converge .* row 1 "):
        PROBLEMS["darcy"].forward(x, 3)


@pytest.mark.parametrize("level", range(7))
def test_uniform_permeability_gives_linear_pressure(level):
    outputs = PROBLEMS["darcy"].forward(np.zeros((1, 25)), level)
    assert_matches(outputs[0], np.tile(1 - np.arange(1, 6) / 6, 5))


def test_elliptic_solver_refines_past_the_problems_levels():
    x, forward = draws("elliptic", 3), PROBLEMS["elliptic"].forward
    assert_matches(forward(x, 11), plain.elliptic(x, 11))
    limit = plain.elliptic_pressure(x, None)[:, [0, 2]]
    assert_allclose(forward(x, 12) - limit, 4 * (forward(x, 13) - limit), rtol=1e-2)


def test_vector_exponential():
    @simd.subroutine
    def exponentiate(values, count):
        for k in range(count):
            values[k] = simd.exp(values[k])

    x = np.append(np.linspace(-708, 709, 8000), [0, 1, -750, 750, -1e300, 1e300, -np.inf, np.nan])
    result = x.copy()
    njit(lambda array: exponentiate(simd.packs(array), array.size // 8))(result)
    with np.errstate(over="ignore"):
        assert_allclose(result, np.exp(x), rtol=1e-13)


@every_problem
def test_pickled_problems_give_the_same_bits_in_threads(name):
    problem, x = PROBLEMS[name], draws(name, 9)
    copy = pickle.loads(pickle.dumps(problem))
    levels = [0, 1, 2, 3] * 2
    with ThreadPoolExecutor(4) as pool:
        for level, outputs in zip(levels, pool.map(copy.forward, [x] * 8, levels), strict=True):
            assert_array_equal(outputs, problem.forward(x, level))
    assert_array_equal(copy.quantity(x, None), problem.quantity(x, None))


def test_numba_is_not_imported_until_a_kernel_is_needed():
    script = """
import sys, tiltwise, tiltwise.problems
elliptic, *others = (b.problem() for b in tiltwise.problems.BENCHMARKS.values())
elliptic.quantity([[0] * 50], elliptic.forward([[0] * 50], 9))
sys.exit("numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_elliptic_posterior_mean_is_the_reference():
    """Prior, data, noise and quantity together, by quadrature over the five modes that matter."""
    problem, benchmark = PROBLEMS["elliptic"], BENCHMARKS["elliptic"]
    rules = [np.polynomial.legendre.leggauss(size) for size in (130, 70, 6, 3, 2)]
    boxes = [(-0.66, -0.47), (0, 1)] + [(-1, 1)] * 3  # the posterior is negligible outside
    axes = [np.interp(t, (-1, 1), box) for (t, _), box in zip(rules, boxes, strict=True)]
    x = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 5)
    weights = np.prod(np.meshgrid(*(w for _, w in rules), indexing="ij"), axis=0).ravel()
    x = np.pad(x, ((0, 0), (0, 45)))
    weights *= np.exp(problem.likelihood(x, problem.forward(x, 7)))
    mean = np.average(problem.quantity(x, None), weights=weights)
    assert mean == pytest.approx(benchmark.reference_mean, rel=1e-6)  # level 7 is 3e-7 from it
