"""The figures in docs/exact-posterior.md: exact draws from the elliptic problem, on one thread.

python python/benchmarks/exact_posterior.py [--size 3000] [--seed 0]
"""

import argparse
import time

import numpy as np
import plain
from one_thread import one_thread

import tiltwise as tw
from tiltwise.checks import Array
from tiltwise.exact.screening import prior_sampler
from tiltwise.problems.elliptic_model import EllipticSolver, quantity

# Of the continuum posterior, by quasi-Monte Carlo.
MEAN = tw.problems.BENCHMARKS["elliptic"].reference_mean
SD, FIRST_TWO = 0.39252, (-0.564952, 0.494760)
ROUNDS = 5


def compare_moments(x: Array) -> None:
    pressure = quantity(x)
    # To first order, the mean of these is the sample's sd.
    spreads = ((pressure - pressure.mean()) ** 2 / pressure.var() + 1) * pressure.std() / 2
    print("| | Draws | Reference | Standard errors apart |\n| --- | --- | --- | --- |")
    for name, values, reference in [
        ("Mean of p(1/2)", pressure, MEAN),
        ("Its sd", spreads, SD),
        ("Mean of u₁", x[:, 0], FIRST_TWO[0]),
        ("Mean of u₂", x[:, 1], FIRST_TWO[1]),
    ]:
        mean, error = values.mean(), values.std() / np.sqrt(len(x))
        gap = abs(mean - reference) / error
        print(f"| {name} | {mean:.4f} ± {error:.4f} | {reference:.4f} | {gap:.1f} |")


def plain_seconds(problem: tw.Problem) -> float:
    """The time of one proposal of plain rejection at the finest level, with the same solver."""
    draw, rng, rows, best = prior_sampler(problem), np.random.default_rng(0), 8192, np.inf
    for _ in range(ROUNDS):
        start = time.process_time()
        x = draw(rows, rng)
        problem.likelihood(x, problem.forward(x, problem.finest))
        best = min(best, time.process_time() - start)
    return best / rows


def compare_costs(problem: tw.Problem, draws: tw.PosteriorDraws, seconds: float) -> None:
    # Both accept a prior draw with probability L / max L, so they need as many proposals.
    size, ledger = len(draws.values), draws.ledger
    proposals = draws.proposals / size
    print(f"\n{proposals:,.0f} proposals and {draws.attempts / size:.2f} coin attempts a draw\n")
    print("| For each draw | `sample_exact` | Plain rejection | Ratio |\n| --- | --- | --- | --- |")
    for name, ours, theirs in [
        ("Work", ledger.work / size, proposals * problem.costs[-1]),
        ("Milliseconds", 1e3 * seconds / size, 1e3 * proposals * plain_seconds(problem)),
    ]:
        print(f"| {name} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.3g} |")
    print("\nsolves by level:", np.trim_zeros(ledger.solves, "b").tolist())
    for name, phase in ledger.phases.items():
        print(f"{name}: {phase.work / ledger.work:.2%} of the work")


def judge_bound(x: Array) -> None:
    forward, level = EllipticSolver(), 5
    errors = abs(forward(x, level) - plain.elliptic_pressure(x, None)[:, [0, 2]]).max(axis=1)
    bounds = forward.error_bound(x, level)[:, 0]
    worst = forward.error_bound(-np.ones((1, x.shape[1])), level)[0, 0]
    print(f"\nat the draws, the median bound is {np.median(bounds / errors):.0f} times the error")
    print(f"the prior's worst bound is {worst / np.median(bounds):.0f} times their median one")
    deepest = 2 * forward.error_bound(x, forward.max_level) / 0.05  # two whitened outputs
    print(f"a draw passes the depth limit with a chance of about {2 * deepest.mean():.0e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    arguments, problem = parser.parse_args(), tw.problems.elliptic()
    tw.sample_exact(problem, rng=0)  # loads the kernels
    start = time.process_time()
    draws = tw.sample_exact(problem, arguments.size, rng=arguments.seed)
    seconds = time.process_time() - start
    compare_moments(draws.values)
    compare_costs(problem, draws, seconds)
    judge_bound(draws.values)


if __name__ == "__main__":
    with one_thread():
        main()
