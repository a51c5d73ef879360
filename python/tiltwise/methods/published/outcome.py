"""A fixed-size run's `Result`, and the words that say what it can be trusted for."""

from collections.abc import Iterator

import numpy as np

from tiltwise.checks import Array
from tiltwise.goal import Goal
from tiltwise.methods.published.levels import Levels
from tiltwise.methods.published.stage import Stage, add_up
from tiltwise.numerics.weights import normalise
from tiltwise.result import Result, Sample, Term

_FEW_POINTS = 10


def assemble(name: str, stages: list[Stage], levels: Levels, goal: Goal, seed: int) -> Result:
    def shaped(values: Array) -> Array:
        return values.reshape(levels.scorer.quantity_shape)[()]

    mean, error, dof = add_up([stage.term for stage in stages])
    log_evidence, log_evidence_error, _ = add_up([f for stage in stages for f in stage.log_factors])
    last = stages[-1].population
    weights = normalise(np.zeros(len(last.cloud)) if last.log_weights is None else last.log_weights)
    sd = np.sqrt(weights @ np.square(last.values - weights @ last.values))
    copies = np.unique(last.cloud.z[:, 0], return_inverse=True)[1]
    effective_size = float(1 / np.square(np.bincount(copies, weights)).sum())
    reasons = [
        f"{name} has fixed sizes and can't check its own bias. Its error covers the terms' "
        "sampling noise only, not the error of any fits or the bias of finite sizes and sweeps",
        *_about_levels(stages, levels),
        *_about_failures(levels),
        *_about_tolerance(goal, mean, sd, error),
    ]
    return Result(
        mean=shaped(mean),
        sd=shaped(sd),
        error=shaped(error),
        dof=shaped(dof),
        converged=False,
        reason=". ".join(reasons),
        mesh_error=None,
        log_evidence=float(log_evidence[0]),
        log_evidence_error=float(log_evidence_error[0]),
        ledger=levels.solver.ledger(),
        terms=tuple(
            Term(
                level=level,
                samples=len(stage.term.observations),
                mean=shaped(stage.term.observations.mean(axis=0)),
                variance=shaped(stage.term.observations.var(axis=0, ddof=1)),
                ess=stage.ess,
                acceptance=stage.acceptance,
            )
            for level, stage in enumerate(stages)
        ),
        seed=seed,
        sample=Sample(levels.solver.problem.prior_map(last.cloud.z), weights, effective_size),
    )


def _about_levels(stages: list[Stage], levels: Levels) -> Iterator[str]:
    reached, solver = len(stages) - 1, levels.solver
    if reached < levels.top:
        yield f"max_work = {solver.max_work:.3g} ran out on the way to level {reached + 1}"
    if reached < solver.problem.finest:
        yield (
            f"The answer is for level {reached}, and its distance from the finest level, "
            f"{solver.problem.finest}, is not covered"
        )
    size, dimension = stages[0].population.cloud.z.shape
    if size < _FEW_POINTS * dimension:
        yield f"Whitening only {size} points in {dimension} dimension(s) shrinks the cloud"
    for level in range(1, len(stages)):
        worth = stages[level].ess * len(stages[level - 1].population.cloud)
        if worth < _FEW_POINTS:
            yield f"The weights that lead to level {level} rest on only {worth:.1f} points"


def _about_failures(levels: Levels) -> Iterator[str]:
    failures = levels.solver.ledger().failures.sum()
    if failures and levels.patched:
        yield (
            f"{failures:,} solves failed; finer levels stood in for those at level(s) "
            f"{', '.join(map(str, sorted(levels.patched)))}, and any others had zero likelihood"
        )
    elif failures:
        yield f"{failures:,} solves failed, and their points had zero likelihood"


def _about_tolerance(goal: Goal, mean: Array, sd: Array, error: Array) -> Iterator[str]:
    if goal.rtol is not None or goal.atol is not None:
        side = "within" if (error <= goal.tolerance(np.abs(mean), sd)).all() else "above"
        yield f"The tolerance did not steer the run; the sampling error alone is {side} it"
