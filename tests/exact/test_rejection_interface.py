"""Shapes, awkward callbacks, errors, limits and memory."""

import doctest
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import tiltwise as tw
from tiltwise.exact import rejection, tally


def uniform(n, rng):
    return rng.random(n)


def noisy(x, rng):
    return x - rng.random(len(x))


def constant(w):
    return lambda x, rng: np.full(len(x), w)


def wide(columns):
    return lambda n, rng: np.zeros((n, columns))


def run(propose=uniform, estimate=noisy, bound=1, size=200, rng=0, **options):
    return tw.poisson_rejection(propose, estimate, bound, size, rng=rng, **options)


def run_given(states, bound, **options):
    """Each state is the W of its own draw."""
    return run(lambda s, rng: s, lambda s, x, rng: s, bound, None, given=states, **options)


def test_the_docstring_example_runs():
    failed, attempted = doctest.testmod(rejection)
    assert attempted and not failed


def test_importing_the_package_does_not_import_numba():
    code = "import sys, tiltwise; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_seed_fixes_the_draws_and_a_generator_moves_on():
    rng = np.random.default_rng(0)
    np.testing.assert_equal(vars(run(rng=rng)), vars(run()))
    assert not np.array_equal(run(rng=rng).values, run().values)
    assert run(size=None).values.shape == (1,)


@pytest.mark.parametrize("shape", [(), (1,), (3,), (2, 3), (0,)])
@pytest.mark.parametrize("dtype", ["f4", "i1", "?", "c16", "U3", "O", "f8,i4"])
def test_proposals_keep_their_shape_and_type(shape, dtype):
    draws = run(lambda n, rng: np.ones((n, *shape), dtype), constant(0))
    np.testing.assert_array_equal(draws.values, np.ones((200, *shape), dtype), strict=True)


@pytest.mark.parametrize(("first", "rest"), [(1, 0.5), ("a", "longer")])
def test_later_proposals_are_not_cut_to_fit_the_first(first, rest):
    values = iter([first])
    assert run(lambda n, rng: [next(values, rest)] * n, constant(1)).values[-1] == rest


def test_scipy_may_drop_the_axis_of_a_single_row():
    normal = stats.multivariate_normal(np.zeros(2))
    draws = run(lambda n, rng: normal.rvs(n, rng), lambda x, rng: 1 - normal.pdf(x) / 9, size=9)
    assert draws.values.shape == (9, 2)


@pytest.mark.parametrize("short_circuit", [True, False])
def test_callbacks_may_overwrite_their_input_and_share_one_output_buffer(short_circuit):
    buffer = np.empty(10**5)

    def untidy(callback):
        def wrapped(*arguments):
            result = callback(*arguments)
            buffer[:] = np.nan
            buffer[: len(result)] = result
            for array in arguments:
                if isinstance(array, np.ndarray):
                    array[:] = np.nan
            return buffer[: len(result)]

        return wrapped

    def sample(wrap):
        return run(
            wrap(lambda s, rng: s + rng.random(len(s))),
            wrap(lambda s, x, rng: noisy(x - s, rng)),
            (wrap(lambda s, x: x - s - 1), 1),
            given=states, short_circuit=short_circuit,
        )  # fmt: skip

    states = np.arange(200.0)
    np.testing.assert_equal(vars(sample(untidy)), vars(sample(lambda callback: callback)))
    assert np.array_equal(states, np.arange(200))


def test_calls_counts_the_rows_estimated_and_a_short_circuit_saves_some():
    rows = []
    draws = run(estimate=lambda x, rng: rows.append(len(x)) or noisy(x, rng), size=5000)
    assert min(rows) > 0
    assert draws.calls == sum(rows) < 0.8 * draws.charge.sum()


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize("w", [3, 0, -3])
def test_surplus_is_a_small_share_of_the_work(size, w):
    options = [{"rng": seed, "short_circuit": False} for seed in range(100 // size + 5)]
    plain = [run(uniform, constant(w), 3, size, **option) for option in options]
    with_states = [run_given(np.full(size, w), 3, **option) for option in options]
    for runs in plain, with_states:
        surplus = sum(d.calls for d in runs) / sum(d.charge.sum() for d in runs) - 1
        assert 0 <= surplus <= (0 if w == 3 else 0.125)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        *(({"bound": b}, "bound") for b in [0, -1, np.inf, np.nan, True, "1", None]),
        *(({"bound": b}, "bound") for b in [(1, 1), (2, 1), (0, np.inf), (np.nan, 1), (0, 1, 2)]),
        ({"bound": 1e308}, r"apart.*exp\(2B\)"),
        ({"bound": (-1, abs)}, "high must not depend on x"),
        ({"bound": (lambda x: 0 * x + 1.5, 1)}, "low returned 1.5"),
        ({"bound": (lambda x: x * np.nan, 1)}, "low returned nan"),
        ({"bound": (lambda x: x - np.inf, 1)}, "low returned -inf"),
        ({"bound": (lambda x: x - 1e9, 1)}, "apart"),
        ({"bound": (lambda x: -1, 1)}, r"low must return shape \(8,\)"),
        ({"bound": (lambda x: -x, 1), "estimate": constant(-0.999)}, "W = -0.999"),
        ({"estimate": constant(1 + 2**-52)}, r"W = 1.0000000000000002 .* \[-1.0, 1.0\]"),
        ({"estimate": constant(-1.25), "short_circuit": False}, "W = -1.25"),
        ({"estimate": constant(np.nan)}, "W = nan"),
        ({"estimate": constant(1j)}, "estimate must be real"),
        ({"estimate": lambda x, rng: None}, "estimate must be real"),
        ({"estimate": lambda x, rng: np.ma.masked_all(len(x))}, "masked"),
        ({"estimate": lambda x, rng: x[:, None]}, r"not \(\d+, 1\)"),
        ({"estimate": lambda x, rng: 0.0}, r"not \(\)"),
        ({"estimate": 0.5}, "estimate must be a function"),
        ({"propose": lambda n, rng: np.zeros((3, n))}, r"\(8, ...\).* not \(3, 8\)"),
        ({"propose": lambda n, rng: np.zeros((n, n)), "estimate": constant(0)}, r", 8\), one row"),
        ({"propose": lambda n, rng: None}, r"not \(\)"),
        ({"propose": lambda n, rng: np.full(n, np.nan)}, "propose returned NaN"),
        ({"propose": lambda n, rng: [[0] * i for i in range(n)]}, "rows of one shape"),
        ({"propose": lambda n, rng: [0 if n == 8 else "a"] * n, "estimate": constant(1)}, "after"),
        *(({"size": size}, "size") for size in [0, -1, 2.5, True]),
        ({"given": np.zeros(3)}, "size is 200, but given has 3"),
        *(({"given": states, "size": None}, "given") for states in [[], 1.0]),
        ({"max_attempts": 0}, "max_attempts"),
        ({"short_circuit": "no"}, "short_circuit"),
        ({"rng": -1}, "rng"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(tw.InputError, match=message):
        run(**changes)


def test_max_attempts_is_exact_and_applies_to_each_draw():
    for sample in run, lambda **options: run_given(np.zeros(200), 1, **options):
        draws = sample()
        longest = int(draws.attempts.max())
        for limit in longest, 10**30:
            np.testing.assert_equal(vars(sample(max_attempts=limit)), vars(draws))
        with pytest.raises(tw.RunError, match=f"after {longest - 1} rejected"):
            sample(max_attempts=longest - 1)


@pytest.mark.parametrize(("bound", "short_circuit"), [(200, True), (200, False), (5e5, True)])
def test_a_hopeless_bound_gives_up_with_advice(bound, short_circuit):
    with pytest.raises(tw.RunError, match=r"exp\(2B\).*max_attempts="):
        run(estimate=constant(0), bound=bound, size=10**6, short_circuit=short_circuit)


def test_hopeless_states_give_up_without_each_running_to_the_limit():
    proposed = []
    with pytest.raises(tw.RunError, match="draw 0 of"):
        run(lambda s, rng: proposed.append(len(s)) or s, lambda s, x, rng: s, 200, 10**6,
            given=np.zeros(10**6))  # fmt: skip
    assert sum(proposed) < 3 * tally.MAX_CHARGE / 400


def test_one_hopeless_state_is_named():
    with pytest.raises(tw.RunError, match="draw 37 of"):
        run_given(np.where(np.arange(100) == 37, 0, 200), 200)


@pytest.mark.parametrize("bound", [200, 10_000])
def test_a_large_bound_works_where_acceptance_is_high(bound):
    draws = run(estimate=constant(bound), bound=bound, size=20)
    assert (draws.attempts == 1).all() and draws.calls == draws.charge.sum() > 38 * bound


def test_the_default_limit_is_for_each_draw_and_max_attempts_lifts_it(monkeypatch):
    monkeypatch.setattr(tally, "MAX_CHARGE", 200.0)
    assert run(size=10**6).charge.sum() > 10**6
    with pytest.raises(tw.RunError):
        run(estimate=constant(-4), bound=4)
    assert run(estimate=constant(-4), bound=4, max_attempts=10**6).charge.max() > 10**4


@pytest.mark.parametrize(
    ("sample", "megabytes"),
    [
        (lambda: run(size=3 * 10**6), 8),
        (lambda: run_given(np.broadcast_to(0.0, 3 * 10**6), 1), 8),
        (lambda: run(wide(10**5), constant(-2), 2, 10), 30),
        (lambda: run(wide(10**4), constant(50), 50, 50, short_circuit=False), 15),
        (lambda: run(uniform, constant(2000), 2000, 10**4, short_circuit=False), 150),
        (  # the first states give no warning of the large counts to come
            lambda: run(
                lambda s, rng: s, lambda s, x, rng: 0 * x, (lambda s, x: -s, 0), None,
                given=np.repeat([0.0, 4000.0], 10**4), short_circuit=False,
            ),
            150,
        ),
    ],
)  # fmt: skip
def test_memory_beyond_the_output_is_bounded(sample, megabytes):
    run_given([0.0], 1)  # load the kernels first
    tracemalloc.start()
    try:
        draws = sample()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak - draws.values.nbytes - 2 * draws.charge.nbytes < megabytes * 1e6
