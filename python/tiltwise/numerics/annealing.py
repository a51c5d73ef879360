"""Independent, properly weighted walkers: annealed importance sampling (Neal, 2001).

Each walker starts from the reference q, is annealed to the target γ = prior · likelihood, and then
keeps walking to give several states of one weight. Weighted sums over a walker's states are
unbiased for integrals against γ however badly the moves mix, and walkers share no ancestors, so
their spread is an honest error bar. Where q is good there is no annealing, only importance sampling.

The starting points count too, with a small weight. So the measure sampled is really γ + αZq, with
Z the target's mass and α small. It has mass wherever the prior has, which matters when γ is only
an approximation that will be reweighted.
"""

from dataclasses import dataclass, replace

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.moves import Cloud, Model, StepSizes, Walkers
from tiltwise.numerics.reference import Reference
from tiltwise.numerics.weights import ess, log_mean

_DEFENSIVE_SHARE = 0.05
_MOST_STEPS = 2048
_MOST_STATES = 32
_TRIAL_WALKERS = 96
_TRIAL_DRAWS = 384


@dataclass(frozen=True)
class Pool:
    """The states of independent walkers.

    A state's weight for the measure γ + αZq is exp(log_mass). For any other likelihood L it is
    exp(log_base + log L).
    """

    walkers: int
    states: Cloud
    owner: np.ndarray
    log_mass: Array
    log_base: Array


@dataclass(frozen=True)
class Annealer:
    model: Model
    reference: Reference
    sizes: StepSizes
    beta: float
    log_evidence: float = 0.0  # a rough one: it only sets the weight of the starting points
    steps: int = 0
    stride: int = 1
    states: int = 0

    @property
    def evaluations(self) -> int:
        """Calls of the model for each walker."""
        return 1 + self.steps + self.stride * self.states

    def draw(self, count: int, rng: np.random.Generator) -> Pool:
        walkers = self._start(count, rng)
        clouds, excesses = [walkers.cloud], [walkers.excess.copy()]
        log_floor = np.log(_DEFENSIVE_SHARE) + self.log_evidence
        if self.steps == 0:
            masses = [np.logaddexp(walkers.excess, log_floor)]
        else:
            log_weights = self._anneal(walkers, rng) - np.log(self.states)
            masses = [np.full(count, log_floor), *[log_weights] * self.states]
            for _ in range(self.states):
                for _ in range(self.stride):
                    walkers.sweep(self.sizes, rng)
                clouds.append(walkers.cloud)
                excesses.append(walkers.excess.copy())
        log_mass, excess = np.concatenate(masses), np.concatenate(excesses)
        cloud = Cloud.join(clouds)
        log_reference = self.reference.evaluate(self.reference.basis.T @ cloud.z.T)[1]
        log_base = log_mass - log_reference - np.logaddexp(excess, log_floor)
        return Pool(count, cloud, np.tile(np.arange(count), len(clouds)), log_mass, log_base)

    def _start(self, count: int, rng: np.random.Generator) -> Walkers:
        z = self.reference.sample(count, rng).T @ self.reference.basis.T
        return Walkers(self.model(z), self.model, self.reference, self.beta)

    def _anneal(self, walkers: Walkers, rng: np.random.Generator) -> Array:
        """Returns the walkers' log weights. Early steps are short: the excess varies most there."""
        powers = np.linspace(0, 1, self.steps + 1) ** 2
        log_weights = np.zeros(len(walkers.excess))
        for step, power in zip(np.diff(powers), powers[1:], strict=True):
            log_weights += step * walkers.excess
            walkers.sweep(self.sizes, rng, power)
        return log_weights

    def tuned(self, cloud: Cloud, rng: np.random.Generator) -> "Annealer":
        """A copy with just enough annealing, by trials. `cloud` is a sample of the target."""
        settled = Walkers(cloud, self.model, self.reference, self.beta)
        fresh = self._start(_TRIAL_DRAWS, rng).excess
        log_evidence = log_mean(fresh)
        # Draws from q can't show the weight of places that q rarely visits, but the cloud can.
        if min(ess(fresh), np.exp(log_evidence - log_mean(settled.excess))) > 0.15:
            return replace(self, log_evidence=log_evidence)
        trial = Walkers(cloud[:_TRIAL_WALKERS], self.model, self.reference, self.beta)
        rate = np.mean([trial.sweep(self.sizes, rng, tune=True) for _ in range(6)])
        stride = int(np.clip(0.5 / max(rate, 1e-9), 1, _MOST_STEPS / 8))
        annealer = replace(self, stride=stride, steps=4 * stride)
        while True:
            log_weights = annealer._anneal(annealer._start(_TRIAL_WALKERS, rng), rng)
            alive = log_weights[log_weights > -np.inf]
            if alive.size == 0 or ess(alive) > 0.5 or annealer.steps >= _MOST_STEPS:
                break
            annealer = replace(annealer, steps=min(2 * annealer.steps, _MOST_STEPS))
        states = min(2 * annealer.steps // stride, _MOST_STATES)
        return replace(
            annealer,
            log_evidence=max(log_mean(log_weights), log_evidence),
            states=states,
            stride=max(stride, annealer.steps // states),
        )
