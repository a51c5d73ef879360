"""Build the sampler of the first stage from what exploration found."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from tiltwise.checks import Array
from tiltwise.likelihood import Gaussian
from tiltwise.methods.adaptive.emulation import Emulation
from tiltwise.methods.adaptive.likeness import likeness
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.numerics.annealing import Annealer, Trial
from tiltwise.numerics.extension import extended
from tiltwise.numerics.hierarchy import Bends
from tiltwise.numerics.moves import Cloud, Model
from tiltwise.numerics.patches import patched
from tiltwise.numerics.reference import Reference
from tiltwise.numerics.reference_fit import Conditioning, Form, reach
from tiltwise.numerics.straighten import Informant
from tiltwise.numerics.weights import ess, log_mean, normalise, resample

_MOST_DOUBT = 0.5
_FLATTEST = 0.6
_LEAST_DEFENCE = 0.05
_MOST_CAUTION = 10
_MEMORY = 0.25
_HEAVY = 20  # a weight, relative to the mean
_LIGHT_TAILS = 0.003  # the share of the mass on heavy weights
_SUSPECT_TAILS = 0.05
_FAIR_ESS = 0.3
_SHIFT = 0.6  # standard deviations
_MOST_CONDITIONED, _CONDITIONED_DRAWS = 3, 1024
_MOST_PATCHINGS = 4
_COMPARED, _HOPELESS_LEAD = 128, -1.0  # points, and nats for each
_POINTS_PER_DIRECTION = 32
_FEW_DIRECTIONS = 8
_CLUES = 32
_MOST_NUMBERS = 2**22
_FREE_NUMBERS = 2**16  # draws of so many numbers take next to no time


@dataclass(frozen=True)
class _Effort:
    cloud: int
    draws: int
    searches: int


_WITH_SOLVES = _Effort(cloud=512, draws=2048, searches=2)
_QUICK = _Effort(cloud=1024, draws=3072, searches=6)
_THOROUGH = _Effort(cloud=4096, draws=8192, searches=3)


class Sampler(NamedTuple):
    annealer: Annealer
    trial: Trial
    caution: float  # how many times larger than usual the first sample should be
    strayed: bool  # whether it may reach where the corrections have had no pilots


class _Search(NamedTuple):
    """A new cloud, the share of the mass on heavy draws, and the ESS."""

    annealer: Annealer
    cloud: Cloud
    heavy: float
    ess: float
    witnesses: Cloud  # the draws, and the old cloud's points, that have heavy weights

    @property
    def is_good(self) -> bool:
        return self.heavy < _LIGHT_TAILS and self.ess > _FAIR_ESS


class _RefutedError(Exception):
    """The emulator has been mended or dropped, so the sampler must be built again."""


def build_sampler(emulation: Emulation, sample: Array | None = None) -> Sampler:
    """Fit a reference to the first stage's posterior, and anneal from it as much as is needed.

    Given an earlier `sample` of the posterior, the run is a long one, and more care pays.
    """
    worst = 1.0
    while True:
        builder = _Builder(emulation, sample, worst)
        with suppress(_RefutedError):
            return builder.build()
        worst = builder.worst


class _Builder:
    """`worst` is the least ESS that shears have had. A search that passes later may be lucky."""

    def __init__(self, emulation: Emulation, sample: Array | None, worst: float) -> None:
        self.worst = worst
        self.emulation, self.emulated = emulation, emulation.fit is not None
        survey, self.sample = emulation.survey, sample
        self.effort = (_QUICK if sample is None else _THOROUGH) if self.emulated else _WITH_SOLVES
        self.model: Model = emulation.fit.emulator if emulation.fit else survey.model
        self.tempering, self.start = emulation.tempering(self.model), survey.sample(1.0)
        self._reach = reach(self.start.z) + 1
        # A stand-in is sampled a little flattened, to reach the mass that its errors would hide.
        own = emulation.misfit(1.0) if self.emulated else 0
        doubt = min(survey.corrections.doubt + own, _MOST_DOUBT)
        self.beta = max(1 - np.sqrt(doubt / (self.start.log_likelihood.var() + 1e-9)), _FLATTEST)
        # Flattening can't widen a hard edge, so there more weight goes to plain draws.
        self.defence = 1.0 if survey.scorer.has_excluded else _LEAST_DEFENCE + doubt / 2

    def build(self) -> Sampler:
        if not (found := self._linear()):
            self._gather()
            found = self._plain() or self._sheared()
        # A small sample of heavy-tailed weights can look well behaved.
        caution = min(max(found.heavy / _LIGHT_TAILS, 1), _MOST_CAUTION)
        z = found.cloud.z
        shifted = np.abs(z.mean(axis=0) - self.start.z.mean(axis=0)) > _SHIFT * z.std(axis=0)
        strayed = self.worst < _FAIR_ESS or bool(shifted.any())
        return Sampler(*found.annealer.tuned(found.cloud, self.emulation.rng), caution, strayed)

    def _linear(self) -> _Search | None:
        """Exact draws cost so little that a Gaussian can be fitted to many."""
        if not self.emulated:
            return None
        informed = self.emulation.training.sensitivity.rank
        size = max(self.effort.cloud, _POINTS_PER_DIRECTION * informed)
        cloud = self.emulation.drawn_directly(self.model(self.start.z), self.beta, size)
        if cloud is None or self.emulation.has_lost_a_mode(self.tempering, cloud, self.beta):
            return None
        self.clouds = [cloud[: self.effort.cloud]]
        found = self._search(self.tempering.reference(cloud, self.beta, Form.PLAIN))
        return found if found.is_good else None

    def _gather(self) -> None:
        tempering, beta, size = self.tempering, self.beta, self.effort.cloud
        if self.sample is not None:
            cloud = self.model(self.sample[:size])
        else:
            start = self.model(self.start.z) if self.emulated else self.start
            cloud = tempering.refresh(start, beta, size)
        self.clouds = [tempering.refresh(cloud, beta, size)]
        if self.emulated and self.emulation.has_lost_a_mode(tempering, self.clouds[0], beta):
            self.emulation.fit = None
            raise _RefutedError
        if self.sample is None and not tempering.is_plain:
            self.clouds.insert(0, cloud)

    def _plain(self) -> _Search | None:
        if not self.tempering.is_plain:
            return None
        found = self._search(self.tempering.reference(self.clouds[0], self.beta, Form.PLAIN))
        return found if found.is_good else None

    def _sheared(self) -> _Search:
        may_condition = True
        for searches in range(1, self.effort.searches + 1):
            cloud, informant = Cloud.join(self.clouds), self._informant(self.clouds[-1])
            reference = self.tempering.reference(cloud, self.beta, Form.SHEARED, informant)
            found = self._search(reference)
            self.worst = min(self.worst, found.ess)
            # A funnel is only known as far as its points go, so it is refitted to those it brings.
            doubtful = found.heavy > 0 or reference.rank > _FEW_DIRECTIONS
            stretching = searches == 1 and reference.frame.pivot is not None and doubtful
            light = found.heavy < _LIGHT_TAILS * searches**1.5 and not stretching
            if may_condition and self.worst < _FAIR_ESS and (light or searches > 1):
                if better := self._conditioned(reference) or self._patched(found):
                    return better
                may_condition = False
            if light:
                break
        if self.worst < _FAIR_ESS:
            self._check_emulator(found)
        return found._replace(cloud=self.clouds[-1])

    def _patched(self, found: _Search) -> _Search | None:
        """Cover small modes one by one. In many dimensions a patch would cover too little."""
        if found.annealer.reference.rank > _FEW_DIRECTIONS:
            return None
        for _ in range(_MOST_PATCHINGS):
            found = self._search(self._covering(found.annealer.reference, found.witnesses))
            if found.heavy < _LIGHT_TAILS and found.ess > _FAIR_ESS / 3:
                self._check_emulator(found)
                return found
        return found if found.ess > max(2 * self.worst, _FAIR_ESS / 6) else None

    def _covering(self, reference: Reference, points: Cloud) -> Reference:
        residuals = partial(self._residuals, self._predicted)
        return patched(reference, points, self.clouds[-1], self.beta, residuals)

    def _conditioned(self, rival: Reference) -> _Search | None:
        """Follow the ridges by the model itself, where a fit to the cloud can't."""
        z, residuals = self.clouds[-1].z, partial(self._residuals, self._predicted)
        # The corrections have bends of their own, which would hide the solver's structure.
        given = Bends(z, partial(self._residuals, self.emulation.survey.model)).hyperparameters()
        # An emulator that misses such a structure would cut the far ends off its funnels.
        if self.emulated and given.any() and not Bends(z, residuals).vanish(given):
            self.emulation.fit = None
            raise _RefutedError
        if given.any() and (found := self._refitted(Conditioning(residuals, given), rival)):
            return found
        return self._refitted(Conditioning(residuals, np.zeros_like(given)), rival)

    def _refitted(self, conditioning: Conditioning, rival: Reference) -> _Search | None:
        best = 0.0
        for _ in range(_MOST_CONDITIONED):
            cloud = Cloud.join(self.clouds[-2:])
            reference = self.tempering.reference(cloud, self.beta, Form.MIXTURE, conditioning)
            z = cloud.z[:_COMPARED]
            lead = np.mean(reference.place(z).log_ratio - rival.place(z).log_ratio)
            if not reference.frame.layers or lead < _HOPELESS_LEAD:
                return None
            found = self._search(reference, _CONDITIONED_DRAWS)
            self._check_emulator(found)
            if found.is_good:
                return found
            # A low ESS may only mean that it has found a tail, which shears would miss too.
            best = max(best, found.ess)
            if best < self.worst / 10:
                return None
        return found if best > max(2 * self.worst, _FAIR_ESS / 2) else None

    def _check_emulator(self, found: _Search) -> None:
        """Tails that were hard to reach are likely to lie beyond its training."""
        if self.emulated and self.emulation.errs_at(found.cloud):
            raise _RefutedError

    @cached_property
    def _likeness(self) -> Gaussian:
        survey = self.emulation.survey
        return likeness(survey.problem, survey.model.predicted(self.start).outputs)

    def _residuals(self, model: Model, z: Array) -> Array:
        outputs = model(np.clip(z, -self._reach, self._reach)).outputs
        return np.sqrt(self.beta) * self._likeness.residuals(outputs)

    def _predicted(self, z: Array) -> Cloud:
        cloud = self.model(z)
        return self.model.predicted(cloud) if isinstance(self.model, BaseLevel) else cloud

    def _informant(self, cloud: Cloud) -> Informant | None:
        emulation, training = self.emulation, self.emulation.training

        def extend(direction: Array) -> Array:
            measure = training.measure(cloud)
            slopes = measure(training.mean_slopes(cloud))
            return extended(self.model, cloud, direction, measure, slopes, emulation.rng)

        return Informant(emulation.fit.emulator.outputs, extend) if emulation.fit else None

    def _search(self, reference: Reference, draws: int | None = None) -> _Search:
        """Look for tails that the latest cloud lacks, and add a cloud that has them.

        Moves are slow to fill a tail that the reference neglects, and a reference fitted to their
        cloud neglects it again. One draw that lands there carries the tail's whole weight at once.
        Where no draw lands, the cloud's own points are the only witnesses, so they are kept.
        """
        if len(peaks := self.emulation.survey.peaks):  # the cloud may have lost a small mode since
            reference = self._covering(reference, self.model(peaks))
        annealer = Annealer(self.model, reference, self.tempering.sizes, self.beta, self.defence)
        cloud = self.clouds[-1]
        width, rng = cloud.z.shape[1] + cloud.outputs.shape[1], self.emulation.rng
        draws = draws or max(self.effort.draws, self.emulated * _FREE_NUMBERS // width)
        most = max(_MOST_NUMBERS // (width + reference.width), len(cloud))
        pool = annealer.draw(min(draws, most), rng)
        log_weights = pool.log_base + self.beta * pool.states.log_likelihood
        trial = Trial(log_weights, cloud, annealer.log_weights(cloud))
        neglected = trial.backward > log_mean(log_weights) + np.log(_HEAVY)
        # A few draws with most of the weight are clues, but no sample.
        trusted = int(len(cloud) * min(0.5, ess(log_weights) * pool.walkers / 200 + 0.1))
        kept = cloud[np.argsort(neglected, kind="stable")[trusted:]]
        mixed = Cloud.join([pool.states[resample(log_weights, trusted, rng)], kept])
        moved = self.tempering.move(mixed, annealer.reference, self.beta, _MEMORY)
        moved = moved[rng.permutation(len(moved))]
        self.clouds = [*self.clouds[-2:], moved]
        weights = normalise(log_weights) * pool.walkers
        heaviest = np.argsort(-weights)[: np.count_nonzero(weights > _HEAVY)]
        heavy, clues = weights[heaviest].sum() / pool.walkers, pool.states[heaviest[:_CLUES]]
        if self.emulated and heavy > _SUSPECT_TAILS and self.emulation.refutes(clues):
            raise _RefutedError
        witnesses = Cloud.join([clues, cloud[neglected]])
        return _Search(annealer, moved, max(heavy, neglected.mean()), trial.ess, witnesses)
