"""The default method against its peers: one run, one thread, warm, in CPU seconds.

    python python/benchmarks/peers.py [--tight] [--seeds 5] [problem ...]

Each method runs on the package's solvers and on plain.py's, which stand for a user's own.

- The default: the mean over the seeds. Its error is the one it states; accuracy.py checks that.
- TransportMH: one run at the paper's sizes for the published tolerance, level 0 included.
- pCN about a Laplace fit: the fit, a burn-in of two autocorrelation times, and as many steps as
  its measured variance and bias need. It is told its cheapest level and when to stop, for nothing,
  and gives no evidence.

--tight leaves out TransportMH, which would do 100 times the work, and plain.py's solvers.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import plain
from laplace_pcn import CHAINS, LaplacePCN, variance_per_step
from scipy import special
from threadpoolctl import threadpool_limits

import tiltwise as tw
from tiltwise.problems import BENCHMARKS

BETA = 0.9
TIMING_SECONDS = 0.2


class Settings(NamedTuple):
    transport_sizes: list[int]
    pcn_level: int  # fine enough for the published tolerance
    pcn_steps: int  # to measure its variance
    boxed: int = 0


SETTINGS = {
    "elliptic": Settings([9000, 3182, 1125, 398, 141, 100, 100, 100], 3, 9000, boxed=4),
    "darcy": Settings([10000, 1051, 110, 100, 100], 2, 9000),
    "navier-stokes": Settings([1250, 110, 100], 1, 900),
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    work: float
    error: float  # over the tolerance
    note: str = ""


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def on_plain_solvers(name: str) -> tw.Problem:
    forward, quantity = (getattr(plain, name.replace("-", "_") + end) for end in ("", "_qoi"))
    problem = BENCHMARKS[name].problem()
    return replace(problem, forward=forward, quantity=lambda x, outputs: quantity(x))


def estimated(problem: tw.Problem, rtol: float, seeds: int, method: Any = None) -> Cost:
    rows, converged = [], 0
    for seed in range(seeds):
        result, seconds = timed(
            tw.estimate, problem, rtol=rtol, method=method, rng=seed, progress=False
        )
        rows.append((seconds, result.ledger.work, result.error / abs(rtol * result.mean)))
        converged += result.converged
    seconds, work, error = np.mean(rows, axis=0)
    return Cost(seconds, work, error, "" if method else f"{converged}/{seeds} converged")


def pcn_plan(name: str, rtol: float) -> tuple[int, float]:
    """The cheapest level, and the steps that bring the root-mean-square error to the tolerance."""
    benchmark, settings, rng = BENCHMARKS[name], SETTINGS[name], np.random.default_rng(0)
    problem, first = benchmark.problem(), settings.pcn_level
    assert problem.quantity is not None
    sampler = LaplacePCN(problem, first, BETA, settings.boxed)
    chains, x = sampler.sample(*sampler.fit(), settings.pcn_steps, rng)
    x = rng.choice(x, 4000, replace=False)
    coarse, fine = (problem.likelihood(x, problem.forward(x, first + k)) for k in (0, 1))
    change = (special.softmax(fine - coarse) - 1 / len(x)) @ problem.quantity(x, None)
    # All three discretisations are of second order, so each level has a quarter of the last's bias.
    biases = 4 / 3 * change / 4.0 ** np.arange(problem.levels - first)
    room = np.maximum((rtol * benchmark.reference_mean) ** 2 - biases**2, 1e-100)
    variance = variance_per_step(chains)
    steps = variance / room + 2 * variance * CHAINS / chains.var()
    best = int(np.argmin(steps * problem.costs[first:]))
    return first + best, steps[best]


def pcn(problem: tw.Problem, settings: Settings, level: int, steps: float) -> Cost:
    fitter = LaplacePCN(problem, settings.pcn_level, BETA, settings.boxed)
    fit = fitter.fit()
    fit_work = fitter.solves * problem.costs[fitter.level]
    fit_seconds = min(timed(fitter.fit)[1] for _ in range(2))
    length, seconds = 4, 0.0
    while seconds < TIMING_SECONDS:
        length, sampler = 2 * length, replace(fitter, level=level, solves=0)
        _, seconds = timed(sampler.sample, *fit, length, np.random.default_rng(0))
    share = steps / (length + 1)  # the start is solved too
    work = fit_work + share * sampler.solves * problem.costs[level]
    return Cost(fit_seconds + share * seconds, work, 1, f"level {level}, {steps:.0f} steps")


def compare(name: str, tight: bool, seeds: int) -> None:
    benchmark, settings = BENCHMARKS[name], SETTINGS[name]
    rtol = benchmark.rtol / (10 if tight else 1)
    solvers = {"ours": benchmark.problem()} | ({} if tight else {"plain": on_plain_solvers(name)})
    plan, baseline = pcn_plan(name, rtol), None
    estimated(solvers["ours"], benchmark.rtol, 1)  # these two load the compiled code
    estimated(solvers["ours"], rtol, 1, tw.TransportMH([500, 100], iterations=[1]))
    for label, problem in solvers.items():
        for level in range(problem.levels):
            problem.forward(np.zeros((1, problem.dimension)), level)
        costs = {"default": estimated(problem, rtol, seeds), "pCN": pcn(problem, settings, *plan)}
        if not tight:
            method = tw.TransportMH(settings.transport_sizes)
            costs["TransportMH"] = estimated(problem, rtol, 1, method)
        default = costs["default"]
        baseline = baseline or default
        for method_name, cost in costs.items():
            print(
                f"| {name} | {rtol:.0e} | {label} | {method_name} | {cost.error:.2f} "
                f"| {cost.work:.2g} | {cost.seconds:.3g} | {cost.work / default.work:.2f} "
                f"| {cost.seconds / default.seconds:.2f} | {cost.seconds / baseline.seconds:.2f} "
                f"| {cost.note} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("problems", nargs="*", default=list(BENCHMARKS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tight", action="store_true", help="a tenth of the published tolerance")
    arguments = parser.parse_args()
    if unknown := set(arguments.problems) - set(BENCHMARKS):
        parser.error(f"no problem is called {min(unknown)}: choose from {', '.join(BENCHMARKS)}")
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    print(
        "| problem | rtol | solvers | method | error / tolerance | work | CPU seconds "
        "| work / default's | time / default's | time / default's on our solvers | note |\n"
        + "| --- " * 11
        + "|"
    )
    warnings.simplefilter("ignore", tw.AccuracyWarning)  # TransportMH never claims convergence
    with threadpool_limits(1):
        for name in arguments.problems:
            compare(name, arguments.tight, arguments.seeds)


if __name__ == "__main__":
    main()
