"""Independent, properly weighted walkers: annealed importance sampling (Neal, 2001).

Each walker starts from the reference q, is annealed to the target γ = prior · likelihood, and then
keeps walking to give several states of one weight. Weighted sums over a walker's states are
unbiased for integrals against γ however badly the moves mix, and walkers share no ancestors, so
their spread is an honest error bar. Where q is good, this is plain importance sampling.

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

_MOST_STEPS, _MOST_DEAR_STEPS = 2048, 64  # the second where the frame calls the model
_MOST_STATES = 32
_TRIAL_WALKERS = 96
_SUSPECT_WEIGHT = 30
_TRIAL_DRAWS = 384
_SOUND = 0.12  # the least ESS, among walkers that have any weight
_WARY_SWEEPS = 256
_AGE = 8  # of the cloud, in lengths of the annealing
_ENOUGH_WITHOUT_MOVES = 0.2
_ENOUGH_WITH_MOVES = 0.55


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
class Trial:
    """Log weights of walkers run from q, and of others run backwards from a `cloud` of the target.

    Walkers from q can't show the weight of places that they rarely reach, but the others can.
    """

    forward: Array
    cloud: Cloud
    backward: Array
    misses_the_summit: bool = False

    @property
    def backward_ess(self) -> float:
        """The mean backward weight is the forward weights' second moment over their first."""
        # The rarest are left to `unreached`: more annealing would be a dear way to find them.
        usual = np.sort(self.backward)[: len(self.backward) - len(self.backward) // 500]
        return float(np.exp(min(log_mean(self.forward) - log_mean(usual), 0)))

    @property
    def ess(self) -> float:
        return min(ess(self.forward), self.backward_ess)

    @property
    def is_sound(self) -> bool:
        """If not, there is a tail that walkers hardly reach, and it may go on further."""
        alive = float(np.isfinite(self.forward).mean())
        return self.ess > _SOUND * alive and not self.misses_the_summit

    def unreached(self, walkers: float) -> Array:
        """For each point of the cloud, the chance that no walker of so many weighs as much."""
        order = np.argsort(-self.backward)
        chances = np.exp(np.minimum(log_mean(self.forward) - self.backward[order], 0))
        return np.exp(-walkers * chances.cumsum() / len(order))[np.argsort(order)]


@dataclass(frozen=True)
class Annealer:
    model: Model
    reference: Reference
    sizes: StepSizes
    beta: float
    defence: float  # α
    log_evidence: float = 0.0  # a rough one: it only sets the weight of the starting points
    steps: int = 0
    stride: int = 1
    states: int = 0

    @property
    def evaluations(self) -> int:
        """Calls of the model for each walker."""
        return (1 + self.steps + self.stride * self.states) * (1 + self.reference.frame.calls)

    def draw(self, count: int, rng: np.random.Generator) -> Pool:
        walkers = self._start(count, rng)
        clouds, references = [walkers.cloud], [walkers.log_reference]
        log_floor = np.log(self.defence) + self.log_evidence
        if self.steps == 0:
            masses = [np.logaddexp(walkers.excess, log_floor)]
        else:
            log_weights = self._anneal(walkers, rng) - np.log(self.states)
            masses = [np.full(count, log_floor), *[log_weights] * self.states]
            for _ in range(self.states):
                for _ in range(self.stride):
                    walkers.sweep(self.sizes, rng)
                clouds.append(walkers.cloud)
                references.append(walkers.log_reference)
        cloud, log_mass = Cloud.join(clouds), np.concatenate(masses)
        log_reference = np.concatenate(references)
        excess = self.beta * cloud.log_likelihood - log_reference
        log_base = log_mass - log_reference - np.logaddexp(excess, log_floor)
        return Pool(count, cloud, np.tile(np.arange(count), len(clouds)), log_mass, log_base)

    def vetted(self, pool: Pool, truth: Model) -> Pool:
        """Plain draws, with the `truth` in place of the model wherever it gives a heavy weight.

        That rule depends on the point alone, so it only defines another, better model.
        """
        rows = np.flatnonzero(pool.log_mass > self.log_evidence + np.log(_SUSPECT_WEIGHT))
        if self.steps == 0 and rows.size:
            pool.states[rows] = found = truth(pool.states.z[rows])
            excess = self.beta * found.log_likelihood + pool.log_base[rows]
            pool.log_mass[rows] = np.logaddexp(excess, np.log(self.defence) + self.log_evidence)
        return pool

    def _start(self, count: int, rng: np.random.Generator) -> Walkers:
        return Walkers.drawn(count, self.model, self.reference, self.beta, rng)

    def _anneal(self, walkers: Walkers, rng: np.random.Generator, reverse: bool = False) -> Array:
        """Returns the walkers' log weights. Early steps are short: the excess varies most there."""
        powers = np.linspace(0, 1, self.steps + 1) ** 2
        log_weights = np.zeros(len(walkers.excess))
        for index in reversed(range(self.steps)) if reverse else range(self.steps):
            if reverse:
                walkers.sweep(self.sizes, rng, powers[index + 1])
            log_weights += (powers[index + 1] - powers[index]) * walkers.excess
            if not reverse:
                walkers.sweep(self.sizes, rng, powers[index + 1])
        return log_weights

    def tuned(
        self, cloud: Cloud, rng: np.random.Generator, wary: bool = False
    ) -> tuple[Annealer, Trial]:
        """A copy with just enough annealing. `cloud` samples the target, and q hasn't seen it.

        A cloud may lack the very tail that walkers are slow to reach. So before it vouches for
        annealing, or for anything if `wary`, it is moved for far longer than any walker will be.
        """
        forward = self._start(_TRIAL_DRAWS, rng).excess
        trial = Trial(forward, cloud, self.log_weights(cloud))
        if wary and trial.ess > _ENOUGH_WITHOUT_MOVES:
            cloud = self._aged(cloud[: 2 * _TRIAL_WALKERS], _WARY_SWEEPS, rng)
            trial = Trial(forward, cloud, self.log_weights(cloud))
        if trial.ess > _ENOUGH_WITHOUT_MOVES:
            return replace(self, log_evidence=log_mean(forward)), trial
        # Evenly by weight, so that the points which told against plain draws have their share.
        every = max(len(cloud) // _TRIAL_WALKERS, 1)
        return self._lengthened(cloud[np.argsort(-trial.backward)[(every - 1) // 2 :: every]], rng)

    def _lengthened(self, cloud: Cloud, rng: np.random.Generator) -> tuple[Annealer, Trial]:
        walkers = self._resume(cloud)
        rate = np.mean([walkers.sweep(self.sizes, rng, tune=True) for _ in range(6)])
        most = max(_MOST_STEPS // (1 + self.reference.frame.calls), _MOST_DEAR_STEPS)
        stride = int(np.clip(0.5 / max(float(rate), 1e-9), 1, most / 8))
        annealer = replace(self, stride=stride, steps=2 * stride)
        while annealer.steps < most:
            annealer = replace(annealer, steps=min(2 * annealer.steps, most))
            forward = annealer._anneal(annealer._start(_TRIAL_WALKERS, rng), rng)
            enough = _ENOUGH_WITH_MOVES * np.isfinite(forward).mean()
            if ess(forward) < enough and annealer.steps < most:
                continue
            if (trial := annealer._tried(forward, cloud, rng)).is_sound:
                cloud = self._aged(cloud, _AGE * annealer.steps, rng)
                trial = annealer._tried(forward, cloud, rng)
            if trial.backward_ess >= 0.7 * enough:
                break
            # More steps help walkers into the tails, but hardly into a separate mode.
            most = min(most, 4 * annealer.steps)
        states = min(annealer.steps // stride, _MOST_STATES)
        annealer = replace(annealer, states=states, stride=annealer.steps // states)
        return replace(annealer, log_evidence=max(log_mean(trial.forward), -1e300)), trial

    def backward(self, cloud: Cloud, rng: np.random.Generator) -> Array:
        """The log weights of walkers that end at those points."""
        if self.steps == 0:
            return self.log_weights(cloud)
        return self._anneal(self._resume(cloud), rng, reverse=True)

    def _tried(self, forward: Array, cloud: Cloud, rng: np.random.Generator) -> Trial:
        return Trial(forward, cloud, self.backward(cloud, rng))

    def _aged(self, cloud: Cloud, sweeps: int, rng: np.random.Generator) -> Cloud:
        walkers = self._resume(cloud)
        for _ in range(sweeps):
            walkers.sweep(self.sizes, rng)
        return walkers.cloud

    def log_weights(self, cloud: Cloud) -> Array:
        """Those that the points would have as plain draws."""
        return self.beta * cloud.log_likelihood - self.reference.place(cloud.z).log_ratio

    def _resume(self, cloud: Cloud) -> Walkers:
        return Walkers.at(cloud, self.model, self.reference, self.beta)
