"""Time `poisson_rejection` against a vectorised full-batch NumPy sampler, and measure its memory.

Run with `python python/benchmarks/rejection_speed.py`. Times are processor times, the best of
several interleaved repeats.
"""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

import tiltwise as tw
from tiltwise.checks import Array

SIZE = 1_000_000
BOUNDS = (0.5, 1.0, 3.0)
NUMPY_BATCHES = (2**12, 2**14, 2**16)  # the baseline is given its best batch size


def propose(n: int, rng: np.random.Generator) -> Array:
    return rng.random(n)


def estimate(bound: float, x: Array, rng: np.random.Generator) -> Array:
    """Mean B·(x − 1/2), with uniform noise."""
    return bound * (x - rng.random(len(x)))


def numpy_sampler(bound: float, size: int, batch: int) -> int:
    """Draw with whole batches and no loop over attempts or factors; return the calls made.

    It checks nothing and keeps no accounts.
    """
    rng = np.random.default_rng(0)
    kept, found, calls = [], 0, 0
    while found < size:
        x = propose(batch, rng)
        owners = np.repeat(np.arange(batch), rng.poisson(2 * bound, batch))
        factors = (bound + estimate(bound, x[owners], rng)) / (2 * bound)
        products = np.ones(batch)
        np.multiply.at(products, owners, factors)
        kept.append(x.compress(rng.random(batch) <= products))
        found += len(kept[-1])
        calls += len(owners)
    np.concatenate(kept)[:size]
    return calls


def sample(
    bound: float, size: int, short_circuit: bool = True, path: Path | None = None
) -> tw.Draws:
    return tw.poisson_rejection(
        propose, partial(estimate, bound), bound, size,
        rng=0, short_circuit=short_circuit, transcript=path,
    )  # fmt: skip


def sample_given(bound: float, size: int, path: Path | None = None) -> tw.Draws:
    return tw.poisson_rejection(
        lambda states, rng: propose(len(states), rng),
        lambda states, x, rng: estimate(bound, x, rng),
        bound, given=np.broadcast_to(0.0, size), rng=0, transcript=path,
    )  # fmt: skip


def best_seconds(*jobs: Callable[[], object], repeats: int = 5) -> Array:
    seconds = np.empty((repeats, len(jobs)))
    for repeat, job in np.ndindex(seconds.shape):
        start = time.process_time()
        jobs[job]()
        seconds[repeat, job] = time.process_time() - start
    return seconds.min(axis=0)


def speed() -> Table:
    table = Table("B", "NumPy draws/s", "default", "full batches", "given", "fewer calls")
    table.title = f"Speed as a multiple of NumPy's, {SIZE:,} draws"
    for bound in BOUNDS:
        seconds = best_seconds(
            partial(sample, bound, SIZE),
            partial(sample, bound, SIZE, short_circuit=False),
            partial(sample_given, bound, SIZE),
            *(partial(numpy_sampler, bound, SIZE, batch) for batch in NUMPY_BATCHES),
        )
        baseline = seconds[3:].min()
        saved = 1 - sample(bound, SIZE).calls / numpy_sampler(bound, SIZE, NUMPY_BATCHES[0])
        ratios = (f"{ratio:.1f}" for ratio in baseline / seconds[:3])
        table.add_row(str(bound), f"{SIZE / baseline:.2g}", *ratios, f"{saved:.0%}")
    return table


def small_calls() -> Table:
    table = Table("B", "size", "ms a call", "× NumPy", "surplus calls", title="Smaller calls")
    for bound in BOUNDS:
        for size in 1, 100, 10_000, 100_000:
            run = partial(tw.poisson_rejection, propose, partial(estimate, bound), bound, size)
            full = [run(rng=seed, short_circuit=False) for seed in range(5 + 2000 // size)]
            surplus = sum(d.calls for d in full) / sum(d.charge.sum() for d in full) - 1
            batches = [batch for batch in (2**4, 2**8, 2**12, 2**14) if batch > size / 100]
            seconds = best_seconds(
                *(partial(run, rng=seed) for seed in range(8)),
                *(partial(numpy_sampler, bound, size, batch) for batch in batches),
            )
            ours, ratio = seconds[:8].mean(), seconds[8:].min() / seconds[:8].mean()
            table.add_row(
                str(bound), f"{size:,}", f"{1e3 * ours:.2g}", f"{ratio:.1f}", f"{surplus:.1%}"
            )
    return table


def transcripts() -> Table:
    table = Table("form", "µs an attempt", "bytes an attempt", title="Transcripts, B = 1")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.jsonl")
        for name, sampler in ("plain", sample), ("given", sample_given):
            run = partial(sampler, 1.0, 50_000, path=path)
            attempts = run().attempts.sum()
            microseconds = 1e6 * best_seconds(run, repeats=3)[0] / attempts
            table.add_row(name, f"{microseconds:.1f}", f"{path.stat().st_size / attempts:.0f}")
    return table


def extremes() -> Table:
    def constant(w: float, bound: float, size: int, width: int = 1, short: bool = True) -> tw.Draws:
        return tw.poisson_rejection(
            lambda n, rng: rng.random((n, width)), lambda x, rng: np.full(len(x), w),
            bound, size, rng=0, short_circuit=short,
        )  # fmt: skip

    jobs: dict[str, Callable[[], tw.Draws]] = {
        "B = 1, 10⁵ draws": partial(sample, 1.0, 10**5),
        "B = 1, 10⁷ draws": partial(sample, 1.0, 10**7),
        "B = 1, 10⁷ states": partial(sample_given, 1.0, 10**7),
        "B = 1, 100 draws of 10⁵ numbers": partial(constant, 0.0, 1.0, 100, 10**5),
        "B = 200, W = 199, 10⁴ draws": partial(constant, 199.0, 200.0, 10**4),
        "B = 10⁴, W = B − 1, 100 draws": partial(constant, 9999.0, 1e4, 100),
        "B = 10⁴, in full batches": partial(constant, 9999.0, 1e4, 100, short=False),
        "B = 200, W = 0: gives up": partial(constant, 0.0, 200.0, 1000),
        "B = 200, W = 0, in full batches": partial(constant, 0.0, 200.0, 1000, short=False),
    }
    table = Table("run", "seconds", "MB beyond the output", title="Extremes")
    for name, job in jobs.items():
        seconds = best_seconds(partial(output_bytes, job), repeats=2)[0]
        tracemalloc.start()
        output = output_bytes(job)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        table.add_row(name, f"{seconds:.2g}", f"{(peak - output) / 1e6:.0f}")
    return table


def output_bytes(job: Callable[[], tw.Draws]) -> int:
    with suppress(tw.RunError):
        draws = job()
        return draws.values.nbytes + draws.attempts.nbytes + draws.charge.nbytes
    return 0


if __name__ == "__main__":
    sample(1.0, 100)  # compile or load the kernels
    for measure in speed, small_calls, transcripts, extremes:
        Console().print(measure())
