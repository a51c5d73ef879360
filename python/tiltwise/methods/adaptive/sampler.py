"""Build the sampler of the first stage: try references, from the simplest, until one serves."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.emulation import Emulation
from tiltwise.methods.adaptive.search import FAIR_ESS, LIGHT_TAILS, RefutedError, Search, Searcher
from tiltwise.methods.adaptive.structure import Structure, bends_of, structure
from tiltwise.numerics.annealing import Annealer, Trial
from tiltwise.numerics.extension import extended
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.reference import Reference
from tiltwise.numerics.reference_fit import Conditioning, Form
from tiltwise.numerics.straighten import Informant

_MOST_CAUTION = 10
_MOST_CONDITIONED, _CONDITIONED_DRAWS = 3, 1024
_COMPARED = 128  # points
_HOPELESS, _CLEAR, _STEEP = -1.0, 0.5, 2.5  # leads of one reference over another, in nats a point
_STUCK = 4  # points
_MOST_PATCHINGS = 4
_POINTS_PER_DIRECTION = 32
_FEW_DIRECTIONS = 8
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


def build_sampler(emulation: Emulation, sample: Array | None = None) -> Sampler:
    """Fit a reference to the first stage's posterior, and anneal from it as much as is needed.

    Given an earlier `sample` of the posterior, the run is a long one, and more care pays.
    """
    worst = 1.0
    while True:
        builder = _Builder(emulation, sample, worst)
        with suppress(RefutedError):
            return builder.build()
        worst = builder.worst


class _Builder(Searcher):
    """`worst` is the least ESS that shears have had. A search that passes later may be lucky."""

    def __init__(self, emulation: Emulation, sample: Array | None, worst: float) -> None:
        super().__init__(emulation)
        self.sample, self.worst, self.steep = sample, worst, False
        self.effort = (_QUICK if sample is None else _THOROUGH) if self.emulated else _WITH_SOLVES
        width = self.start.z.shape[1] + self.start.outputs.shape[1]
        self.draws = max(self.effort.draws, self.emulated * _FREE_NUMBERS // width)

    @cached_property
    def structure(self) -> Structure:
        return structure(self.clouds[-1].z, self.solved_residuals, self.likeness)

    @property
    def is_hard(self) -> bool:
        """Whether shears may have missed a tail, however well their last search went."""
        return self.steep or self.worst < FAIR_ESS or self.structure.has_necks

    def build(self) -> Sampler:
        if not (simple := self._linear()):
            self._gather()
            simple = self._plain()
        found = simple or self._sheared()
        cloud = self.clouds[-1]
        wary = not simple and self.is_hard and not found.annealer.reference.frame.calls
        annealer, trial = found.annealer.tuned(cloud, self.emulation.rng, wary)
        if not trial.is_sound:  # long chains also find what a stand-in has invented
            self.check_clues(trial.cloud[np.argsort(-trial.backward)[:_STUCK]])
        elif self.misses_the_summit(annealer):
            if (noise := self.likeness.scales).any() and not self.structure.has_necks:
                given = self.structure.given | noise
                self.structure = self.structure._replace(given=given, has_necks=True)
                return self.build()
            trial = replace(trial, misses_the_summit=True)
        # A small sample of heavy-tailed weights can look well behaved.
        caution = min(max(found.heavy / LIGHT_TAILS, 1), _MOST_CAUTION) if trial.is_sound else 1
        return Sampler(annealer, trial, caution)

    def _linear(self) -> Search | None:
        """Exact draws cost so little that a Gaussian can be fitted to many."""
        if not self.emulated:
            return None
        informed = self.emulation.training.sensitivity.rank
        size = max(self.effort.cloud, _POINTS_PER_DIRECTION * informed)
        cloud = self.emulation.drawn_directly(self.model(self.start.z), self.beta, size)
        if cloud is None or self.emulation.has_lost_a_mode(self.tempering, cloud, self.beta):
            return None
        self.clouds = [cloud[: self.effort.cloud]]
        found = self.search(self.tempering.reference(cloud, self.beta, Form.PLAIN), self.draws)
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
            self.drop_emulator()
        if self.sample is None and not tempering.is_plain:
            self.clouds.insert(0, cloud)

    def _plain(self) -> Search | None:
        # Where the noise could explain all the data, one Gaussian fits and hides the other end.
        if self.likeness.scales.any() and self.structure.has_necks:
            self.check_stand_ins(self.structure.quietest)
            return None
        if not self.tempering.is_plain:
            return None
        reference = self.tempering.reference(self.clouds[0], self.beta, Form.PLAIN)
        found = self.search(reference, self.draws)
        return found if found.is_good else None

    def _sheared(self) -> Search:
        tried_others = False
        for searches in range(1, self.effort.searches + 1):
            cloud, informant = Cloud.join(self.clouds), self._informant(self.clouds[-1])
            reference = self.tempering.reference(cloud, self.beta, Form.SHEARED, informant)
            found = self.search(reference, self.draws)
            self.worst = min(self.worst, found.ess)
            self.steep = self.steep or self._bends_steeply(reference)
            # A funnel is only known as far as its points go, so it is refitted to those it brings.
            doubtful = found.heavy > 0 or reference.rank > _FEW_DIRECTIONS
            stretching = searches == 1 and reference.frame.pivot is not None and doubtful
            light = found.heavy < LIGHT_TAILS * searches**1.5 and not stretching
            if not tried_others and self.is_hard and (light or searches > 1):
                if better := self._conditioned(reference) or self._patched(found):
                    return better
                tried_others = True
            if light:
                break
        if self.is_hard:
            self.check_emulator()
        return found

    def _bends_steeply(self, reference: Reference) -> bool:
        """Past the cloud, a fitted shear would then leave the ridge, and no draw would show it."""
        if not reference.frame.layers:
            return False
        cloud = self.clouds[-1]
        plain = self.tempering.reference(cloud, self.beta, Form.PLAIN)
        return reference.lead(plain, cloud.z[:_COMPARED]) > _STEEP

    def _conditioned(self, rival: Reference) -> Search | None:
        """Follow the ridges by the model itself, where a fit to the cloud can't."""
        given, noise = self.structure.given, self.likeness.scales
        # An emulator that misses such a structure would cut the far ends off its funnels.
        suspect = self.emulated and (given & ~noise).any()
        if suspect and not bends_of(self.clouds[-1].z, self.residuals, self.likeness).vanish(given):
            self.drop_emulator()
        found = self._refitted(given, rival) if given.any() else None
        return found or self._refitted(np.zeros_like(given), rival)

    def _refitted(self, given: np.ndarray, rival: Reference) -> Search | None:
        likeness, best = self.likeness, 0.0
        conditioning = Conditioning(self.residuals, given, likeness.scales, likeness.rotation)
        # However rough its fit, only this frame lets annealing enter the necks.
        needed = self.structure.has_necks and given.any()
        for done in range(_MOST_CONDITIONED):
            cloud = Cloud.join(self.clouds[-2:])
            reference = self.tempering.reference(cloud, self.beta, Form.MIXTURE, conditioning)
            lead = reference.lead(rival, cloud.z[:_COMPARED]) if reference.frame.layers else -np.inf
            if lead < _HOPELESS:
                return None
            found = self.search(reference, _CONDITIONED_DRAWS)
            self.check_emulator()
            if found.is_good and (done or not needed):
                return found
            # A low ESS may only mean that it has found a tail, which shears would miss too.
            best = max(best, found.ess)
            if best < self.worst / 10 and not (needed and lead > 0):
                return None
        if needed and reference.lead(rival, self.clouds[-1].z[:_COMPARED]) > _CLEAR:
            return found
        gains = best > max(self.worst + min(self.worst, 0.1), FAIR_ESS / 2)
        return found if gains and found.ess > FAIR_ESS / 3 else None

    def _patched(self, found: Search) -> Search | None:
        """Cover small modes one by one. In many dimensions a patch would cover too little."""
        if found.is_good or found.annealer.reference.rank > _FEW_DIRECTIONS:
            return None
        for _ in range(_MOST_PATCHINGS):
            reference = self.covering(found.annealer.reference, found.witnesses)
            found = self.search(reference, self.draws)
            if found.heavy < LIGHT_TAILS and found.ess > FAIR_ESS / 3:
                break
        if found.heavy >= LIGHT_TAILS and found.ess < max(2 * self.worst, FAIR_ESS / 6):
            return None
        self.check_emulator()
        return found

    def _informant(self, cloud: Cloud) -> Informant | None:
        emulation, training = self.emulation, self.emulation.training

        def extend(direction: Array) -> Array:
            measure = training.measure(cloud)
            slopes = measure(training.mean_slopes(cloud))
            return extended(self.model, cloud, direction, measure, slopes, emulation.rng)

        return Informant(emulation.fit.emulator.outputs, extend) if emulation.fit else None
