"""Find the posterior, and learn on the way which levels can stand in for the finest.

A cloud of points is tempered from the prior. Before each rise in beta, pilot solves check that the
corrected base level is still close to the finer ones *at that temperature*; if it is not, a finer
level becomes the base. So a coarse level is never trusted to discard a region. The same test lets
an emulator take the cloud through many temperatures for one batch of solves: a leap.

Nothing here depends on the tolerance, and the answer takes no average from here: the cloud only
shapes the sampler.
"""

import numpy as np
from scipy.spatial.distance import cdist

from tiltwise.checks import Array
from tiltwise.errors import RunError
from tiltwise.methods.adaptive.corrections import Corrections
from tiltwise.methods.adaptive.population import Population
from tiltwise.methods.adaptive.surrogate import BaseLevel, Emulator
from tiltwise.methods.adaptive.training import Fit, Training
from tiltwise.numerics.moves import Cloud, Model, StepSizes
from tiltwise.numerics.streams import Streams
from tiltwise.numerics.tempering import LostError, Tempering
from tiltwise.numerics.weights import ess, resample
from tiltwise.solving.scoring import Scorer
from tiltwise.solving.solver import Solver, failed

_PARTICLES = 512
_EMULATED_NUMBERS = 16_384
_FEW_DIMENSIONS = 20
_MARGIN = 5  # held-out errors understate those at the heart of a mode that has yet to form
_MOST_TEMPERATURES = 300
_MOST_SURPRISES = 3
_BOLD_MISFIT = 2.0
_CAREFUL_MISFIT = 0.1
_USABLE_MISFIT = 1.0
_LEAST_AGREEMENT = 0.1
_CLOSE_AGREEMENT = 0.6
_MOST_LESSONS = 8
_TRAINING_PER_MISFIT = 6000


class Explorer:
    """Holds a `population` under the corrected base level, and an emulator's `fit` if any."""

    population: Population
    corrections: Corrections
    training: Training

    def __init__(self, solver: Solver, scorer: Scorer, streams: Streams) -> None:
        self.solver, self.scorer, self.problem = solver, scorer, solver.problem
        self.rng = streams.next("explore")
        self.size = max(_PARTICLES, 3 * self.problem.dimension)
        self.sizes = StepSizes()
        self.fit: Fit | None = None
        self.prior_cloud: Cloud | None = None
        self._leap_misfit, self._leapt_boldly = _BOLD_MISFIT, False

    @property
    def model(self) -> BaseLevel:
        return self.corrections.model

    def explore(self, base: int = 0, careful: bool = False, emulate: bool = True) -> None:
        """Temper to the posterior; start again if what was trusted on the way proves wrong."""
        surprises, self._emulate = 0, emulate
        self._leap_misfit = _CAREFUL_MISFIT if careful else _BOLD_MISFIT
        while True:
            self._start(
                self.problem.finest if surprises == _MOST_SURPRISES else base, surprises > 0
            )
            self._temper()
            if self._correct(final=True) < _LEAST_AGREEMENT and surprises < _MOST_SURPRISES:
                surprises += 1
                continue
            self._train()
            # A rough emulator hides the tails from its own training, so the cloud may lack them.
            if self.fit is not None or not self._leapt_boldly:
                return
            self._leap_misfit = _CAREFUL_MISFIT if self._leap_misfit == _BOLD_MISFIT else 0.0

    def include(self, z: Array) -> None:
        """Take in points of high weight, which the cloud or the emulator had missed."""
        found = self.model(z)
        self.training.add(found, 1.0)
        cloud = Cloud.join([self.sample(1.0), found])
        self._settle(self.tempering(self.model).refresh(cloud, 1.0, self.size, rounds=2), 1.0)
        self._correct(final=True)
        self._train()

    def sample(self, beta: float) -> Cloud:
        return self.population.sample(self.size, beta, self.rng)

    def tempering(self, model: Model) -> Tempering:
        cheap = isinstance(model, Emulator)
        return Tempering(model, self.training.sensitivity, self.sizes, self.rng, cheap)

    def misfit(self, beta: float, wary: bool = False) -> float:
        """The emulator's, at `beta`."""
        if self.fit is None:
            return np.inf
        return self.fit.misfit(self.model.predicted(self.sample(beta)), beta, wary)

    def has_lost_a_mode(self, tempering: Tempering, emulated: Cloud, beta: float) -> bool:
        """An emulator can be right at every solved point, and still lose a mode among inventions.

        In many dimensions this can't be told from a rough reference, so it is not tried.
        """
        few = self.problem.dimension <= _FEW_DIMENSIONS
        return few and not tempering.covers(emulated, self.sample(beta), beta)

    def _start(self, base: int, watch_all: bool) -> None:
        self.corrections = Corrections(self.solver, self.scorer, base, watch_all, self.rng)
        self.training, self._leapt_boldly = Training(self.problem, 4 * self.size), False
        clouds: list[Cloud] = []
        # Small batches first, so that a mistake in the user's functions shows at once.
        for size in (8, 120, self.size - 128, *[self.size] * 15):
            affordable = (self.solver.max_work - self.solver.work) / self.problem.costs[base]
            z = self.rng.standard_normal(
                (int(np.clip(affordable, 1, size)), self.problem.dimension)
            )
            clouds.append(self.model(z))
            cloud = Cloud.join(
                [part for part in clouds if part.outputs.shape[1] == self.solver.length]
            )
            if len(clouds) > 1 and failed(cloud.outputs).mean() > 0.98:
                raise RunError(f"nearly every solve fails. {self.solver.last_failure}")
            if len(clouds) == 1:
                self.scorer.quantity(cloud.z, cloud.outputs)
            self.population, self.prior_cloud = Population.settled(cloud, 0.0), cloud
            alive = np.isfinite(cloud.log_likelihood).sum()
            if len(cloud) >= self.size and (alive >= self.size / 8 or not self.model.exact):
                break
        if alive == 0 and self.model.exact:
            raise RunError(
                f"the likelihood is zero at all {len(cloud)} points drawn from the prior"
            )
        if alive < self.size / 64 and not self.model.exact:
            return self._start(self.problem.finest, watch_all)
        self.training.add(cloud, self.population.next_beta / 4)

    def _temper(self) -> None:
        for _ in range(_MOST_TEMPERATURES):
            self._correct(final=False)
            beta = self.population.next_beta
            self._refit(beta)
            if not self._leap(beta):
                cloud = self.tempering(self.model).refresh(self.sample(beta), beta, self.size)
                self._settle(cloud, beta)
            if self.population.beta == 1:
                return
        raise LostError(f"{_MOST_TEMPERATURES} steps of tempering did not reach the posterior")

    def _settle(self, cloud: Cloud, beta: float) -> None:
        self.population = Population.settled(cloud, beta)
        self.training.add(cloud, beta)

    def _refit(self, beta: float) -> None:
        self.fit = self.training.fit(self.model, self.model.predicted(self.sample(beta)), beta)

    def _correct(self, final: bool) -> float:
        """Refit the corrections. Returns the ESS that the change leaves to the population."""
        before, base = self.population, self.model.ladder.base
        self.population = after = self.corrections.learn(before, final)
        if self.model.ladder.base != base:
            self.training = Training(self.problem, 4 * self.size)
            self.training.add(after.cloud, after.beta or after.next_beta / 4)
        return ess(after.log_weights(1.0)) / max(ess(before.log_weights(1.0)), 1e-300)

    def _leap(self, beta: float) -> bool:
        """Temper on the emulator as far as it can be trusted, if that is as far as `beta`."""
        own = self.misfit(beta, wary=True)
        if self.fit is None or not self.fit.explained or own >= 2 * self._leap_misfit:
            return False
        reach = self._leap_misfit / (own + self._leap_misfit * self.corrections.doubt + 1e-300)
        if self.problem.dimension <= _FEW_DIMENSIONS:
            reach /= _MARGIN
        reach = min(1 / beta, max(reach, 1))
        visited = self._visit(1.0 if reach == 1 / beta else beta * reach)
        if visited is None:
            return False
        if _agreement(visited) < _LEAST_AGREEMENT:
            self.training.add(visited.cloud, self.population.beta or beta / 4)
            return False
        self._leapt_boldly |= _agreement(visited) < _CLOSE_AGREEMENT
        self.population = visited
        self.training.add(visited.cloud, visited.beta)
        return True

    def _visit(self, beta: float) -> Population | None:
        """A batch of solves, drawn from the emulator's posterior at `beta`, if that is whole."""
        assert self.fit is not None
        tempering, start = self.tempering(self.fit.emulator), min(self.population.beta, beta)
        # Points cost no solves here, and a small mode needs many to survive.
        size = int(np.clip(_EMULATED_NUMBERS // self.problem.dimension, self.size, 4 * self.size))
        if start > 0:
            cloud = tempering.model(self.sample(self.population.beta).z)
            cloud = tempering.refresh(cloud, start, size, 1 + (start < self.population.beta))
        else:
            cloud = tempering.model(self.rng.standard_normal((size, self.problem.dimension)))
        cloud = tempering.advance(cloud, start, beta)
        if self.has_lost_a_mode(tempering, cloud, beta):
            return None
        _, rows, copies = np.unique(cloud.z[:, 0], return_index=True, return_counts=True)
        cloud, wanted = cloud[rows], self.size // 2
        chances = self._sparseness(cloud.z)
        chances = np.minimum(wanted * chances / chances.sum(), 1)
        chosen = np.unique(resample(np.log(chances), min(wanted, len(cloud)), self.rng))
        cloud = cloud[chosen]
        log_density = beta * cloud.log_likelihood + np.log(chances[chosen] / copies[chosen])
        return Population(self.model(cloud.z), beta, log_density)

    def _sparseness(self, z: Array) -> Array:
        """More than 1 far from most points: a small mode needs more than its share of solves."""
        if self.problem.dimension > _FEW_DIMENSIONS:
            return np.ones(len(z))
        distances = np.median(cdist(z, z[self.rng.integers(len(z), size=64)]), axis=1)
        return np.clip(distances / (2 * np.median(distances) + 1e-300), 1, 2) ** 2

    def _train(self) -> None:
        """Improve the emulator at the posterior while that saves solves, or else drop it."""
        previous = np.inf
        for _ in range(_MOST_LESSONS):
            self._refit(1.0)
            own = self.misfit(1.0)
            if self.fit is None or own > 4 * _USABLE_MISFIT or not self._emulate:
                break
            # Where the last batch disagreed, the emulator's posterior has moved since.
            solved = self.population.cloud.log_likelihood > -np.inf
            settled = (
                _agreement(self.population) > _CLOSE_AGREEMENT * np.exp(-2 * own) * solved.mean()
            )
            enough = self.fit.known >= min(_TRAINING_PER_MISFIT * own, 0.8 * self.training.most)
            if settled and (enough or own > 0.9 * previous):
                break
            previous = own
            # Half of the new points come from a wider posterior, to test and teach the tails.
            if (wider := self._visit(0.5)) is None or (visited := self._visit(1.0)) is None:
                own = np.inf
                break
            self.training.add(wider.cloud, 0.8)
            self.training.add(visited.cloud, 1.0)
            if self._leapt_boldly or _agreement(visited) > _CLOSE_AGREEMENT:
                self.population = visited
        else:
            own = np.inf
        if own > _USABLE_MISFIT or not self._emulate:
            self.fit = None


def _agreement(population: Population) -> float:
    """The ESS that its weights leave to a population."""
    return ess(population.log_weights(population.beta))
