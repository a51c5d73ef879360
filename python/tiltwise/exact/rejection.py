"""Poisson rejection: exact draws from a tilted law, given only bounded noisy log-weights.

The target is proportional to exp(w(x)) Q(dx). We can sample Q, and we can sample a W in
[low, high] whose mean is w(x), but we never learn w(x). One attempt draws

    x ~ Q,   N ~ Poisson(high − low),   U uniform,   fresh estimates W₁, …, W_N at x,

and accepts when U ≤ ∏ (Wᵢ − low) / (high − low). Each factor has mean
r = (w − low) / (high − low), so given x the product has mean E[r^N] = exp(w − high). The first
accepted proposal therefore has the target law. With bounds [−B, B] this is Algorithm 1 of Chen,
Chewi, Daskalakis and Rakhlin, arXiv:2602.01338.

This file is the algorithm. Its helpers check the callbacks (`target`), compare U with the product
exactly (`attempts`), keep the accounts (`tally`) and choose batch sizes (`schedule`).
"""

from collections.abc import Callable
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from tiltwise.exact.attempts import Attempts, Indices
from tiltwise.exact.poisson import poisson
from tiltwise.exact.schedule import SharedStream, StreamPerState
from tiltwise.exact.tally import Draws, Tally
from tiltwise.exact.target import Bound, Target, flag
from tiltwise.exact.transcript import recording


def poisson_rejection(
    propose: Callable[..., ArrayLike],
    estimate: Callable[..., ArrayLike],
    bound: Bound,
    size: int | None = None,
    *,
    rng: np.random.Generator | int | None = None,
    given: ArrayLike | None = None,
    short_circuit: bool = True,
    max_attempts: int | None = None,
    transcript: str | PathLike[str] | None = None,
) -> Draws:
    """Independent, exact draws from the proposal law tilted by exp(E[W | x]).

    Parameters
    ----------
    propose : callable
        ``propose(n, rng)`` returns n independent proposals, shape ``(n, ...)``.
    estimate : callable
        ``estimate(x, rng)`` returns one W for each row of x, shape ``(n,)``. Each W must be
        independent of all others given its row, even where rows repeat.
    bound : float or (low, high)
        B, for −B ≤ W ≤ B, or both bounds. ``low`` may be a function ``low(x)`` with one value for
        each row. ``high − low`` may be at most 10⁶.
    size : int, optional
        The number of draws: by default 1, or one for each state.
    rng : Generator or int, optional
        The source of randomness, which the callbacks receive.
    given : array, optional
        States, one in each row; draw i is made given state i. The callbacks become
        ``propose(states, rng)``, ``estimate(states, x, rng)`` and ``low(states, x)``.
    short_circuit : bool
        Stop an attempt once its product is below U. If false, evaluate all N estimates, in wide
        calls. The law of the result is the same, apart from ``calls``.
    max_attempts : int, optional
        The most attempts for any one draw. By default the call gives up once the rejected
        attempts of draw i have been charged 2·10⁸ · (1 + log(1 + i)).
    transcript : path, optional
        Stream every attempt to this file, for ``tiltwise audit``. The draws do not change.

    Returns
    -------
    Draws
        The ``values``, each one's ``attempts`` and ``charge``, and the estimator ``calls`` made.

    Raises
    ------
    InputError
        For a bad argument, a W outside its bounds, a NaN or a wrong shape. Nothing is clipped.
    RunError
        At the limit on attempts. A call never returns fewer draws than were asked for.

    Examples
    --------
    The uniform law on [0, 1] tilted by exp(x), from coins that show 1 with probability x:

    >>> draws = poisson_rejection(
    ...     lambda n, rng: rng.random(n),
    ...     lambda x, rng: rng.random(len(x)) < x,
    ...     bound=(0, 1), size=100_000, rng=0,
    ... )
    >>> bool(abs(draws.values.mean() - 1 / (np.e - 1)) < 0.01)
    True
    """
    target = Target(propose, estimate, bound, given, rng)
    tally = Tally(target, size, max_attempts)
    short_circuit = flag("short_circuit", short_circuit)
    schedule = SharedStream(target, tally) if given is None else StreamPerState(target, tally)
    # N and U have a generator of their own, so no callback can share their random numbers.
    coins = np.random.Generator(np.random.SFC64(target.rng.integers(2**63, size=3)))

    with recording(transcript, target, tally, short_circuit) as record:
        while not tally.complete:
            for attempts in draw_attempts(target, schedule.next_batch(), coins).parts():
                decide(target, attempts, short_circuit)
                credits = tally.add(attempts)  # in the order drawn, never the order finished
                schedule.retire(credits)
                record(attempts, credits, schedule.first_unfinished)
    return tally.result()


def draw_attempts(target: Target, streams: Indices, coins: np.random.Generator) -> Attempts:
    """Draw x, N and U for one independent attempt on each of `streams`."""
    x = target.propose(streams)
    low = target.low_at(streams, x)
    rate = target.high - (low if target.low is None else target.low)
    counts = poisson(rate, len(x), coins)
    u = 1 - coins.random(len(x))  # in (0, 1], so a product of 0 never accepts and 1 always does
    return Attempts(streams, x, low, target.high, counts, u)


def decide(target: Target, attempts: Attempts, short_circuit: bool) -> None:
    """Multiply in each attempt's factors. It stays accepted for as long as U ≤ its product."""
    if short_circuit:
        # Factors are at most 1, so a product that is below U stays there.
        rows = attempts.rows_with_factors
        while rows.size:
            rows = attempts.multiply(rows, target.estimate(attempts, rows))
    else:
        factors = np.repeat(np.arange(len(attempts.x)), attempts.counts)
        for start in range(0, factors.size, target.rows_per_call):
            rows = factors[start : start + target.rows_per_call]
            attempts.multiply(rows, target.estimate(attempts, rows))
