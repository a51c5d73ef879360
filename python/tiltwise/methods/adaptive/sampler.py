"""Build the sampler of the first stage from what exploration found."""

import numpy as np

from tiltwise.methods.adaptive.explore import Explorer
from tiltwise.numerics.annealing import Annealer, Trial
from tiltwise.numerics.moves import Cloud, Model
from tiltwise.numerics.reference import Form
from tiltwise.numerics.tempering import Tempering
from tiltwise.numerics.weights import normalise, resample

_MOST_DOUBT = 0.5
_FLATTEST = 0.6
_LEAST_DEFENCE = 0.05
# With solves, and with an emulator:
_CLOUD_SIZES = 512, 2048
_SEARCH_SIZES = 2048, 16384
_MOST_SEARCHES = 2, 6
_MOST_CAUTION = 10
_MEMORIES = 0.2, 0.03
_HEAVY = 20  # a weight, relative to the mean
_LIGHT_TAILS = 0.003  # the share of the mass on heavy weights
_MOST_NUMBERS = 2**22


def build_sampler(explorer: Explorer) -> tuple[Annealer, Trial, float]:
    """Fit a reference to the first stage's posterior, and anneal from it as much as is needed.

    Also returns how many times larger than usual the first sample should be.
    """
    cloud, emulated = explorer.sample(1.0), explorer.fit is not None
    # A stand-in is sampled a little flattened, to reach the mass that its errors would hide.
    doubt = min(explorer.corrections.doubt + (explorer.misfit(1.0) if emulated else 0), _MOST_DOUBT)
    beta = max(1 - np.sqrt(doubt / (cloud.log_likelihood.var() + 1e-9)), _FLATTEST)
    # Flattening can't widen a hard edge, so there more weight goes to plain draws.
    defence = 1.0 if explorer.scorer.has_excluded else _LEAST_DEFENCE + doubt / 2
    model: Model = explorer.fit.emulator if explorer.fit else explorer.model
    tempering, size = explorer.tempering(model), max(explorer.size, _CLOUD_SIZES[emulated])

    def fitted(clouds: list[Cloud]) -> Annealer:
        reference = tempering.reference(Cloud.join(clouds), beta, Form.SHEARED)
        return Annealer(model, reference, tempering.sizes, beta, defence)

    clouds = [tempering.refresh(model(cloud.z) if emulated else cloud, beta, size)]
    clouds.append(tempering.refresh(clouds[0], beta, size))
    if emulated and explorer.has_lost_a_mode(tempering, clouds[1], beta):
        explorer.fit = None
        return build_sampler(explorer)
    annealer = fitted(clouds)
    for searches in range(1, _MOST_SEARCHES[emulated] + 1):
        found, heavy = _search(annealer, tempering, clouds[-1], emulated)
        # A shear is only known as far as its points go, so it is refitted to those that it brings.
        stretching = searches == 1 and bool(annealer.reference.frame.shears)
        if heavy < _LIGHT_TAILS * searches**1.5 and not stretching:
            break
        if searches < _MOST_SEARCHES[emulated]:
            clouds = [*clouds[-2:], found]
            annealer = fitted(clouds)
    annealer, trial = annealer.tuned(found, explorer.rng)
    # A small sample of heavy-tailed weights can look well behaved.
    return annealer, trial, min(max(heavy / _LIGHT_TAILS, 1), _MOST_CAUTION)


def _search(
    annealer: Annealer, tempering: Tempering, cloud: Cloud, emulated: bool
) -> tuple[Cloud, float]:
    """A new cloud, with any tails that `cloud` lacks, and the mass that was found in such tails.

    Moves are slow to fill a tail that the reference neglects, and a reference fitted to their cloud
    neglects it again. One draw that lands there carries the tail's whole weight at once.
    """
    width, rng = cloud.z.shape[1] + cloud.outputs.shape[1], tempering.rng
    pool = annealer.draw(min(_SEARCH_SIZES[emulated], max(_MOST_NUMBERS // width, len(cloud))), rng)
    weights = normalise(pool.log_mass)
    heavy = float(weights[weights > _HEAVY / len(weights)].sum())
    # A few draws with most of the weight are clues, but no sample.
    trusted = int(len(cloud) * min(0.5, 1 / np.square(weights).sum() / 200 + 0.1))
    log_weights = pool.log_base + annealer.beta * pool.states.log_likelihood
    mixed = Cloud.join([pool.states[resample(log_weights, trusted, rng)], cloud[trusted:]])
    return tempering.move(mixed, annealer.reference, annealer.beta, _MEMORIES[emulated]), heavy
