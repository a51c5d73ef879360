"""The entry point for posterior expectations."""

import warnings
from concurrent.futures import Executor
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from tiltwise.checks import Seed
from tiltwise.errors import AccuracyWarning, InputError
from tiltwise.goal import Goal
from tiltwise.marginals import prior_quantiles
from tiltwise.methods.adaptive import Adaptive
from tiltwise.numerics.streams import Streams
from tiltwise.problem import Problem
from tiltwise.progress import Progress, shown
from tiltwise.result import Result
from tiltwise.solving.session import StorePath, solving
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
    executor: Executor | None = None,
    store: StorePath | None = None,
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
    executor
        Where to solve: `Workers`, a Dask client, or any `concurrent.futures.Executor`.
    store
        A file that keeps finished solves. A rerun with the same seed, or with none, takes them
        from there, and so does a run to a tighter tolerance.
    rng
        A seed or a NumPy generator. The same seed gives the same bits on one machine, whatever
        the executor, and after a restart.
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
    goal, quantiles = Goal(rtol, atol, max_work), prior_quantiles(problem)
    with (
        shown(progress) as status,
        solving(
            problem,
            rng,
            max_work=goal.max_work or np.inf,
            executor=executor,
            store=store,
            watcher=status.solved,
        ) as (solver, seed),
    ):
        result = method.run(solver, goal, Streams(seed), status)
    result = replace(
        result,
        names=None if problem.names is None else tuple(problem.names),
        of_parameters=problem.quantity is None,
        prior_quantiles=quantiles,
    )
    if not result.converged:
        warnings.warn(f"not converged: {result.reason}", AccuracyWarning, stacklevel=2)
    return result
