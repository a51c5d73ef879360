"""Setting up a run's solver, store and workers, and taking them down again."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing, contextmanager
from numbers import Integral

import numpy as np
from threadpoolctl import threadpool_limits

from tiltwise.checks import Seed, generator
from tiltwise.errors import InputError
from tiltwise.problem import Problem
from tiltwise.solving.dispatch import Dispatcher
from tiltwise.solving.solver import Solver
from tiltwise.solving.spare_store import IfSlow, SpareStore
from tiltwise.solving.store import Store

StorePath = str | os.PathLike[str] | IfSlow


@contextmanager
def solving(
    problem: Problem,
    rng: Seed,
    *,
    max_work: float = np.inf,
    executor: Executor | None = None,
    store: StorePath | None = None,
    watcher: Callable[[str, float], None] = lambda phase, work: None,
) -> Iterator[tuple[Solver, int]]:
    """A solver and the run's seed, which is the store's if `rng` is None. BLAS has one thread."""
    source = generator(rng)
    seed = int(rng) if isinstance(rng, Integral) else int(source.integers(2**32))
    if check := getattr(problem.forward, "check_problem", None):
        check(problem)
    with ExitStack() as stack:
        # The last bits of a matrix product depend on the number of threads.
        stack.enter_context(threadpool_limits(1, user_api="blas"))
        dispatcher = opened = None
        if executor is not None:
            dispatcher = stack.enter_context(closing(Dispatcher(problem, executor)))
        if store is not None:
            opened = stack.enter_context(closing(_open_store(store, seed)))
            seed = opened.seed if rng is None else seed
        try:
            yield Solver(problem, max_work, watcher, dispatcher=dispatcher, store=opened), seed
        except BaseException as error:
            if rng is None and not isinstance(error, InputError):
                error.add_note(f"The run's seed was {seed}.")
            raise


def _open_store(store: StorePath, seed: int) -> Store:
    if isinstance(store, IfSlow):
        return SpareStore(store.path, seed)
    if not isinstance(store, str | os.PathLike):
        raise InputError(f"store must be the path of a file, not {store!r:.80}")
    return Store(store, seed)
