"""Holding a benchmark, and the processes that it starts, to one thread."""

import os

from threadpoolctl import threadpool_limits


def one_thread() -> threadpool_limits:
    """Call it once the libraries are imported. The built-in solvers heed only the environment."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    return threadpool_limits(1)
