"""Try a reference on the first stage's posterior, and look for the tails that it neglects."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.methods.adaptive.cliffs import CoarseError
from tiltwise.methods.adaptive.emulation import Emulation
from tiltwise.methods.adaptive.likeness import Likeness
from tiltwise.methods.adaptive.structure import QUIET
from tiltwise.numerics.annealing import Annealer, Trial
from tiltwise.numerics.moves import Cloud, Model
from tiltwise.numerics.patches import patched
from tiltwise.numerics.reference import Reference
from tiltwise.numerics.reference_fit import reach
from tiltwise.numerics.summit import may_rise_far, summit
from tiltwise.numerics.weights import ess, log_mean, normalise, resample

LIGHT_TAILS = 0.003  # the share of the mass on heavy weights
FAIR_ESS = 0.3

_HEAVY = 20  # a weight, relative to the mean
_SUSPECT_TAILS = 0.05
_MOST_DOUBT = 0.5
_FLATTEST = 0.6
_LEAST_DEFENCE = 0.05
_MEMORY = 0.25
_CLUES = 32
_MOST_MISFIT, _EXACT = 8.0, 1e-10
_SUMMIT_POINTS = 48
_OUT_OF_REACH = 150  # their median weight, relative to the mean
_MOST_NUMBERS = 2**22


class RefutedError(Exception):
    """The emulator or the corrections have changed, so the sampler must be built again."""


class Search(NamedTuple):
    """`heavy` and `ess` are the worse of what the draws and the old cloud show."""

    annealer: Annealer
    heavy: float  # the share of the mass on heavy weights
    ess: float
    witnesses: Cloud  # the points that have those weights

    @property
    def is_good(self) -> bool:
        return self.heavy < LIGHT_TAILS and self.ess > FAIR_ESS


class Searcher:
    """The first stage's `model` at `beta`, and its latest `clouds`. `start` is the explored one."""

    def __init__(self, emulation: Emulation) -> None:
        self.emulation, self.emulated, survey = emulation, bool(emulation.fit), emulation.survey
        self.model: Model = emulation.fit.emulator if emulation.fit else survey.model
        self.tempering, self.start = emulation.tempering(self.model), survey.sample(1.0)
        self.clouds: list[Cloud] = []
        self._reach = reach(self.start.z) + 1
        # A stand-in is sampled a little flattened, to reach the mass that its errors would hide.
        own = emulation.misfit(1.0) if self.emulated else 0
        doubt = min(survey.corrections.doubt + own, _MOST_DOUBT)
        self.beta = max(1 - np.sqrt(doubt / (self.start.log_likelihood.var() + 1e-9)), _FLATTEST)
        # Flattening can't widen a hard edge, so there more weight goes to plain draws.
        has_edges = survey.has_edges or survey.scorer.has_excluded
        self._defence = 1.0 if has_edges else _LEAST_DEFENCE + doubt / 2

    def search(self, reference: Reference, draws: int) -> Search:
        """Look for tails that the latest cloud lacks, and add a cloud that has them.

        Moves are slow to fill a tail that the reference neglects, and a reference fitted to their
        cloud neglects it again. One draw that lands there carries the tail's whole weight at once.
        Where no draw lands, the cloud's own points are the only witnesses, so they are kept.
        """
        if len(peaks := self.emulation.survey.peaks):  # the cloud may have lost a small mode since
            reference = self.covering(reference, self.model(peaks))
        annealer = Annealer(self.model, reference, self.tempering.sizes, self.beta, self._defence)
        cloud, rng = self.clouds[-1], self.emulation.rng
        most = _MOST_NUMBERS // (cloud.z.shape[1] + cloud.outputs.shape[1] + reference.width)
        pool = annealer.draw(min(draws, max(most, len(cloud))), rng)
        log_weights = pool.log_base + self.beta * pool.states.log_likelihood
        trial = Trial(log_weights, cloud, annealer.log_weights(cloud))
        neglected = trial.backward > log_mean(log_weights) + np.log(_HEAVY)
        # A few draws with most of the weight are clues, but no sample.
        trusted = int(len(cloud) * min(0.5, ess(log_weights) * pool.walkers / 200 + 0.1))
        kept = cloud[np.argsort(neglected, kind="stable")[trusted:]]
        mixed = Cloud.join([pool.states[resample(log_weights, trusted, rng)], kept])
        moved = self.tempering.move(mixed, reference, self.beta, _MEMORY)
        self.clouds = [*self.clouds[-2:], moved[rng.permutation(len(moved))]]
        weights = normalise(log_weights) * pool.walkers
        heaviest = np.argsort(-weights)[: np.count_nonzero(weights > _HEAVY)]
        heavy, clues = weights[heaviest].sum() / pool.walkers, pool.states[heaviest[:_CLUES]]
        if heavy > _SUSPECT_TAILS:
            self.check_clues(clues)
        witnesses = Cloud.join([clues, cloud[neglected]])
        return Search(annealer, max(heavy, neglected.mean()), trial.ess, witnesses)

    def covering(self, reference: Reference, points: Cloud) -> Reference:
        return patched(reference, points, self.clouds[-1], self.beta, self.residuals)

    def check_clues(self, clues: Cloud) -> None:
        """Heavy points, the heaviest first, may be the emulator's or the corrections' invention."""
        emulation = self.emulation
        if (self.emulated and emulation.refutes(clues)) or emulation.recorrects(clues.z):
            raise RefutedError

    def check_emulator(self) -> None:
        """Tails that were hard to reach are likely to lie beyond its training."""
        if self.emulated and self.emulation.errs_at(self.clouds[-1]):
            raise RefutedError

    def misses_the_summit(self, annealer: Annealer) -> bool:
        """Whether walkers would weigh far too much where the likelihood is highest."""
        cloud = self.clouds[-1]
        if type(self.emulation.survey.problem.likelihood) is Gaussian or not may_rise_far(cloud):
            return False
        top = summit(cloud, self.tempering)[:_SUMMIT_POINTS]
        if self.emulated and self.emulation.errs_at(top):
            raise RefutedError
        flattening = (1 - self.beta) * (top.log_likelihood - np.median(cloud.log_likelihood))
        log_weights = annealer.backward(top, self.emulation.rng) + flattening
        return bool(np.median(log_weights) > annealer.log_evidence + np.log(_OUT_OF_REACH))

    def check_stand_ins(self, noise: float) -> None:
        """At so low a share of the usual noise, their errors could move the ridge out of reach."""
        if self.emulation.survey.corrections.doubt > _MOST_MISFIT * noise**2:
            raise CoarseError
        # Only an exact emulator follows a scale among the outputs as it falls towards zero.
        tied = self.likeness.reading.has_tied_scales and noise < QUIET
        most = _EXACT if tied else _MOST_MISFIT * noise**2
        if self.emulated and self.emulation.misfit(1.0) > most:
            self.drop_emulator()

    def drop_emulator(self) -> None:
        self.emulation.fit = None
        raise RefutedError

    def residuals(self, z: Array) -> Array:
        cloud = self.model(np.clip(z, -self._reach, self._reach))
        cloud = cloud if self.emulated else self.emulation.survey.model.predicted(cloud)
        return np.sqrt(self.beta) * self.likeness(cloud.z, cloud.outputs)

    def solved_residuals(self, z: Array) -> Array:
        """Of the base level as it is: corrections have bends of their own, which hide its form."""
        return self.likeness(z, self.emulation.survey.model(z).outputs)

    @cached_property
    def likeness(self) -> Likeness:
        survey = self.emulation.survey
        return Likeness(survey.scorer, survey.model.predicted(self.start), survey.model.outputs)
