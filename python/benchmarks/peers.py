"""The default method against its peers: one run, one thread, warm, in CPU seconds.

    make peers [ARGS="--tight --seeds 3 darcy"]

Each method runs on the package's solvers and on plain.py's, which stand for a user's own.

- The default: the mean over the seeds. accuracy.py checks the error that it states.
- TransportMH: one run at the paper's sizes for the published tolerance, level 0 included. --tight
  leaves it out, since it would do 100 times the work.
- pCN about a Laplace fit, and tinyDA with that proposal: projected by chain_costs.py, at the levels
  that give the least time and at those that give the least work. Neither gives the evidence.

Exits with 1 if a chain's mean disagrees with the reference. Where tinyDA is not installed, the
script says so and runs the rest.
"""

import argparse
import sys
import warnings
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import plain
from chain_costs import BATCHES, Cost, Pilot, least_cost, timed
from laplace_pcn import LaplacePCN
from one_thread import one_thread

import tiltwise as tw
from tiltwise.problems import BENCHMARKS

HAS_TINYDA = find_spec("tinyDA") is not None
if HAS_TINYDA:
    from delayed_acceptance import DelayedAcceptance

PCN_BETA = 0.9
PCN_STEPS, TINYDA_STEPS = 9000, 100 * (BATCHES + 1)  # of a pilot
MOST_DISTANCE = 4  # standard errors: a false alarm in about 1 of 10,000 chains
OURS, PLAIN = "", ", plain solvers"

Column = dict[str, str]


class Settings(NamedTuple):
    transport_sizes: list[int]
    level: int  # fine enough for the published tolerance
    tinyda_beta: float
    tinyda_coarse: list[int]  # the levels worth trying
    boxed: int = 0


SETTINGS = {
    "elliptic": Settings([9000, 3182, 1125, 398, 141, 100, 100, 100], 3, 0.8, [0], boxed=4),
    "darcy": Settings([10000, 1051, 110, 100, 100], 2, 0.6, [1, 2]),
    "navier-stokes": Settings([1250, 110, 100], 1, 0.9, [0, 1]),
}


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
        rows.append((seconds, result.ledger.work))
        converged += result.converged
    seconds, work = np.mean(rows, axis=0)
    return Cost(seconds, work, "" if method else f"{converged}/{seeds} converged")


def run_pilots(fitter: LaplacePCN, settings: Settings) -> dict[str, list[Pilot]]:
    fit = fitter.fit()
    pilots = {"pCN": [Pilot.run(fitter, fit, PCN_STEPS)]}
    for coarse in settings.tinyda_coarse if HAS_TINYDA else []:
        level = max(settings.level, coarse + 1)
        sampler = DelayedAcceptance(
            fitter.problem, level, settings.tinyda_beta, settings.boxed, coarse=coarse
        )
        pilots.setdefault("tinyDA", []).append(Pilot.run(sampler, fit, TINYDA_STEPS))
    return pilots


def measure(name: str, tight: bool, seeds: int) -> tuple[dict[str, Cost], dict[str, float]]:
    """Each method's cost, and how far each peer's worst pilot is from the reference."""
    benchmark, settings = BENCHMARKS[name], SETTINGS[name]
    rtol, ours = benchmark.rtol / (10 if tight else 1), benchmark.problem()
    fitter = LaplacePCN(ours, settings.level, PCN_BETA, settings.boxed)
    pilots = run_pilots(fitter, settings)
    bias, tolerance = pilots["pCN"][0].bias(), rtol * benchmark.reference_mean
    estimated(ours, benchmark.rtol, 1)  # these two load the compiled code
    estimated(ours, rtol, 1, tw.TransportMH([500, 100], iterations=[1]))
    costs = {}
    for solvers, problem in ((OURS, ours), (PLAIN, on_plain_solvers(name))):
        for level in range(problem.levels):
            problem.forward(np.zeros((1, problem.dimension)), level)
        costs["Default" + solvers] = estimated(problem, rtol, seeds)
        for peer, runs in pilots.items():
            plans = [plan for pilot in runs for plan in pilot.plans(tolerance, bias)]
            costs[peer + solvers] = least_cost(problem, fitter, plans)
        if not tight:
            method = tw.TransportMH(settings.transport_sizes)
            costs["TransportMH" + solvers] = estimated(problem, rtol, 1, method)
    return costs, {
        peer: max(abs(pilot.distance(benchmark, bias)) for pilot in runs)
        for peer, runs in pilots.items()
    }


def results(costs: dict[str, Cost], peers: list[str]) -> Column:
    column = {method: f"{cost.seconds:.3g} s, {cost.work:.2g}" for method, cost in costs.items()}
    ratios, default = {}, costs["Default"]
    for method in ("TransportMH" + PLAIN, "TransportMH"):
        if method in costs:
            ratios[f"Time: {method} / default"] = costs[method].seconds / default.seconds
    for solvers, both in ((OURS, ""), (PLAIN, ", both on plain solvers")):
        fastest = min(costs[peer + solvers].seconds for peer in peers)
        ratios[f"Time: faster peer / default{both}"] = fastest / costs["Default" + solvers].seconds
    ratios["Work: cheaper peer / default"] = min(costs[peer].work for peer in peers) / default.work
    return column | {label: f"**{ratio:.3g}**" for label, ratio in ratios.items()}


def print_table(corner: str, columns: dict[str, Column]) -> None:
    rows = [[corner, *columns], ["---"] * (1 + len(columns))]
    for label in next(iter(columns.values())):
        rows.append([label, *(column[label] for column in columns.values())])
    print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n")


def parsed_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("problems", nargs="*", default=list(BENCHMARKS))
    parser.add_argument("--seeds", type=int, help="of the default method: 5, or 2 with --tight")
    parser.add_argument("--tight", action="store_true", help="a tenth of the published tolerance")
    arguments = parser.parse_args()
    if unknown := set(arguments.problems) - set(BENCHMARKS):
        parser.error(f"no problem is called {min(unknown)}: choose from {', '.join(BENCHMARKS)}")
    if arguments.seeds is None:
        arguments.seeds = 2 if arguments.tight else 5
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    return arguments


def main() -> int:
    arguments = parsed_arguments()
    if not HAS_TINYDA:
        print("tinyDA is not installed, so it is left out: run `make peers`.\n")
    warnings.simplefilter("ignore", tw.AccuracyWarning)  # TransportMH never claims convergence
    figures, details, worst = {}, {}, 0.0
    for name in arguments.problems:
        print(f"measuring {name}", file=sys.stderr)
        with one_thread():
            costs, distances = measure(name, arguments.tight, arguments.seeds)
        figures[name] = results(costs, list(distances))
        details[name] = {method: cost.note for method, cost in costs.items() if cost.note} | {
            f"{peer}'s mean, in standard errors from the reference": f"{distance:.1f}"
            for peer, distance in distances.items()
        }
        worst = max(worst, *distances.values())
    print_table("Time, work", figures)
    print_table("Fastest settings, and checks", details)
    return int(worst > MOST_DISTANCE)


if __name__ == "__main__":
    sys.exit(main())
