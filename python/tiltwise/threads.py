"""Sharing a batch of solves among threads, where that is allowed and worth it."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import pairwise

# Work is in the benchmark problems' own units, which all take 3 to 20 ns.
_THREAD_WORK = 2**17  # the least that repays starting a thread
_BATCH_WORK = 2**20
_BATCH_ROWS = 8, 4096

in_worker = False  # set in the processes of `Workers`, which are already one to a core


def batch_size(cost: int) -> int:
    """Rows enough to hide a call's overhead and to share out, at this work for a row."""
    return min(max(_BATCH_WORK // cost, _BATCH_ROWS[0]), _BATCH_ROWS[1])


def allowed() -> int:
    """The cores that this process may run on, or fewer if the environment says so."""
    is_main = threading.current_thread() is threading.main_thread()
    if in_worker or not is_main or multiprocessing.parent_process():
        return 1  # someone else is sharing out the cores
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    texts = (os.getenv(name, "").split(",")[0] for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    limits = [int(text) for text in texts if text.strip().isdecimal()]
    return max(1, min([cores or 1, *limits]))


def share(solve: Callable[[slice], None], count: int, cost: int, group: int = 1) -> None:
    """`solve` on consecutive spans of `count` rows, each starting at a multiple of `group`.

    The threads end with the call, so a later fork inherits none.
    """
    groups = -(-count // group)
    parts = min(groups, count * cost // _THREAD_WORK)
    if parts < 2 or (parts := min(parts, allowed())) < 2:
        return solve(slice(0, count))
    edges = (min(groups * part // parts * group, count) for part in range(parts + 1))
    first, *others = (slice(*span) for span in pairwise(edges))
    with ThreadPoolExecutor(parts - 1) as pool:
        # The context carries NumPy's error settings.
        futures = [pool.submit(copy_context().run, solve, span) for span in others]
        solve(first)
        for future in futures:
            future.result()  # raises the first error, in the order of the rows
