"""The two stand-ins for the finest level that samplers move on."""

from dataclasses import dataclass

from tiltwise.checks import Array
from tiltwise.methods.adaptive.ladder import Ladder
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.polynomial import Polynomial
from tiltwise.solving.scoring import Scorer
from tiltwise.solving.solver import Solver


@dataclass(frozen=True)
class BaseLevel:
    """The base level with its corrections. Its clouds hold the solver's own outputs."""

    solver: Solver
    scorer: Scorer
    ladder: Ladder

    @property
    def exact(self) -> bool:
        return self.ladder.base == self.solver.problem.finest

    def __call__(self, z: Array) -> Cloud:
        return self.score(z, self.ladder.solve_base(self.solver, z))

    def score(self, z: Array, outputs: Array) -> Cloud:
        predicted = self.ladder.predict(z, [outputs])
        return Cloud(z, outputs, self.scorer.log_likelihood(z, predicted, self.exact))

    def outputs(self, z: Array) -> Array:
        """Predictions of the finest level's."""
        return self.ladder.predict(z, [self.ladder.solve_base(self.solver, z)])

    def at_level(self, z: Array, level: int) -> Array:
        """Uncorrected outputs, to check these against."""
        with self.solver.phase("pilots"):
            return self.solver.solve(self.solver.problem.prior_map(z), level)

    def at_finest(self, z: Array) -> Array:
        return self.at_level(z, self.solver.problem.finest)

    def predicted(self, cloud: Cloud) -> Cloud:
        """The same cloud, holding predictions of the finest level's outputs."""
        return Cloud(cloud.z, self.ladder.predict(cloud.z, [cloud.outputs]), cloud.log_likelihood)


@dataclass(frozen=True)
class Emulator:
    """A polynomial fitted to the corrected base level: a level below it that takes no solves."""

    scorer: Scorer
    polynomial: Polynomial

    def __call__(self, z: Array) -> Cloud:
        outputs = self.outputs(z)
        return Cloud(z, outputs, self.scorer.log_likelihood(z, outputs))

    def outputs(self, z: Array) -> Array:
        return self.polynomial(self.scorer.problem.prior_map.natural(z))
