"""Answers in too many dimensions for a grid, from scrambled Sobol points and none of our samplers.

Each carries its own standard error, from independent scrambles.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import plain
from known_answers import Case
from scipy import optimize, special, stats

import tiltwise as tw
from tiltwise.checks import Array

CACHE = Path(__file__).parents[2] / "build" / "answers"
SCRAMBLES = 16
BATCH = 4096
LARGEST_ERROR = 0.015  # in posterior standard deviations, or in the log evidence

Weighted = tuple[Array, Array]  # log weights whose mean weight is the evidence, and the quantity


@dataclass(frozen=True)
class SampledCase(Case):
    mean_error: Array
    log_evidence_error: float


def by_importance(problem: tw.Problem, *modes: Sequence[float], points: int = 2**13) -> Case:
    """Importance sampling from a Student t at each mode, given roughly. It finds no other mode."""

    def scrambles(rng: np.random.Generator) -> list[Weighted]:
        starts = [[m.cdf(v) for m, v in zip(problem.prior, mode, strict=True)] for mode in modes]
        parts = [_laplace(problem, special.ndtri(start)) for start in starts]
        for _ in range(3):
            parts = [_matched(*group) for group in _drawn(problem, parts, 2 * points, rng)]
        draws = (_drawn(problem, parts, points, rng) for _ in range(SCRAMBLES))
        return [
            (np.concatenate([g[1] for g in groups]), np.concatenate([g[2] for g in groups]))
            for groups in draws
        ]

    return cached(problem, (modes, points), scrambles)


def by_newton_map(problem: tw.Problem, points: int = 2**12) -> Case:
    """The elliptic problem: draw the noise and u₃..u₅₀, and solve the data for u₁ and u₂.

    It uses the continuum model, which is 2e-8 from the finest level, relatively.
    """
    noise = problem.likelihood
    assert isinstance(noise, tw.Gaussian)

    def seen(u: Array) -> Array:
        return plain.elliptic_pressure(u, None)[:, [0, 2]]

    def scramble(rng: np.random.Generator) -> Weighted:
        cube = sobol(50, points, rng)
        target, u = noise.data + np.asarray(noise.sd) * special.ndtri(cube[:, :2]), 2 * cube - 1
        u[:, :2] = 0
        for _ in range(8):
            now = seen(u)
            slopes = np.stack([(seen(u + 1e-7 * e) - now) / 1e-7 for e in np.eye(2, 50)], axis=2)
            step = np.linalg.solve(slopes, (target - now)[..., None])[..., 0]
            u[:, :2] = np.clip(u[:, :2] + step, -1.1, 1.1)
        inside = (np.abs(u) <= 1).all(axis=1)
        assert np.abs(step[inside]).max() < 1e-9
        log_weights = -np.log(4 * np.abs(np.linalg.det(slopes)))
        return np.where(inside, log_weights, -np.inf), plain.elliptic_qoi(u)

    return cached(problem, points, lambda rng: [scramble(rng) for _ in range(SCRAMBLES)])


def sobol(dimension: int, points: int, rng: np.random.Generator) -> Array:
    return stats.qmc.Sobol(dimension, seed=rng).random(points) + 2.0**-31  # never exactly 0


def _evaluated(problem: tw.Problem, z: Array) -> Weighted:
    """The log posterior density, times the evidence, and the quantity at normal scores z."""
    shares = special.ndtr(np.clip(z, -8, 8))
    x = np.column_stack([marginal.ppf(shares[:, i]) for i, marginal in enumerate(problem.prior)])
    log_likelihoods, values = [], []
    for part in np.array_split(x, 1 + len(x) // BATCH):
        with np.errstate(all="ignore"):
            outputs = problem.forward(part, problem.finest)
            log_likelihoods.append(problem.likelihood(part, outputs))
            values.append(part if problem.quantity is None else problem.quantity(part, outputs))
    log_density = np.concatenate(log_likelihoods) + stats.norm.logpdf(z).sum(axis=1)
    usable = np.isfinite(log_density) & (np.abs(z) < 8).all(axis=1)
    value = np.concatenate(values)
    value[~usable] = 0
    return np.where(usable, log_density, -np.inf), value


def _laplace(problem: tw.Problem, start: Array) -> tuple[Array, Array]:
    steps = 1e-4 * np.eye(len(start))

    def misfit(z: Array) -> tuple[float, Array]:
        values = -_evaluated(problem, np.vstack([z, z + steps, z - steps]))[0]
        up, down = values[1:].reshape(2, -1)
        return values[0], (up - down) / 2e-4

    mode = optimize.minimize(
        misfit, start, jac=True, method="L-BFGS-B", bounds=[(-5, 5)] * len(start)
    ).x
    hessian = np.array([misfit(mode + e)[1] - misfit(mode - e)[1] for e in steps]) / 2e-4
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    return mode, axes / np.maximum(curvatures, 0.5) @ axes.T


def _drawn(
    problem: tw.Problem, parts: list[tuple[Array, Array]], points: int, rng: np.random.Generator
) -> list[tuple[Array, Array, Array]]:
    """For each part of an even mixture: its points, their log weights and their quantity."""
    dof, groups = 1 + problem.dimension, []
    densities = [stats.multivariate_t(centre, shape, df=dof) for centre, shape in parts]
    for centre, shape in parts:
        cube = sobol(problem.dimension + 1, points, rng)
        radius = np.sqrt(dof / stats.chi2.ppf(cube[:, :1], dof))
        z = centre + radius * special.ndtri(cube[:, 1:]) @ np.linalg.cholesky(shape).T
        log_mixture = special.logsumexp([d.logpdf(z) for d in densities], axis=0, b=1 / len(parts))
        log_density, values = _evaluated(problem, z)
        groups.append((z, log_density - log_mixture, values))
    return groups


def _matched(z: Array, log_weights: Array, values: Array) -> tuple[Array, Array]:
    """Weighted moments, with the largest weights cut so that a few points cannot decide them."""
    weights = special.softmax(np.minimum(log_weights, np.sort(log_weights)[-4 * z.shape[1]]))
    return weights @ z, np.cov(z.T, aweights=weights)


def _summary(scrambles: list[Weighted]) -> dict[str, Any]:
    log_weights, values = (np.array(column) for column in zip(*scrambles, strict=True))
    weights = special.softmax(log_weights)
    mean = np.tensordot(weights, values, 2)
    pulls = np.einsum("sp,sp...->s...", weights, values - mean)
    return {
        "mean": mean,
        "sd": np.sqrt(np.tensordot(weights, (values - mean) ** 2, 2)),
        "log_evidence": special.logsumexp(log_weights) - np.log(weights.size),
        "mean_error": pulls.std(axis=0, ddof=1) * np.sqrt(SCRAMBLES),
        "log_evidence_error": weights.sum(axis=1).std(ddof=1) * np.sqrt(SCRAMBLES),
    }


def cached(
    problem: tw.Problem,
    settings: object,
    scrambles: Callable[[np.random.Generator], list[Weighted]],
) -> SampledCase:
    """Kept under a digest of this file, the settings, and the problem's values at a few points."""
    probes = _evaluated(problem, np.random.default_rng(0).normal(size=(4, problem.dimension)))
    key = repr((settings, [f"{value:.6e}" for part in probes for value in part.ravel()]))
    path = CACHE / f"{hashlib.sha256(Path(__file__).read_bytes() + key.encode()).hexdigest()}.npz"
    if not path.exists():
        summary = _summary(scrambles(np.random.default_rng(0)))
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(path.with_suffix(".part.npz"), **summary)
        path.with_suffix(".part.npz").replace(path)
    with np.load(path) as stored:
        case = SampledCase(problem, **{name: stored[name][()] for name in stored})
    error = max(np.max(case.mean_error / case.sd), case.log_evidence_error)
    assert error < LARGEST_ERROR, f"the answer is too rough to judge by: its error is {error:.2g}"
    return case
