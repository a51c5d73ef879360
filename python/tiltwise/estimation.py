"""The entry point for posterior expectations."""

import warnings
from numbers import Integral
from typing import Protocol, runtime_checkable

import numpy as np
from threadpoolctl import threadpool_limits

from tiltwise.checks import Seed, generator
from tiltwise.errors import AccuracyWarning, InputError
from tiltwise.goal import Goal
from tiltwise.methods.adaptive import Adaptive
from tiltwise.numerics.streams import Streams
from tiltwise.problem import Problem
from tiltwise.progress import Progress, shown
from tiltwise.result import Result
from tiltwise.solving.solver import Solver


@runtime_checkable
class Method(Protocol):
    def run(self, solver: Solver, goal: Goal, streams: Streams, progress: Progress) -> Result: ...


def estimate(
    problem: Problem,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    max_work: float | None = None,
    method: Method | None = None,
    rng: Seed = None,
    progress: bool = True,
) -> Result:
    """The posterior mean of a problem's quantity at its finest level, to a tolerance.

    Parameters
    ----------
    problem
        The prior, model, likelihood and quantity.
    rtol, atol
        The run ends when ``error <= atol + rtol * |mean|`` in every component. With neither, the
        goal is 5% of each posterior standard deviation.
    max_work
        The most work to spend, in the units of the problem's `cost`. Without it, a run stops early
        if its tolerance would take over 40,000 times the work of the default goal.
    method
        The estimator. The default has nothing to tune.
    rng
        A seed or a NumPy generator. The same seed gives the same bits on one machine.
    progress
        Whether to show a status line, when standard error is a terminal.

    Warns
    -----
    AccuracyWarning
        If the result has not converged.

    Examples
    --------
    >>> from scipy import stats
    >>> import tiltwise as tw
    >>> problem = tw.Problem(
    ...     prior=[stats.norm()], forward=lambda x, level: x, likelihood=tw.Gaussian([2.0], sd=1.0)
    ... )
    >>> tw.estimate(problem, atol=0.01, rng=0).mean.round(1)
    array([1.])
    """
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be a tiltwise.Problem, not {problem!r:.80}")
    method = Adaptive() if method is None else method
    if not isinstance(method, Method) or isinstance(method, type):
        raise InputError(f"method must be None or a method object, not {method!r:.80}")
    goal, source = Goal(rtol, atol, max_work), generator(rng)
    seed = int(rng) if isinstance(rng, Integral) else int(source.integers(2**32))
    # The last bits of a matrix product depend on the number of threads.
    with shown(progress) as status, threadpool_limits(1, user_api="blas"):
        solver = Solver(problem, goal.max_work or np.inf, status.solved)
        result = method.run(solver, goal, Streams(seed), status)
    if not result.converged:
        warnings.warn(f"not converged: {result.reason}", AccuracyWarning, stacklevel=2)
    return result
