"""A peer: tinyDA's two-level delayed acceptance, with its state-independent adaptive error model.

tinyDA has no proposal about a Laplace fit, so it is given that of laplace_pcn.py, and a prior that
is quicker than SciPy's. One `DAChain` runs in this process, so Ray is never started.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import tinyDA
from laplace_pcn import LaplacePCN

import tiltwise as tw
from tiltwise.checks import Array

SUBCHAIN = 10


class Proposal(tinyDA.Proposal):
    """pCN that leaves N(mode, root rootᵀ) invariant."""

    def __init__(self, mode: Array, root: Array, beta: float, rng: np.random.Generator) -> None:
        self.mode, self.kick, self.keep = mode, beta * root, np.sqrt(1 - beta**2)
        self.whitener, self.rng = np.linalg.inv(root), rng

    def make_proposal(self, link: Any) -> Array:
        kick = self.kick @ self.rng.standard_normal(len(self.mode))
        return self.mode + self.keep * (link.parameters - self.mode) + kick

    def get_acceptance(self, proposed: Any, current: Any) -> float:
        return np.exp(min(self._log_ratio(proposed) - self._log_ratio(current), 0))

    def _log_ratio(self, link: Any) -> float:
        white = self.whitener @ (link.parameters - self.mode)
        return link.posterior + white @ white / 2


@dataclass
class DelayedAcceptance(LaplacePCN):
    """One chain at `level`, whose proposals are subchains at level `coarse`."""

    coarse: int = 0

    def __str__(self) -> str:
        return f"levels {self.coarse} and {self.level}"

    @property
    def step_work(self) -> float:
        return SUBCHAIN * self.problem.costs[self.coarse] + self.problem.costs[self.level]

    def inside(self, v: Array) -> bool:
        return not self.boxed or bool(abs(v[: self.boxed]).max() <= 3**0.5)

    def logpdf(self, v: Array) -> float:
        """The prior, under the name that tinyDA calls."""
        free = v[self.boxed :]
        return -float(free @ free) / 2 if self.inside(v) else -np.inf

    def outputs(self, v: Array, level: int, data: Array) -> Array:
        if not self.inside(v):
            return data  # the prior rejects it, so it need not be solved
        self.work += self.problem.costs[level]
        return self.problem.forward(self.parameters(v[None]), level)[0]

    def sample(
        self, mode: Array, root: Array, steps: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """A chain from the mode: the quantity, shape (steps, 1), and as many rows of x."""
        noise = self.problem.likelihood
        assert isinstance(noise, tw.Gaussian) and self.problem.quantity is not None
        data = np.asarray(noise.data)
        cov = np.eye(len(data)) * np.square(np.asarray(noise.sd))
        coarse, fine = (
            tinyDA.Posterior(self, kind(data, cov), partial(self.outputs, level=level, data=data))
            for kind, level in (
                (tinyDA.AdaptiveGaussianLogLike, self.coarse),
                (tinyDA.GaussianLogLike, self.level),
            )
        )
        np.random.seed(rng.integers(2**32))  # noqa: NPY002 (tinyDA draws from the global state)
        chain = tinyDA.DAChain(
            coarse,
            fine,
            Proposal(mode, root, self.beta, rng),
            SUBCHAIN,
            initial_parameters=mode,
            adaptive_error_model="state-independent",
            store_coarse_chain=False,
        )
        chain.sample(steps, progressbar=False)
        # The quantity is computed once for each point visited, in one batch.
        moved = np.array(chain.accepted_fine)
        x = self.parameters(np.array([link.parameters for link in chain.chain_fine])[moved])
        where = moved.cumsum()[1:] - 1
        return self.problem.quantity(x, None)[where, None], x[where]
