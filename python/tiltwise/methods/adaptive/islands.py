"""Bring scouts to the islands of a likelihood with hard edges. They can't climb where it is zero.

Every island fits the same data, so its outputs are like those of the island already found.
"""

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.adaptive.likeness import Likeness
from tiltwise.methods.adaptive.surrogate import BaseLevel
from tiltwise.methods.adaptive.survey import Survey
from tiltwise.numerics.gauss_newton import laplace
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.weights import ess, resample
from tiltwise.solving.solver import failed

_SEA = 0.3
_TRIES = 8  # about each peak of the likeness, which may lie just off a small island
_MOST_BATCHES, _MOST_GROWTH = 512, 4  # the second is in multiples of the work so far
_LUCK = 5  # draws that a few batches may have missed by chance


def is_at_sea(prior: Cloud) -> bool:
    """Whether the likelihood rules out much of a sample of the prior."""
    return bool(np.mean(np.isneginf(prior.log_likelihood) & ~failed(prior.outputs)) > _SEA)


def ashore(model: BaseLevel, posterior: Cloud, starts: Array, rng: np.random.Generator) -> Array:
    """The `starts`, with those of zero likelihood moved to where the outputs are right."""
    if not model.scorer.has_excluded:
        return starts
    at_sea, dimension = np.isneginf(model(starts).log_likelihood), starts.shape[1]
    if not at_sea.any():
        return starts
    residuals = Likeness(model.scorer, model.predicted(posterior), model.outputs)
    peaks, precisions = laplace(
        lambda z: residuals(z, model.outputs(z)), starts[at_sea], posterior.z[0]
    )
    noise = rng.standard_normal((len(peaks), dimension, _TRIES)) * (np.arange(_TRIES) > 0)
    offsets = np.linalg.solve(np.linalg.cholesky(precisions).swapaxes(1, 2), noise)
    tried = peaks[:, None] + offsets.swapaxes(1, 2)
    scores = model(tried.reshape(-1, dimension)).log_likelihood.reshape(-1, _TRIES)
    return np.vstack([starts[~at_sea], tried[np.arange(len(peaks)), scores.argmax(axis=1)]])


def by_rejection(survey: Survey) -> Cloud | None:
    """A posterior sample straight from the prior, if that can be had.

    Moves seldom cross between islands, so only such draws give each its due share of points.
    """
    solves = survey.solver.work / survey.problem.costs[survey.model.ladder.base]
    batches = int(min(_MOST_GROWTH * solves / survey.batch, _MOST_BATCHES))
    z, log_likelihoods = list[Array](), np.empty(0)
    for done in range(1, batches + 1):
        cloud = survey.model(survey.rng.standard_normal((survey.batch, survey.problem.dimension)))
        alive = np.isfinite(cloud.log_likelihood)
        z.append(cloud.z[alive])  # the outputs would take too much memory
        log_likelihoods = np.append(log_likelihoods, cloud.log_likelihood[alive])
        worth = ess(log_likelihoods) * len(log_likelihoods) if len(log_likelihoods) else 0
        if worth >= survey.size / (4 if done == batches else 2):
            return survey.model(np.vstack(z)[resample(log_likelihoods, survey.size, survey.rng)])
        if (worth + _LUCK) * batches / done < survey.size / 4:
            break
    return None
