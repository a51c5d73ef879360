"""Use an emulator in place of solves, as far as it can be trusted, and teach it on the way.

A *visit* draws points from the emulator's posterior and solves them, which both tests and trains
it. A *leap* is a visit to a much higher temperature: one batch of solves for many steps.
"""

import numpy as np
from scipy.spatial.distance import cdist

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.methods.adaptive.population import Population
from tiltwise.methods.adaptive.surrogate import Emulator
from tiltwise.methods.adaptive.survey import Survey
from tiltwise.methods.adaptive.training import Fit, Training
from tiltwise.numerics.moves import Cloud, Model, StepSizes
from tiltwise.numerics.reference_fit import reach
from tiltwise.numerics.tempering import Tempering
from tiltwise.numerics.weights import ess, resample

BOLD, CAREFUL, TIMID = 2.0, 0.1, 0.0  # the misfit up to which a leap may go
LEAST_AGREEMENT = 0.1

_CLOSE_AGREEMENT = 0.6
_USABLE_MISFIT = 1.0
_EMULATED_NUMBERS = 8192
_FEW_DIMENSIONS = 20
_NEARLY_LINEAR = 0.3
_MARGIN = 5  # held-out errors understate those at the heart of a mode that has yet to form
_INVENTED, _WRONG = 5.0, 2.0  # nats
_NOTICEABLE = 0.01
_MOST_REFUTALS = 3
_CHECKED_CLUES = 8
_MOST_LESSONS = 8
_MOST_OVERREACH = 2.0
_TRAINING_PER_MISFIT = 6000


class Emulation:
    """Holds the `training` solves of one base level, and their `fit` if there is a usable one."""

    def __init__(self, survey: Survey, daring: float) -> None:
        self.survey, self.daring, self.rng = survey, daring, survey.rng
        self.forget()
        self.leapt_boldly = self.has_tempered = False
        self._sizes, self._refutals, self._recorrections = StepSizes(), 0, 0
        self._few_dimensions = survey.problem.dimension <= _FEW_DIMENSIONS

    def forget(self) -> None:
        self.training = Training(self.survey.problem, 4 * self.survey.batch)
        self.fit: Fit | None = None

    def tempering(self, model: Model) -> Tempering:
        cheap = isinstance(model, Emulator)
        return Tempering(model, self.training.sensitivity, self._sizes, self.rng, cheap)

    def refit(self, beta: float) -> None:
        self.fit = self.training.fit(self.survey.model, self.survey.predicted(beta), beta)

    def misfit(self, beta: float, wary: bool = False) -> float:
        return self.fit.misfit(self.survey.predicted(beta), beta, wary) if self.fit else np.inf

    def has_lost_a_mode(self, tempering: Tempering, emulated: Cloud, beta: float) -> bool:
        """An emulator can be right at every solved point, and still lose a mode among inventions.

        In many dimensions this can't be told from a rough reference, so it is not tried.
        """
        few = self._few_dimensions
        return few and not tempering.covers(emulated, self.survey.sample(beta), beta)

    def refutes(self, clues: Cloud) -> bool:
        """Whether solves show that the emulator invented these points, heaviest first.

        If so it is taught better, and if that keeps happening it is dropped.
        """
        solved = self.survey.model(clues.z)
        invented = solved.log_likelihood < clues.log_likelihood - _INVENTED
        return bool(invented[0] or invented.mean() > 0.5) and self._mend(solved)

    def errs_at(self, cloud: Cloud) -> bool:
        """Likewise, whether it is badly wrong over a noticeable part of a sample of its own."""
        solved = self.survey.model(cloud.z[: self.survey.size])
        wrong = ~(np.abs(solved.log_likelihood - cloud.log_likelihood[: len(solved)]) < _WRONG)
        return bool(wrong.mean() > _NOTICEABLE) and self._mend(solved)

    def recorrects(self, z: Array) -> bool:
        """Likewise, whether the next level shows that the corrections invented these points."""
        survey, corrections = self.survey, self.survey.corrections
        if survey.model.exact or self._recorrections == _MOST_REFUTALS:
            return False
        solved = survey.model(z[:_CHECKED_CLUES])
        finer = survey.scorer.log_likelihood(solved.z, corrections.finely(solved.z, rungs=1))
        if np.mean(finer < solved.log_likelihood - _WRONG) < 0.5:
            return False
        self._recorrections += 1
        corrections.pilot_at(z)
        survey.population = corrections.refit(survey.population, self.training.shape)
        if self.fit:
            self.relearn(solved)
        return True

    def _mend(self, solved: Cloud) -> bool:
        self._refutals += 1
        self.relearn(solved)
        if self._refutals > _MOST_REFUTALS:
            self.fit = None
        return True

    def relearn(self, solved: Cloud) -> None:
        """Refit with more solves at the posterior."""
        self.training.add(solved, 1.0)
        self.refit(1.0)
        if self.misfit(1.0) > _USABLE_MISFIT:
            self.fit = None

    def leap(self, beta: float) -> bool:
        """Move the population on, if the emulator can be trusted at least as far as `beta`."""
        survey, own = self.survey, self.misfit(beta, wary=True)
        if self.fit is None or not self.fit.explained or own >= 2 * self.daring:
            return False
        rise = self.daring / (own + self.daring * survey.corrections.doubt + 1e-300)
        rise = min(1 / beta, max(rise / (_MARGIN if self._few_dimensions else 1), 1))
        visited = self._visit(1.0 if rise == 1 / beta else beta * rise)
        if visited is None:
            return False
        if visited.agreement < LEAST_AGREEMENT:
            self.training.add(visited.cloud, survey.population.beta or beta / 4)
            return False
        self.leapt_boldly |= visited.agreement < _CLOSE_AGREEMENT
        survey.population = visited
        self.training.add(visited.cloud, visited.beta)
        return True

    def train(self) -> None:
        """Improve the emulator at the posterior while that saves solves, or else drop it."""
        survey, previous = self.survey, np.inf
        for lesson in range(_MOST_LESSONS):
            self.refit(1.0)
            own = self.misfit(1.0)
            if self.fit is None or own > 4 * _USABLE_MISFIT:
                break
            # Where the last batch disagreed, the emulator's posterior has moved since.
            alive = np.mean(survey.population.cloud.log_likelihood > -np.inf)
            settled = survey.population.agreement > _CLOSE_AGREEMENT * np.exp(-2 * own) * alive
            enough = self.fit.known >= min(_TRAINING_PER_MISFIT * own, 0.8 * self.training.most)
            hides = self._hides_mass()
            if hides and lesson >= _MOST_LESSONS // 2:
                own = np.inf
                break
            if settled and not hides and (enough or own > 0.9 * previous):
                break
            previous = own
            # Half of the new points come from a wider posterior, to test and teach the tails.
            if (wider := self._visit(0.5)) is None or (visited := self._visit(1.0)) is None:
                own = np.inf
                break
            self.training.add(wider.cloud, 0.8)
            self.training.add(visited.cloud, 1.0)
            if hides:
                self.training.add(survey.population.cloud, 1.0)
            elif self.leapt_boldly or visited.agreement > _CLOSE_AGREEMENT:
                survey.population = visited
        else:
            own = np.inf
        if own > _USABLE_MISFIT:
            self.fit = None

    def _hides_mass(self) -> bool:
        """Whether it is far too low at some of the population, which no visit would then show."""
        if self.fit is None or not self._few_dimensions:
            return False
        solved = self.survey.sample(1.0)
        low = self.fit.emulator(solved.z).log_likelihood < solved.log_likelihood - _WRONG
        return bool(low.mean() > _NOTICEABLE)

    def _visit(self, beta: float) -> Population | None:
        """A batch of solves, drawn from the emulator's posterior at `beta`, if that is whole."""
        assert self.fit is not None
        survey, tempering = self.survey, self.tempering(self.fit.emulator)
        if (emulated := self._emulated(tempering, beta)) is None:
            return None
        (cloud, beta), wanted = emulated, survey.batch // 2
        if np.isneginf(cloud.log_likelihood).any() or self.has_lost_a_mode(tempering, cloud, beta):
            return None
        if len(cloud) < wanted:
            cloud = tempering.refresh(cloud, beta, 3 * wanted // 2)
        _, rows, copies = np.unique(cloud.z[:, 0], return_index=True, return_counts=True)
        cloud = cloud[rows]
        chances = self._sparseness(cloud.z)
        chances = np.minimum(wanted * chances / chances.sum(), 1)
        chosen = np.unique(resample(np.log(chances), min(wanted, len(cloud)), self.rng))
        cloud = cloud[chosen]
        log_density = beta * cloud.log_likelihood + np.log(chances[chosen] / copies[chosen])
        return Population(survey.model(cloud.z), beta, log_density)

    def _emulated(self, tempering: Tempering, beta: float) -> tuple[Cloud, float] | None:
        """A sample of the emulator's posterior, carried from the population towards `beta`.

        There is none if it runs away, as a polynomial can, to where no solver need work.
        """
        survey, model = self.survey, tempering.model
        start, dimension = survey.population.beta, survey.problem.dimension
        # Points cost no solves here, and a small mode needs many to survive.
        size = int(np.clip(_EMULATED_NUMBERS // dimension, survey.size, 4 * survey.size))
        z = survey.sample(start).z if start > 0 else self.rng.standard_normal((size, dimension))
        cloud = model(z)
        if drawn := self.drawn_directly(cloud, beta, max(size, survey.batch)):
            return drawn, beta
        if start < beta:
            self.has_tempered |= survey.population.next_beta < beta
            cloud, beta = tempering.advance(cloud, start, beta, size, self._has_outrun)
        else:
            cloud = tempering.refresh(cloud, beta, size, 1 + (beta < start))
        return None if self._overreach(cloud) > _MOST_OVERREACH else (cloud, beta)

    def _overreach(self, cloud: Cloud) -> float:
        """In prior deviations. A leap may go as far as draws do, or twice as far as solves have."""
        z = self.survey.population.cloud.z
        return float((np.abs(cloud.z) - np.maximum(reach(z), 2 * np.abs(z).max(axis=0))).max())

    def drawn_directly(self, wider: Cloud, beta: float, size: int) -> Cloud | None:
        """A sample of the emulator's posterior, if it is nearly linear over a `wider` one."""
        assert self.fit is not None
        line = self.training.linearised(wider)
        if line is None or not line.holds(beta):
            return None
        drawn, log_weights = line.draw(self.fit.emulator, beta, 3 * size // 2, self.rng)
        if ess(log_weights) < _NEARLY_LINEAR:
            return None
        return drawn[resample(log_weights, size, self.rng)]

    def _has_outrun(self, cloud: Cloud, beta: float) -> bool:
        """Errors weigh in proportion to beta only if the noise is known, so others are watched."""
        if self._overreach(cloud) > 0:
            return True
        if type(self.survey.problem.likelihood) is Gaussian:
            return False
        assert self.fit is not None
        doubt = self.survey.corrections.doubt_at(cloud, beta)
        return self.fit.misfit(cloud, beta) + self.daring * doubt > 2 * self.daring

    def _sparseness(self, z: Array) -> Array:
        """More than 1 far from most points: a small mode needs more than its share of solves."""
        if not self._few_dimensions:
            return np.ones(len(z))
        distances = np.median(cdist(z, z[self.rng.integers(len(z), size=33)]), axis=1)
        return np.clip(distances / (2 * np.median(distances) + 1e-300), 1, 2) ** 2
