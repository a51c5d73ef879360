"""What exploration knows so far: a population of solved points, and the levels' corrections."""

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.cliffs import Cliffs
from tiltwise.methods.adaptive.corrections import Corrections
from tiltwise.methods.adaptive.population import Population
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.numerics.moves import Cloud
from tiltwise.solving.scoring import Scorer
from tiltwise.solving.solver import Solver

_PARTICLES = 512


class Survey:
    """The `population` is scored by the corrected base level, which is the `model`."""

    population: Population
    corrections: Corrections
    peaks: Array  # of modes that tempering had lost

    def __init__(self, solver: Solver, scorer: Scorer, rng: np.random.Generator) -> None:
        self.solver, self.scorer, self.problem, self.rng = solver, scorer, solver.problem, rng
        self.size, self.cliffs = _PARTICLES, Cliffs()
        # A linear emulator needs more solves than there are parameters.
        self.batch = max(_PARTICLES, 3 * self.problem.dimension)

    @property
    def model(self) -> BaseLevel:
        return self.corrections.model

    @property
    def has_edges(self) -> bool:
        """Whether levels that agree at every pilot might yet differ greatly in a strip."""
        return self.scorer.has_hard_edges or (self.cliffs.near and not self.model.exact)

    def sample(self, beta: float) -> Cloud:
        return self.population.sample(self.size, beta, self.rng)

    def predicted(self, beta: float) -> Cloud:
        """A sample that holds predictions of the finest level's outputs."""
        return self.model.predicted(self.sample(beta))
