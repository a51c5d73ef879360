"""From one level's points to the next's: by transport, or by reweighting and resampling."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tiltwise.checks import Array
from tiltwise.methods.published.levels import Levels
from tiltwise.methods.published.stage import Average, Population, Stage, log_factor
from tiltwise.numerics.lightsb import fit_bridge
from tiltwise.numerics.moves import Cloud
from tiltwise.numerics.pcn import Chains, CollapseError, Whitening
from tiltwise.numerics.streams import Streams
from tiltwise.numerics.weights import Indices, ess, normalise, resample


@dataclass(frozen=True)
class Training:
    """The settings of one LightSB fit."""

    epsilon: float
    iterations: int
    rate: float


@dataclass(frozen=True)
class Plan:
    """One transition: transport if there is `training`, else resampling; then pCN sweeps."""

    training: Training | None
    sweeps: int = 0
    step: float = 0.0


class Transition:
    """Making one solves the old points at the new level, which gives their weights and `ess`."""

    def __init__(self, old: Population, level: int, levels: Levels, streams: Streams) -> None:
        self._old, self._level, self._levels = old, level, levels
        self._phase, self._last = levels.solver.phase, level == levels.top
        self._rng = streams.next(f"level {level}")
        self._solved = levels.cloud(old.cloud.z, level)
        self._log_weights = self._solved.log_likelihood - old.cloud.log_likelihood
        self.ess = ess(self._log_weights)
        if self.ess == 0:
            raise CollapseError(f"all {len(old.cloud)} points have zero likelihood")

    def follow(self, plan: Plan, size: int) -> Stage:
        if plan.training is None:
            return self._reweight(plan, size)
        return self._transport(plan, plan.training, size)

    def _reweight(self, plan: Plan, size: int) -> Stage:
        """The term is the weighted mean of the old points less their plain mean."""
        old, weights = self._old, normalise(self._log_weights)
        values = np.zeros_like(old.values)
        values[weights > 0] = self._levels.quantity(self._solved[weights > 0])
        mean = weights @ values
        linearised = mean + len(weights) * weights[:, None] * (values - mean)
        term = Average(linearised - old.values, old.families)
        if self._last:
            weighted = Population(self._solved, values, old.families, self._log_weights)
            return self._stage(weighted, term, np.nan)
        rows = self._resample(size)
        new, acceptance = self._swept(self._solved[rows], old.families[rows], plan)
        return self._stage(new, term, acceptance)

    def _transport(self, plan: Plan, training: Training, size: int) -> Stage:
        """The term is the mean of φ(child) − φ(parent)."""
        old, rng = self._old, self._rng
        with self._phase("fits"):
            whitening = Whitening.of(old.cloud.z)
            source = whitening.whiten(old.cloud.z)
            target = source[self._resample(len(source))]
            bridge = fit_bridge(
                source, target, training.epsilon, training.iterations, training.rate, rng
            )
        with self._phase("transport"):
            parents = rng.choice(len(source), size, replace=False)
            z = whitening.colour(bridge.children(source[parents], rng))
            children = self._solve_children(z, parents, plan)
        new, acceptance = self._swept(children, old.families[parents], plan)
        return self._stage(new, Average(new.values - old.values[parents], new.families), acceptance)

    def _solve_children(self, z: Array, parents: Indices, plan: Plan) -> Cloud:
        old = self._old.cloud
        if self._last and plan.sweeps == 0 and not self._levels.quantity_reads_outputs(old):
            return Cloud(z, old.outputs[parents], old.log_likelihood[parents])
        children = self._levels.cloud(z, self._level)
        # A child outside the posterior has no quantity or weight, so a weighted draw replaces it.
        stranded = np.flatnonzero(children.log_likelihood == -np.inf)
        if stranded.size:
            children[stranded] = self._solved[self._resample(stranded.size)]
        return children

    def _swept(self, cloud: Cloud, families: Indices, plan: Plan) -> tuple[Population, float]:
        acceptance = np.nan
        if plan.sweeps:
            with self._phase("moves"):
                model = partial(self._levels.cloud, level=self._level)
                chains = Chains(cloud, model, Whitening.of(cloud.z))
                rates = [chains.sweep(plan.step, self._rng) for _ in range(plan.sweeps)]
                acceptance = float(np.mean(rates))
        return Population(cloud, self._levels.quantity(cloud), families), acceptance

    def _resample(self, size: int) -> Indices:
        return resample(self._log_weights, size, self._rng)

    def _stage(self, new: Population, term: Average, acceptance: float) -> Stage:
        factor = log_factor(self._log_weights, self._old.families)
        return Stage(new, term, [factor], self.ess, acceptance)
