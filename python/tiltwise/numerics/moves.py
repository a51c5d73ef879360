"""Metropolis moves that need no gradient: pCN about a mixture reference.

A move picks one of the reference's components given the point, and takes a pCN step that preserves
that component; or it draws afresh from the whole reference. Either way the proposal is reversible
for the reference q, so accepting on the ratio of exp(excess) preserves q · exp(excess).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tiltwise.checks import Array
from tiltwise.numerics.reference import Placed, Reference

# The first stands for a fresh draw; the rest stay within a component.
_STEPS = np.array([1.0, 1.0, 0.7, 0.5, 0.35, 0.25, 0.15, 0.08, 0.04, 0.015, 0.004, 0.001])
_REACH = 1 - np.sqrt(1 - _STEPS**2)  # how much of its past an accepted move forgets


@dataclass(frozen=True)
class Cloud:
    """Points z, the model's outputs there, and their log likelihoods, row by row."""

    z: Array
    outputs: Array
    log_likelihood: Array

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, rows: np.ndarray | slice) -> Cloud:
        return Cloud(self.z[rows], self.outputs[rows], self.log_likelihood[rows])

    def __setitem__(self, rows: np.ndarray, new: Cloud) -> None:
        self.z[rows], self.outputs[rows] = new.z, new.outputs
        self.log_likelihood[rows] = new.log_likelihood

    def copy(self) -> Cloud:
        return Cloud(self.z.copy(), self.outputs.copy(), self.log_likelihood.copy())

    @staticmethod
    def join(clouds: list[Cloud]) -> Cloud:
        return Cloud(
            np.concatenate([cloud.z for cloud in clouds]),
            np.concatenate([cloud.outputs for cloud in clouds]),
            np.concatenate([cloud.log_likelihood for cloud in clouds]),
        )


Model = Callable[[Array], Cloud]


class StepSizes:
    """A random choice of step, which learns to favour the sizes that forget fastest."""

    def __init__(self) -> None:
        self._tried = np.full(len(_STEPS), 2.0)
        self._accepted = np.linspace(0.3, 1.5, len(_STEPS))
        self._cumulative = np.linspace(0, 1, len(_STEPS) + 1)[1:]

    @property
    def longest_rate(self) -> float:
        """How often steps that forget everything have lately been accepted."""
        return float(self._accepted[:2].sum() / self._tried[:2].sum())

    def pick(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.searchsorted(self._cumulative[:-1], rng.random(count))

    def learn(self, choices: np.ndarray, accepted: np.ndarray) -> None:
        self._tried = 0.9 * self._tried + np.bincount(choices, minlength=len(_STEPS))
        self._accepted = 0.9 * self._accepted + np.bincount(choices, accepted, len(_STEPS))
        rates = (self._accepted + 1e-9) / (self._tried + 1)
        # Rare long jumps move few points, so they count for less than their average.
        merit = (_REACH * rates * np.minimum(1, rates / 0.15)) ** 3
        chances = 0.85 * merit / merit.sum() + 0.1 / len(_STEPS)
        chances[0] += 0.05  # only fresh draws cross between modes
        self._cumulative = chances.cumsum()


class Walkers:
    """Independent chains on prior · likelihood^beta, or part of the way there from a reference."""

    def __init__(
        self, cloud: Cloud, placed: Placed, model: Model, reference: Reference, beta: float
    ) -> None:
        """It takes `cloud` and `placed`, its view from the reference, as its own to change."""
        self._cloud, self._placed = cloud, placed._replace(z=cloud.z)
        self._model, self._reference, self._beta = model, reference, beta
        self.excess = beta * cloud.log_likelihood - placed.log_ratio  # log(target / reference)

    @staticmethod
    def at(cloud: Cloud, model: Model, reference: Reference, beta: float) -> Walkers:
        return Walkers(cloud.copy(), reference.place(cloud.z), model, reference, beta)

    @staticmethod
    def drawn(
        count: int, model: Model, reference: Reference, beta: float, rng: np.random.Generator
    ) -> Walkers:
        placed = reference.sample(count, rng)
        return Walkers(model(placed.z), placed, model, reference, beta)

    @property
    def informed(self) -> Array:
        """The coordinates that the data inform, with a column for each chain."""
        return self._placed.t[: self._reference.rank]

    @property
    def log_reference(self) -> Array:
        return self._placed.log_ratio.copy()

    @property
    def cloud(self) -> Cloud:
        return self._cloud.copy()

    def sweep(
        self, sizes: StepSizes, rng: np.random.Generator, power: float = 1.0, tune: bool = False
    ) -> Array:
        """Move each chain once, preserving reference · exp(power · excess).

        Returns how much of its past each chain forgot: 1 if it drew afresh, 0 if it stayed.
        """
        count, reference, here = len(self._cloud), self._reference, self._placed
        choices = sizes.pick(count, rng)
        own = (here.shares.cumsum(axis=0)[:-1] < rng.random(count)).sum(axis=0)
        components = np.where(choices == 0, reference.pick(count, rng), own)
        steps = np.minimum(_STEPS[choices] / np.sqrt(power), 1)
        there = reference.propose(here, components, steps, rng)
        proposed = self._model(there.z)
        excess = self._beta * proposed.log_likelihood - there.log_ratio
        accepted = power * excess + rng.standard_exponential(count) > power * self.excess
        rows = np.flatnonzero(accepted)
        here.t[:, rows], here.shares[:, rows] = there.t[:, rows], there.shares[:, rows]
        here.log_ratio[rows], self.excess[rows] = there.log_ratio[rows], excess[rows]
        self._cloud[rows] = proposed[rows]
        if tune:
            sizes.learn(choices, accepted)
        return _REACH[choices] * accepted
