"""Find the posterior, and learn on the way which levels can stand in for the finest.

A cloud of points is tempered from the prior. Before each rise in beta, pilot solves check that the
corrected base level is still close to the finer ones *at that temperature*; if it is not, a finer
level becomes the base. So a coarse level is never trusted to discard a region. The same test lets
an emulator take the cloud through many temperatures for one batch of solves: a leap.

Nothing here depends on the tolerance, and the answer takes no average from here: the cloud only
shapes the sampler.
"""

from collections.abc import Callable

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import RunError
from tiltwise.methods.adaptive.corrections import Corrections
from tiltwise.methods.adaptive.emulation import BOLD, CAREFUL, LEAST_AGREEMENT, TIMID, Emulation
from tiltwise.methods.adaptive.harvest import Harvest
from tiltwise.methods.adaptive.islands import ashore, by_rejection, is_at_sea
from tiltwise.methods.adaptive.population import Population
from tiltwise.methods.adaptive.scouts import Scouts
from tiltwise.methods.adaptive.survey import Survey
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.tempering import LostError
from tiltwise.numerics.weights import ess
from tiltwise.solving.solver import failed

_MOST_TEMPERATURES = 300
_MOST_SURPRISES = 3
_SECOND_WAVE = 3
_INVENTED = 30.0  # nats below the whole cloud
_BATCHES_AT_SEA = 16
_SCOUTING_SHARE = 0.35  # of the work of tempering


class Explorer:
    """Carries a survey from the prior to the posterior."""

    emulation: Emulation

    def __init__(self, survey: Survey) -> None:
        self.survey, self.solver, self.problem = survey, survey.solver, survey.problem
        self.prior_cloud: Cloud | None = None
        self.prior_level, self._at_sea = 0, False

    def explore(self, base: int = 0, careful: bool = False, emulate: bool = True) -> None:
        """Temper to the posterior; start again if what was trusted on the way proves wrong."""
        surprises, self._emulate = 0, emulate
        daring = CAREFUL if careful else BOLD
        while True:
            self.emulation = Emulation(self.survey, daring)
            self.survey.peaks = np.empty((0, self.problem.dimension))
            exact = surprises == _MOST_SURPRISES or self.survey.cliffs.moved
            self._start(self.problem.finest if exact else base, surprises > 0)
            before, steps = self.solver.work, self._temper()
            expected = LEAST_AGREEMENT * np.exp(-2 * min(self.survey.corrections.doubt, 1))
            # One step means weak data, or a leap on an emulator, which can lose a mode only if it
            # tempers. But hard edges are met in one step, however little they leave.
            easy = steps == 1 and not (self._at_sea or self.emulation.has_tempered)
            agreement = 1.0 if easy else self._scout(self.solver.work - before)
            agreement *= self._correct(final=True)
            if agreement < expected and surprises < _MOST_SURPRISES:
                surprises += 1
                continue
            self._recover_peaks()
            self._train()
            # A rough emulator hides the tails from its own training, so the cloud may lack them.
            if self.emulation.fit is not None or not self.emulation.leapt_boldly:
                return
            daring = CAREFUL if daring == BOLD else TIMID

    def include(self, z: Array) -> None:
        """Take in points of high weight, which the cloud or the emulator had missed."""
        self.survey.corrections.pilots.outdate()
        found, least = self.survey.model(z), self.survey.sample(1.0).log_likelihood.min()
        # An emulator's inventions only teach it: in the cloud they could pass for a mode.
        invented = found.log_likelihood < least - _INVENTED
        self.emulation.training.add(found[invented], 1.0)
        self._mix_in(found[~invented])
        self._correct(final=True)
        self._train()

    def follow(self, clues: Array) -> bool:
        """Climb from points that the sampler neglects. Returns whether they led to a new mode."""
        survey, model, posterior = self.survey, self.survey.model, self.survey.sample(1.0)
        if not Scouts.affordable(
            _BATCHES_AT_SEA * survey.batch, clues.shape[1], self.solver.length
        ):
            return False
        measure = self.emulation.training.measure(model.predicted(posterior))
        with self.solver.forgiving():
            scouts, tempering = Scouts(model, measure, clues), self.emulation.tempering(model)
            peaks = scouts.discoveries(tempering, posterior, survey.corrections.finely)
            if len(peaks):
                self._take_in(np.vstack([survey.peaks, peaks]), measure)
                self._correct(final=True)
                self._train()
        return len(peaks) > 0

    def learn_from(self, harvest: Harvest) -> None:
        """Refit the corrections and the emulator to the solves of a sample."""
        survey, emulation = self.survey, self.emulation
        for z, solved in harvest.batches:
            count = len(solved[1]) if len(solved) > 1 else 0
            firsts = [outputs[:count] for outputs in solved]
            survey.corrections.pilots.adopt(z[:count], survey.model.ladder.base, firsts)
        survey.population = survey.corrections.refit(survey.population, emulation.training.shape)
        if emulation.fit is not None and harvest.batches:
            emulation.training.most = max(emulation.training.most, harvest.most)
            emulation.relearn(Cloud.join([survey.model.score(z, s[0]) for z, s in harvest.batches]))

    def _start(self, base: int, watch_all: bool) -> None:
        survey, solver, size = self.survey, self.solver, self.survey.batch
        survey.corrections = Corrections(
            solver, survey.scorer, survey.cliffs, base, watch_all, survey.rng
        )
        clouds, exact, first = list[Cloud](), survey.model.exact, self.prior_cloud is None
        # Small batches first, so that a mistake in the user's functions shows at once.
        for count in (8, 120, size - 128, *[size] * 15):
            affordable = (solver.max_work - solver.work) / self.problem.costs[base]
            shape = int(np.clip(affordable, 1, count)), self.problem.dimension
            clouds.append(survey.model(survey.rng.standard_normal(shape)))
            cloud = Cloud.join([part for part in clouds if part.outputs.shape[1] == solver.length])
            failures = failed(cloud.outputs)
            mostly = first and len(cloud) >= size and failures.mean() > 0.98
            if len(clouds) > 1 and (mostly or failures.all()):
                raise RunError(f"nearly every solve fails. {solver.last_failure}")
            if len(clouds) == 1:
                survey.scorer.quantity(cloud.z, cloud.outputs)
            self._at_sea = is_at_sea(cloud)
            survey.population, self.prior_cloud = Population.settled(cloud, 0.0), cloud
            alive = np.isfinite(cloud.log_likelihood).sum()
            if len(cloud) >= size and (alive >= size / 8 or not exact):
                break
        if alive == 0 and exact:
            raise RunError(
                f"the likelihood is zero at all {len(cloud)} points drawn from the prior"
            )
        if alive < size / 64 and not exact:
            return self._start(self.problem.finest, watch_all)
        self.prior_level = base
        survey.cliffs.note_prior(cloud)
        self.emulation.training.add(cloud, survey.population.next_beta / 4)

    def _temper(self) -> int:
        """Returns the number of steps."""
        survey = self.survey
        for steps in range(1, _MOST_TEMPERATURES + 1):
            self._correct(final=False)
            beta = survey.population.next_beta
            self.emulation.refit(beta)
            if not self.emulation.leap(beta):
                self._settle(survey.sample(beta), beta)
            if survey.population.beta == 1:
                return steps
        raise LostError(f"{_MOST_TEMPERATURES} steps of tempering did not reach the posterior")

    def _scout(self, work: float) -> float:
        """`work` is what tempering took. Returns the ESS left by any change in the corrections."""
        model, posterior = self.survey.model, self.survey.sample(1.0)
        solves = self.survey.batch + work / self.problem.costs[model.ladder.base]
        if self._at_sea:  # tempering can't draw points to an island at all
            solves = max(solves, _BATCHES_AT_SEA * self.survey.batch)
        count = Scouts.affordable(
            _SCOUTING_SHARE * solves, self.problem.dimension, self.solver.length
        )
        if count == 0:
            return 1.0
        measure = self.emulation.training.measure(model.predicted(posterior))
        tempering, peaks = self.emulation.tempering(model), posterior.z[:0]
        for wave in (count, _SECOND_WAVE * count):
            starts = Scouts.starts(wave, self.problem.dimension, self.survey.rng)
            scouts = Scouts(model, measure, ashore(model, posterior, starts, self.survey.rng))
            found = scouts.discoveries(tempering, posterior, self.survey.corrections.finely)
            peaks = np.vstack([peaks, found])
            if not scouts.found_many_peaks:
                break
        return self._take_in(peaks, measure) if len(peaks) else 1.0

    def _take_in(self, peaks: Array, measure: Callable[[Array], Array]) -> float:
        """Returns the ESS left by the change in the corrections."""
        # The corrections were learnt elsewhere, so the true peaks may lie some way off.
        self.survey.corrections.pilot_at(peaks)
        agreement = self._correct(final=False)
        scouts = Scouts(self.survey.model, measure, peaks)
        self.survey.peaks = scouts.cloud.z
        self.survey.corrections.pilots.outdate()
        islands = self._at_sea and scouts.found_many_peaks
        if islands and (drawn := by_rejection(self.survey)):
            self._settle(drawn, 1.0)
        else:
            self._mix_in(scouts.surroundings(self.survey.rng))
        return min(agreement, 1.0)

    def _recover_peaks(self) -> None:
        """New corrections can move a thin mode from under the points that were on it."""
        if len(self.survey.peaks):
            model, posterior = self.survey.model, self.survey.sample(1.0)
            measure = self.emulation.training.measure(model.predicted(posterior))
            scouts = Scouts(model, measure, self.survey.peaks)
            if len(scouts.discoveries(self.emulation.tempering(model), posterior)):
                self._mix_in(scouts.surroundings(self.survey.rng))

    def _mix_in(self, found: Cloud) -> None:
        self.emulation.training.add(found, 1.0)
        self._settle(Cloud.join([self.survey.sample(1.0), found]), 1.0, rounds=2)

    def _settle(self, cloud: Cloud, beta: float, rounds: int = 1) -> None:
        survey = self.survey
        cloud = self.emulation.tempering(survey.model).refresh(cloud, beta, survey.batch, rounds)
        survey.population = Population.settled(cloud, beta)
        self.emulation.training.add(cloud, beta)

    def _correct(self, final: bool) -> float:
        """Refit the corrections. Returns the ESS that the change leaves to the population."""
        survey, emulation = self.survey, self.emulation
        before, base = survey.population, survey.model.ladder.base
        survey.population = after = survey.corrections.learn(
            before, final, emulation.training.shape
        )
        if survey.model.ladder.base != base:
            emulation.forget()
            emulation.training.add(after.cloud, after.beta or after.next_beta / 4)
        return ess(after.log_weights(1.0)) / max(ess(before.log_weights(1.0)), 1e-300)

    def _train(self) -> None:
        if self._emulate:
            self.emulation.train()
        else:
            self.emulation.refit(1.0)  # for its sensitivity
            self.emulation.fit = None
