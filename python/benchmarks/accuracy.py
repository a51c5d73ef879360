"""The default method's true error, coverage and work on the three benchmark problems.

    python python/benchmarks/accuracy.py [--tight] [--seeds 40] [problem ...]

Exits with 1 unless every run converges, the true RMSE is within 1.25 tolerances, 85% of the
intervals hold the reference, and the work is below TransportMH's.
"""

import argparse
import sys
import time

import numpy as np
from one_thread import one_thread

import tiltwise as tw
from tiltwise.problems import BENCHMARKS


def measure(name: str, tightening: int, seeds: range) -> bool:
    benchmark = BENCHMARKS[name]
    problem, rtol = benchmark.problem(), benchmark.rtol / tightening
    began = time.process_time()
    results = [tw.estimate(problem, rtol=rtol, rng=seed, progress=False) for seed in seeds]
    seconds = (time.process_time() - began) / len(seeds)
    truth = benchmark.reference_mean
    converged = sum(result.converged for result in results)
    rmse = np.sqrt(np.mean([(result.mean / truth - 1) ** 2 for result in results]))
    covered = np.mean([low <= truth <= high for low, high in (r.interval() for r in results)])
    work = np.mean([result.ledger.work for result in results])
    saving = benchmark.transport_mh_work * tightening**2 / work
    print(
        f"| {name} | {rtol:.0e} | {converged}/{len(seeds)} | {rmse / rtol:.2f} | {covered:.0%} "
        f"| {work:.2g} | {saving:.0f} | {seconds:.2g} |",
        flush=True,
    )
    return bool(converged == len(seeds) and rmse <= 1.25 * rtol and covered >= 0.85 and saving > 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(BENCHMARKS))
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--tight", action="store_true", help="a tenth of the published tolerance")
    arguments = parser.parse_args()
    print(
        "| problem | rtol | converged | true RMSE / rtol | covered | mean work "
        "| TransportMH's work / ours | CPU seconds |\n" + "| --- " * 8 + "|"
    )
    tightening, seeds = 10 if arguments.tight else 1, range(arguments.seeds)
    with one_thread():
        return not all([measure(name, tightening, seeds) for name in arguments.problems])


if __name__ == "__main__":
    sys.exit(main())
