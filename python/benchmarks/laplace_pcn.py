"""A peer: single-level pCN about a Laplace fit, with its chains solved in one batch.

Source: Pinski, Simpson, Stuart and Weber, arXiv:1408.1920. It is written for the three benchmark
problems: a Gaussian likelihood, a scalar quantity, and a prior that is standard normal or uniform
on [−1, 1].
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

import tiltwise as tw
from tiltwise.checks import Array

CHAINS = 16
DIFFERENCE = 1e-6


@dataclass
class LaplacePCN:
    """Chains at one level, in normal scores but for the first `boxed` uniform parameters."""

    problem: tw.Problem
    level: int
    beta: float
    boxed: int = 0
    work: float = 0

    def __str__(self) -> str:
        return f"level {self.level}"

    @property
    def step_work(self) -> float:
        """The most that a step can cost."""
        return CHAINS * self.problem.costs[self.level]

    def parameters(self, v: Array) -> Array:
        if not self.boxed:
            return v
        return np.hstack(
            [v[:, : self.boxed] / np.sqrt(3), special.erf(v[:, self.boxed :] / 2**0.5)]
        )

    def residuals(self, x: Array) -> Array:
        noise = self.problem.likelihood
        assert isinstance(noise, tw.Gaussian)
        self.work += len(x) * self.problem.costs[self.level]
        return noise.whiten(self.problem.forward(x, self.level) - noise.data)

    def fit(self) -> tuple[Array, Array]:
        """The mode and a root of the Gauss–Newton covariance, taking the prior as N(0, I)."""
        identity = np.eye(self.problem.dimension)

        def misfits(v: Array) -> Array:
            rows = np.atleast_2d(v)
            return np.hstack([self.residuals(self.parameters(rows)), rows]).squeeze()

        def jacobian(v: Array) -> Array:
            values = misfits(np.vstack([v, v + DIFFERENCE * identity]))
            return (values[1:] - values[0]).T / DIFFERENCE

        best = optimize.least_squares(misfits, np.zeros(len(identity)), jacobian, ftol=1e-2)
        return best.x, np.linalg.cholesky(np.linalg.inv(best.jac.T @ best.jac))

    def log_ratio(self, v: Array, white: Array) -> Array:
        """The log of the posterior over the fit, where `white` is v in the fit's own units."""
        x, free = self.parameters(v), v[:, self.boxed :]
        inside = (np.abs(x[:, : self.boxed]) <= 1).all(axis=1)
        squares = np.where(inside, (free**2).sum(axis=1) - (white**2).sum(axis=1), np.inf)
        if inside.any():
            squares[inside] += (self.residuals(x[inside]) ** 2).sum(axis=1)
        return -squares / 2

    def sample(
        self, mode: Array, root: Array, steps: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Chains from the mode: the quantity, shape (steps, CHAINS), and as many rows of x."""
        assert self.problem.quantity is not None
        kicks = self.beta * rng.standard_normal((steps, CHAINS, len(mode)))
        thresholds, keep = -rng.standard_exponential((steps, CHAINS)), np.sqrt(1 - self.beta**2)
        white, moved = np.zeros_like(kicks[0]), np.zeros((steps, CHAINS), bool)
        current, visited = self.log_ratio(mode + white, white), [mode[None]]
        for step in range(steps):
            proposal = keep * white + kicks[step]
            v = mode + proposal @ root.T
            proposed = self.log_ratio(v, proposal)
            accept = moved[step] = proposed - current > thresholds[step]
            white[accept], current[accept] = proposal[accept], proposed[accept]
            visited.append(v[accept])
        # The quantity is computed once for each point visited, in one batch.
        x = self.parameters(np.concatenate(visited))
        where = np.maximum.accumulate(moved * moved.cumsum().reshape(moved.shape))
        return self.problem.quantity(x, None)[where], x[where.ravel()]
