"""The run that the published methods share. They differ only in their plan for a transition."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from tiltwise.errors import InputError, RunError
from tiltwise.goal import Goal
from tiltwise.methods.published.levels import Levels
from tiltwise.methods.published.outcome import assemble
from tiltwise.methods.published.sizes import checked_sizes
from tiltwise.methods.published.stage import Stage
from tiltwise.methods.published.start import SWEEPS, first_stage
from tiltwise.methods.published.transitions import Plan, Transition
from tiltwise.numerics.pcn import CollapseError
from tiltwise.numerics.streams import Streams
from tiltwise.progress import Progress
from tiltwise.result import Result
from tiltwise.solving.solver import BudgetSpentError, Solver

MAX_COORDINATES = 50_000_000  # sizes[0] times the number of parameters


@dataclass(frozen=True)
class FixedSizeMethod(ABC):
    sizes: Sequence[int]

    def __post_init__(self) -> None:
        object.__setattr__(self, "sizes", checked_sizes(self.sizes))

    @abstractmethod
    def plan(self, level: int, ess: float) -> Plan:
        """How to reach `level`, given the ESS of the weights that lead to it."""

    def run(self, solver: Solver, goal: Goal, streams: Streams, progress: Progress) -> Result:
        self._check(solver)
        levels = Levels(solver, top=len(self.sizes) - 1)
        stages = [self.start(levels, streams)]
        try:
            for level, size in enumerate(self.sizes[1:], start=1):
                with solver.phase("weights"), _explained(level):
                    transition = Transition(stages[-1].population, level, levels, streams)
                    stages.append(transition.follow(self.plan(level, transition.ess), size))
        except BudgetSpentError:
            pass  # the finished levels are an answer, and its reason says where they stop
        return assemble(type(self).__name__, stages, levels, goal, streams.seed)

    def start(self, levels: Levels, streams: Streams) -> Stage:
        """The level-0 sample. One seed and size give every method the same one."""
        try:
            with levels.solver.phase("level 0"), _explained(0):
                return first_stage(levels, self.sizes[0], streams.next("level 0"))
        except BudgetSpentError as error:
            raise RunError(
                f"{error} before the level-0 sample is complete. Tempering often takes 50 solves "
                f"for each of its {self.sizes[0]} points: raise max_work, or lower sizes"
            ) from None

    def _check(self, solver: Solver) -> None:
        problem, sizes = solver.problem, self.sizes
        if len(sizes) > problem.levels:
            raise InputError(
                f"sizes has {len(sizes)} entries, but the problem has {problem.levels} level(s)"
            )
        if sizes[0] * problem.dimension > MAX_COORDINATES:
            raise InputError(
                f"sizes[0] must be at most {MAX_COORDINATES // problem.dimension:,} for "
                f"{problem.dimension} parameter(s), not {sizes[0]:,}"
            )
        least = np.dot([(1 + SWEEPS) * sizes[0], *sizes[:-1]], problem.costs[: len(sizes)])
        if least > solver.max_work:
            raise InputError(
                f"these sizes take at least {least:.3g} work, and max_work is "
                f"{solver.max_work:.3g}: raise max_work, or lower sizes"
            )


@contextmanager
def _explained(level: int) -> Iterator[None]:
    try:
        yield
    except CollapseError as error:
        advice = f", or drop the levels below {level} from the problem" if level else ""
        raise RunError(
            f"the cloud collapsed at level {level}: {error}. Raise sizes{advice}"
        ) from None
