"""Exact draws from a posterior whose model can only be approximated, from finitely many solves.

Prior draws are screened with coarse solves and their error bounds (`screening`). The survivors go
to the Poisson coin (`rejection`), whose estimates solve at random finer levels (`random_levels`).
`bounded` checks the solver and its bounds, and `projection` stops a hopeless run early.
"""

from concurrent.futures import Executor
from dataclasses import dataclass
from os import PathLike

import numpy as np

from tiltwise.checks import Array, Seed, positive_number, whole_number
from tiltwise.errors import RunError
from tiltwise.exact.bounded import BoundedModel, with_all_levels
from tiltwise.exact.projection import ADVICE, JUDGED_POINTS, Outlook, check_bounds
from tiltwise.exact.random_levels import RandomLevels
from tiltwise.exact.rejection import poisson_rejection
from tiltwise.exact.screening import Screen, prior_sampler
from tiltwise.numerics.streams import Streams
from tiltwise.problem import Problem
from tiltwise.progress import shown
from tiltwise.solving.ledger import Ledger
from tiltwise.solving.session import StorePath, solving
from tiltwise.solving.solver import BudgetSpentError


@dataclass(frozen=True, eq=False)
class PosteriorDraws:
    """Exact posterior draws and their cost.

    Attributes
    ----------
    values : ndarray, shape (size, d)
        Independent draws of the parameters.
    level : int or None
        The level whose posterior they are from, or `None` for the infinitely fine one.
    ledger : Ledger
        Every solve, in the phases "screening", "checking" and "coin".
    proposals : int
        The draws from the prior that were screened.
    attempts : int
        The survivors that the coin went through to accept `size` of them.
    seed : int
        Pass it as `rng` to repeat the run.
    """

    values: Array
    level: int | None
    ledger: Ledger
    proposals: int
    attempts: int
    seed: int


def sample_exact(
    problem: Problem,
    size: int = 1,
    *,
    rng: Seed = None,
    max_work: float | None = None,
    transcript: str | PathLike[str] | None = None,
    executor: Executor | None = None,
    store: StorePath | None = None,
    progress: bool = True,
) -> PosteriorDraws:
    """Independent, exact posterior draws: no burn-in, and no mesh error.

    The law is that of ``Tiltwise.Levels.output_same_posterior`` in Lean, given true bounds. It is
    practical where at least one prior draw in a million or so fits the data.

    Parameters
    ----------
    problem
        It needs a `Gaussian` likelihood, and ``forward.error_bound(x, level)``: a bound on each
        output's distance from its limit, found without solving. If there is a
        ``forward.cost(level)`` too, the target is the infinitely fine posterior, and levels up
        to ``forward.max_level`` (at most 31) may be solved. Otherwise it is the finest level's.
    size
        The number of draws.
    rng, executor, store, progress
        As for `estimate`.
    max_work
        The most work to spend; it may be infinite. Without it, a run is refused that projects over
        10⁷ proposals a draw, or 10¹⁰ in all.
    transcript
        Stream the coin's attempts to this file, for ``tiltwise audit``.

    Raises
    ------
    InputError
        For an unsuitable problem, or a solve that contradicts its bound.
    RunError
        If the bounds shrink too slowly, the acceptance rate is too low, a level past the depth
        limit is needed, or a solve fails that nothing can replace.

    Examples
    --------
    >>> import tiltwise as tw
    >>> draws = tw.sample_exact(tw.problems.elliptic(), size=5, rng=0)
    >>> draws.values.shape, draws.level
    ((5, 50), None)
    """
    deepened, size = with_all_levels(problem), whole_number("size", size)
    if max_work is not None and not (isinstance(max_work, float) and max_work == np.inf):
        max_work = positive_number("max_work", max_work)
    with (
        shown(progress) as status,
        solving(
            deepened,
            rng,
            max_work=max_work or np.inf,
            executor=executor,
            store=store,
            watcher=status.solved,
        ) as (solver, seed),
    ):
        model, streams = BoundedModel(problem, solver), Streams(seed)
        check_bounds(model, prior_sampler(problem)(JUDGED_POINTS, streams.next("pilot")), size)
        outlook = Outlook(model, size, max_work)
        coin = RandomLevels(model, Screen(model, outlook, streams.next("screening")))
        try:
            draws = poisson_rejection(
                coin.propose,
                coin.estimate,
                (coin.low, 0.0),
                size,
                rng=streams.next("coin"),
                transcript=transcript,
            )
        except BudgetSpentError as error:
            raise RunError(
                f"{error}, with {outlook.survivors:,} of {outlook.proposals:,} proposals through "
                f"screening and {size:,} draws wanted. Pass a larger one. {ADVICE}"
            ) from None
        level = None if model.endless else problem.finest
        attempts = int(draws.attempts.sum())
        return PosteriorDraws(
            draws.values, level, solver.ledger(), outlook.proposals, attempts, seed
        )
