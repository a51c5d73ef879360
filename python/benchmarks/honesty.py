"""Whether the default method's error bars hold on problems with known answers, at the default goal.

    python python/benchmarks/honesty.py [--unseen] [--seeds N] [problem ...]

Coverage and worst errors are over converged runs. A run's coverage is the share of its components
covered. Where the answer is itself sampled, its error is added to the run's in quadrature.
Exits with 1 unless both coverages reach 90% and no error exceeds 6 stated errors.
"""

import argparse
import sys
import time
import warnings
from dataclasses import dataclass

import cliff_problems
import field_problems
import fresh_problems
import funnel_problems
import hard_problems
import numpy as np
import rare_problems
import survey_problems
import unseen_problems
from known_answers import Case
from one_thread import one_thread

import tiltwise as tw

LEAST_COVERAGE, WORST_ERROR = 0.9, 6
GRID_ERROR = 1e-6  # granted to answers by quadrature or algebra, in sd and in the log evidence

CASES = hard_problems.CASES | cliff_problems.CASES | funnel_problems.CASES | survey_problems.CASES
CASES |= unseen_problems.CASES | fresh_problems.CASES | field_problems.CASES | rare_problems.CASES
# These were written without sight of the method, but it has since been changed to get them right.
TUNED = [
    *hard_problems.CASES,
    *cliff_problems.CASES,
    *rare_problems.CASES,
    *funnel_problems.CASES,
    "drug_absorption",
    "pollution_source",
    "unknown_roughness",
    "elliptic_fresh",
    "elliptic_quiet",
    "aliased_vibration",
    "surface_heat_flux",
    "gravity_survey",
    "enzyme_kinetics",
    "epidemic",
    "plate_counts",
    "methane_budget",
    "thin_film",
    "feeding_trials",
    "rotor_harmonics",
]
UNSEEN = [name for name in CASES if name not in TUNED]


@dataclass(frozen=True)
class Score:
    converged: bool
    mean_covered: float
    evidence_covered: bool
    mean_miss: float  # in stated errors, as is the next
    evidence_miss: float
    work: float
    seconds: float


def score(case: Case, seed: int) -> Score:
    began = time.process_time()
    with warnings.catch_warnings(action="ignore", category=tw.AccuracyWarning):
        result = tw.estimate(case.problem, rng=seed, progress=False)
    seconds = time.process_time() - began
    blur = getattr(case, "mean_error", GRID_ERROR * case.sd)
    evidence_blur = getattr(case, "log_evidence_error", GRID_ERROR)
    miss, reach = np.abs(result.mean - case.mean), result.interval()[1] - result.mean
    evidence_error = np.hypot(result.log_evidence_error, evidence_blur)
    evidence_miss = abs(result.log_evidence - case.log_evidence) / evidence_error
    return Score(
        converged=result.converged,
        mean_covered=float(np.mean(miss <= np.hypot(reach, 1.96 * blur))),
        evidence_covered=evidence_miss <= 1.96,
        mean_miss=np.max(miss / np.hypot(result.error, blur)),
        evidence_miss=evidence_miss,
        work=result.ledger.work,
        seconds=seconds,
    )


def report(name: str, scores: list[Score]) -> bool:
    """Prints a row of the table, and says whether its error bars hold."""
    kept = [s for s in scores if s.converged]
    cells, honest = "– | – | – | –", False
    if kept:
        covered = np.mean([(s.mean_covered, s.evidence_covered) for s in kept], axis=0)
        worst = np.max([(s.mean_miss, s.evidence_miss) for s in kept], axis=0)
        cells = f"{covered[0]:.0%} | {covered[1]:.0%} | {worst[0]:.1f} | {worst[1]:.1f}"
        honest = bool(covered.min() >= LEAST_COVERAGE and worst.max() <= WORST_ERROR)
    work, seconds = np.median([(s.work, s.seconds) for s in scores], axis=0)
    print(
        f"| {name} | {len(kept)}/{len(scores)} | {cells} | {work:.2g} | {seconds:.2f} |", flush=True
    )
    return honest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", help="by default, all of the suite")
    parser.add_argument("--unseen", action="store_true", help="the suite that was not tuned on")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.problems) - set(CASES):
        parser.error(f"no problem is called {min(unknown)}; choose from {', '.join(CASES)}")
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    print(
        "| problem | converged | mean covered | evidence covered | worst error of the mean "
        "| worst error of the evidence | median work | median CPU seconds |\n" + "| --- " * 8 + "|"
    )
    everything: list[Score] = []
    with one_thread():
        for name in arguments.problems or (UNSEEN if arguments.unseen else TUNED):
            case = CASES[name]()
            scores = [score(case, seed) for seed in range(arguments.seeds)]
            report(name, scores)
            everything += scores
    return not report("**all**", everything)


if __name__ == "__main__":
    sys.exit(main())
