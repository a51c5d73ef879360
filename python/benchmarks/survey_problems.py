"""Everyday statistical models with known answers, written without sight of the default method.

Six have noise or a prior of unknown structure, each written another way, and two are ordinary fits.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from fresh_problems import Axis, Mixture, conditioned, grid, midpoints, mixed
from hard_problems import NORMAL, model
from known_answers import Case, by_name, by_quadrature
from scipy import special, stats
from unseen_problems import heun, noisy

import tiltwise as tw
from tiltwise.checks import Array

# From parameters and residuals (n, rows, data): white residuals, and each map's log determinant.
Whitening = Callable[[Array, Array], tuple[Array, Array]]


def scored(prior: list[Any], *axes: Axis) -> tuple[Array, Array]:
    """Nodes and log prior masses of a grid that is even in the first parameters' normal scores."""
    z, log_cell = grid(*axes)
    nodes = [prior[i].isf(special.ndtr(-midpoints(*axis))) for i, axis in enumerate(axes)]
    x = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(z.shape)
    return x, NORMAL.logpdf(z).sum(axis=1) + log_cell


def summed(problem: tw.Problem, given: Callable[[Array], Mixture], *axes: Axis) -> Case:
    """Sum over the first parameters, given which the evidence and the moments are known."""
    nodes, log_masses = scored(problem.prior, *axes)
    parts = [given(part) for part in np.array_split(nodes, 1 + len(nodes) // 500)]
    log_evidences, means, variances = map(np.concatenate, zip(*parts, strict=True))
    return mixed(problem, log_masses + log_evidences, means, variances)


def log_normal(white: Array) -> Array:
    return -(white**2 + np.log(2 * np.pi)).sum(axis=-1) / 2


def independent(x: Array, residuals: Array) -> tuple[Array, Array]:
    """The whitening of independent errors, whose sd is the first parameter."""
    return residuals / x[:, :1, None], -residuals.shape[-1] * np.log(x[:, 0])


def gaussian(data: Array, whiten: Whitening) -> Callable[[Array, Array], Array]:
    def likelihood(x: Array, outputs: Array) -> Array:
        white, log_determinant = whiten(x, (data - outputs)[:, None])
        return log_normal(white[:, 0]) + log_determinant

    return likelihood


def by_whitening(problem: tw.Problem, data: Array, whiten: Whitening, *axes: Axis) -> Case:
    """The parameters after the gridded ones must be normal, and the outputs affine in them."""
    centres, sds = np.array([(p.mean(), p.std()) for p in problem.prior[len(axes) :]]).T
    size = len(sds)
    corners = centres + sds * np.eye(size + 1, size, -1)

    def given(first: Array) -> Mixture:
        x = np.hstack([first.repeat(size + 1, axis=0), np.tile(corners, (len(first), 1))])
        residuals = (data - problem.forward(x, problem.finest)).reshape(len(first), size + 1, -1)
        white, log_determinant = whiten(first, residuals)
        slopes = white[:, :1] - white[:, 1:]
        covariance = np.linalg.inv(np.eye(size) + slopes @ slopes.swapaxes(1, 2))
        z = (covariance @ (slopes @ white[:, 0, :, None]))[..., 0]
        misfit = white[:, 0] - (z[:, None] @ slopes)[:, 0]
        log_volume = log_determinant + np.linalg.slogdet(covariance)[1] / 2
        return (
            log_normal(misfit) - (z**2).sum(axis=1) / 2 + log_volume,
            np.hstack([first, centres + sds * z]),
            np.hstack([0 * first, sds**2 * np.einsum("gkk->gk", covariance)]),
        )

    return summed(problem, given, *axes)


def three_levels(
    prior: list[Any], forward: Callable[..., Array], likelihood: Callable[..., Array], **more: Any
) -> tw.Problem:
    settings: dict[str, Any] = {"levels": 3, "cost": [1, 2, 4], "vectorized": True}
    return tw.Problem(prior=prior, forward=forward, likelihood=likelihood, **settings, **more)


def heated_room() -> Case:
    """36 hourly temperatures of a room, with AR(1) residuals of unknown level and correlation.

    The parameters are those two, the time constant, the first temperature, and the warming per
    hour by the heater and by the sun.
    """
    hours = np.arange(36)
    outside, heater = 5 - 4 * np.cos(np.pi * (hours - 3) / 12), 1.0 * (hours % 12 > 5)
    sun = np.maximum(0, -np.cos(np.pi * hours / 12))

    def forward(x: Array, level: int) -> Array:
        lag, room, heating, shining = x[:, 2:].T
        kept, seen = (1 + 1 / (lag * 2**level)) ** -(2**level), []  # backward Euler
        for hour in hours:
            steady = outside[hour] + lag * (heating * heater[hour] + shining * sun[hour])
            room = steady + kept * (room - steady)
            seen.append(room)
        return np.stack(seen, 1)

    def whiten(x: Array, residuals: Array) -> tuple[Array, Array]:
        sd, correlation = x[:, :1, None], x[:, 1:2, None]  # the sd is the stationary one
        fresh = sd * np.sqrt(1 - correlation**2)
        innovations = (residuals[..., 1:] - correlation * residuals[..., :-1]) / fresh
        white = np.concatenate([residuals[..., :1] / sd, innovations], axis=-1)
        return white, -(np.log(sd) + (len(hours) - 1) * np.log(fresh)).ravel()

    errors = np.linalg.cholesky(0.4**2 * 0.75 ** np.abs(hours - hours[:, None]))
    data = forward(np.array([[0, 0, 14, 18, 1.5, 0.6]]), 2)[0]
    data += errors @ np.random.default_rng(301).standard_normal(len(hours))
    prior = [stats.halfnorm(scale=1), stats.uniform(-1, 2), stats.lognorm(0.7, scale=20)]
    prior += [stats.norm(18, 3), stats.norm(1, 1), stats.norm(0.5, 0.5)]
    problem = three_levels(prior, forward, gaussian(data, whiten))
    return by_whitening(problem, data, whiten, (-1.6, 4.8, 64), (-1, 4.2, 48), (-2.4, 2.4, 48))


def borehole_geotherm() -> Case:
    """Steady conduction down a borehole, with a Gaussian-process discrepancy and a nugget.

    The parameters are the nugget, the discrepancy's size and length, the surface temperature, the
    heat flow there and the heat production. The data hold a past climate that the model lacks.
    """
    depths = 0.125 * np.arange(1, 17)  # in kilometres
    squares = (depths - depths[:, None]) ** 2

    def forward(x: Array, level: int) -> Array:
        z, step = midpoints(0, 2, 16 * 2**level), 0.125 / 2**level
        gradients = np.stack([np.ones_like(z), 10 * np.expm1(-z / 10)]) / (3 - np.exp(-z / 0.25))
        return x[:, 3:4] + x[:, 4:] @ (step * gradients.cumsum(axis=1))[:, 2**level - 1 :: 2**level]

    def whiten(x: Array, residuals: Array) -> tuple[Array, Array]:
        nugget, size, length = x.T[:3, :, None, None]
        kernel = np.exp(-squares / (2 * length**2)) + 1e-8 * np.eye(16)  # with the usual jitter
        root = np.linalg.cholesky(size**2 * kernel + nugget**2 * np.eye(16))
        white: Any = np.linalg.solve(root, residuals.swapaxes(1, 2)).swapaxes(1, 2)
        return white, -np.log(np.einsum("gkk->gk", root)).sum(axis=1)

    climate = 0.6 * special.erfc(depths / 0.5)
    data = noisy(forward(np.array([[0, 0, 0, 9, 62, 2.5]]), 2) + climate, 0.08, seed=302)
    prior = [stats.halfnorm(scale=0.2), stats.halfnorm(scale=1), stats.lognorm(0.8, scale=0.5)]
    prior += [stats.norm(10, 3), stats.norm(65, 20), stats.norm(2, 1)]
    problem = three_levels(prior, forward, gaussian(data, whiten))
    return by_whitening(problem, data, whiten, (-5, 2.5, 60), (-5, 5, 44), (-5, 5, 40))


def draining_tank() -> Case:
    """Torricelli's law in a tapered tank, with Student noise and two misread levels among 14.

    The parameters are the noise's scale and degrees of freedom, the outflow coefficient and the
    first level.
    """

    def forward(x: Array, level: int) -> Array:
        def rate(height: Array) -> Array:
            height = np.maximum(height, 0)
            return -x[:, 2] * np.sqrt(height) / (1 + height / 2) ** 2

        return heun(rate, x[:, 3], 2, 14, 2**level)

    def log_density(x: Array, residuals: Array) -> Array:
        return stats.t.logpdf(residuals, x[..., 1:2], scale=x[..., :1]).sum(axis=-1)

    data = forward(np.array([[0, 0, 0.085, 1.5]]), 2)[0]
    data += 0.015 * np.random.default_rng(303).standard_normal(14)
    data[[3, 10]] += 0.1, -0.07
    prior = [stats.halfcauchy(scale=0.05), stats.gamma(2, scale=10)]
    prior += [stats.lognorm(0.5, scale=0.1), stats.norm(1.4, 0.2)]
    problem = three_levels(prior, forward, lambda x, outputs: log_density(x, data - outputs))
    tanks, log_masses = scored(prior[2:], (-0.68, 0.02, 70), (-0.2, 1.2, 70))
    residuals = data - forward(np.hstack([0 * tanks, tanks]), 2)

    def given(noises: Array) -> Mixture:
        log_weights = np.stack([log_density(noise, residuals) for noise in noises]) + log_masses
        weights = special.softmax(log_weights, axis=1)
        mean, square = weights @ tanks, weights @ tanks**2
        variances = np.hstack([0 * noises, square - mean**2])
        return special.logsumexp(log_weights, axis=1), np.hstack([noises, mean]), variances

    return summed(problem, given, (-2.8, 1.2, 32), (-5, 5, 24))


def soil_chambers() -> Case:
    """Gas builds up in leaky chambers on 4 collars at each of 5 sites: nested, non-centred effects.

    The parameters are the noise, the spreads of the flux between sites and between collars, its
    mean, and the standardised effects.
    """
    sites, collars, minutes, leak = 5, 4, np.array([10.0, 20, 30]), 0.03

    def forward(x: Array, level: int) -> Array:
        by_site = x[:, 1:2] * x[:, 4 : 4 + sites].repeat(collars, axis=1)
        fluxes, step = x[:, 3:4] + by_site + x[:, 2:3] * x[:, 4 + sites :], 5 / 2**level
        filled = (1 - (1 + leak * step) ** (-minutes / step)) / leak  # backward Euler
        return (fluxes[..., None] * filled).reshape(len(x), -1)

    effects = sites * (1 + collars)
    true = np.r_[0, 0.5, 0.15, 2, np.random.default_rng(304).normal(size=effects)][None]
    data = noisy(forward(true, 2), 4, seed=305)
    prior = [stats.halfnorm(scale=10), stats.halfcauchy(scale=1), stats.halfnorm(scale=1)]
    prior += [stats.norm(2, 2), *[NORMAL] * effects]
    problem = three_levels(prior, forward, gaussian(data, independent))
    axes = (-1.05, 0.15, 16), (-4.6, 3, 50), (-5, 0.6, 40)
    return by_whitening(problem, data, independent, *axes)


def feeding_trials() -> Case:
    """Prey eaten by 12 predators with Holling's type II response: binomial counts, centred effects.

    The parameters are the handling time, the mean and spread of the log attack rates, and each
    predator's own. The likelihood swaps the wide prior of those for the population's density.
    """
    predators, offered, wide = 12, np.array([5, 15, 40]), stats.norm(0, 3)

    def log_survival(handling: Array, log_attacks: Array, level: int) -> Array:
        search, steps = np.exp(-log_attacks)[..., None], 4 * 2**level
        left = np.zeros((*log_attacks.shape, len(offered)))
        for _ in range(steps):  # Euler's method on the logarithm
            left = left - 1 / (steps * (search + handling[:, None, None] * offered * np.exp(left)))
        return left

    def forward(x: Array, level: int) -> Array:
        return log_survival(x[:, 0], x[:, 3:], level).reshape(len(x), -1)

    rng = np.random.default_rng(306)
    true = np.r_[0.06, 0, 0, 0.2 + 0.35 * rng.normal(size=predators)][None]
    eaten = rng.binomial(offered, -np.expm1(forward(true, 2)).reshape(predators, -1))
    log_ways = np.log(special.comb(offered, eaten)).sum()

    def likelihood(x: Array, outputs: Array) -> Array:
        counts = np.log(-np.expm1(outputs)) @ eaten.ravel() + outputs @ (offered - eaten).ravel()
        population = stats.norm.logpdf(x[:, 3:], x[:, 1:2], x[:, 2:3]) - wide.logpdf(x[:, 3:])
        return log_ways + counts + population.sum(axis=1)

    prior = [stats.lognorm(0.8, scale=0.05), stats.norm(0, 1.5), stats.halfnorm(scale=1)]
    problem = three_levels([*prior, *[wide] * predators], forward, likelihood)
    z, log_masses = scored([NORMAL], (-6, 6, 60))

    def given(first: Array) -> Mixture:  # each predator is an integral over its own rate
        rates = first[:, 1:2] + first[:, 2:] * z.T
        left = log_survival(first[:, 0], rates, 2)
        log_fits = np.log(-np.expm1(left)) @ eaten.T + left @ (offered - eaten).T
        log_fits += log_masses[:, None]
        peak = log_fits.max(axis=1)
        fits = np.exp(log_fits - peak[:, None])
        mass, total, square = ((rates[:, None] ** power @ fits)[:, 0] for power in range(3))
        variances = np.hstack([0 * first, square / mass - (total / mass) ** 2])
        log_evidence = log_ways + (peak + np.log(mass)).sum(axis=1)
        return log_evidence, np.hstack([first, total / mass]), variances

    return summed(problem, given, (-1.2, 1.2, 24), (-1.2, 1.8, 40), (-5, 3.4, 42))


def rotor_harmonics() -> Case:
    """The periodic force on a sprung bearing, from 40 displacements: a horseshoe on 29 terms.

    The parameters are the noise, the global scale, the local scales and the standardised terms.
    The local scales have no posterior variance. Wanted: the first two, and the force's terms.
    """
    terms, orders, angles = 29, np.arange(15), 2 * np.pi * np.arange(40) / 40

    def matrix(level: int) -> Array:
        step = 2 * np.pi / (80 * 2**level)
        rates = 2j / step * np.tan(orders * step / 2)[:, None] / 8  # the trapezoidal rule
        waves = np.exp(1j * np.outer(orders, angles)) / (1 + 0.5 * rates + rates**2)
        return np.vstack([waves.real, waves.imag[1:]])

    def force(x: Array) -> Array:
        return x[:, 1:2] * x[:, 2 : 2 + terms] * x[:, 2 + terms :]

    matrices, true = [matrix(level) for level in range(3)], np.zeros((1, terms))
    true[0, [1, 2, 15, 20]] = 1.5, -0.4, 0.8, 0.15
    data = noisy(true @ matrices[-1], 0.3, seed=307)
    local = stats.halfcauchy()
    prior = [stats.halfnorm(scale=1), stats.halfcauchy(scale=0.1)]
    problem = three_levels(
        [*prior, *[local] * terms, *[NORMAL] * terms],
        lambda x, level: force(x) @ matrices[level],
        gaussian(data, independent),
        quantity=lambda x, outputs: np.hstack([x[:, :2], force(x)]),
    )
    # The terms' responses are orthogonal, so each is an integral over its own scale.
    gains = np.linalg.norm(matrices[-1], axis=1)
    seen = matrices[-1] @ data / gains
    unexplained, spare = data @ data - seen @ seen, len(data) - terms
    logs, log_step = grid((-14, 16, 100))
    log_masses = local.logpdf(np.exp(logs)) + logs + log_step

    def given(first: Array) -> Mixture:
        noise, signal = first[:, :1, None] ** 2, (first[:, 1:, None] * np.exp(logs) * gains) ** 2
        log_fits = stats.norm.logpdf(seen, scale=np.sqrt(noise + signal)) + log_masses
        weights, kept = special.softmax(log_fits, axis=1), signal / (noise + signal)
        mean = (weights * kept).sum(axis=1) * seen / gains
        square = (weights * (kept * noise + (kept * seen) ** 2)).sum(axis=1) / gains**2
        log_rest = -(unexplained / noise + spare * np.log(2 * np.pi * noise)).ravel() / 2
        log_evidence = log_rest + special.logsumexp(log_fits, axis=1).sum(axis=1)
        return log_evidence, np.hstack([first, mean]), np.hstack([0 * first, square - mean**2])

    return summed(problem, given, (-1.5, 0.5, 50), (-3.5, 2.5, 50))


def oxygen_sag() -> Case:
    """Streeter and Phelps's oxygen deficit at 12 stations below an outfall.

    The parameters are the noise, and the rates of decay and of reaeration.
    """

    def forward(x: Array, level: int) -> Array:
        step, seen = 0.125 / 2**level, []
        demand, deficit = np.full(len(x), 18.0), np.ones(len(x))
        for _ in range(12):
            for _ in range(4 * 2**level):  # backward Euler
                demand = demand / (1 + step * x[:, 1])
                deficit = (deficit + step * x[:, 1] * demand) / (1 + step * x[:, 2])
            seen.append(deficit)
        return np.stack(seen, 1)

    data = noisy(forward(np.array([[0, 0.35, 0.7]]), 2), 0.3, seed=308)
    prior = [stats.halfcauchy(scale=0.5), *(stats.lognorm(0.7, scale=k) for k in (0.3, 0.6))]
    problem = three_levels(prior, forward, gaussian(data, independent))
    return by_quadrature(problem, (0.05, 2.05, 80), (0.15, 0.75, 100), (0.35, 1.35, 100))


def storm_runoff() -> Case:
    """48 flows from two reservoirs in series, fed by 30 hours of rain gauged to 25%.

    The parameters are the residence time, the share that runs off, and each hour's gauge error.
    """
    rain = np.random.default_rng(309).gamma(1.2, 3, 30)
    lags = np.maximum(np.arange(1, 49) - np.arange(30)[:, None], 0)

    def forward(x: Array, level: int) -> Array:
        hours, kept = np.arange(49), 1 / (1 + 1 / (x[:, :1] * 2**level))  # backward Euler
        steps = hours * 2**level
        risen = 1 - kept**steps * (1 + steps * (1 - kept))  # the response to steady rain
        pulses = np.diff(risen, prepend=0)[:, lags]
        return x[:, 1:2] * ((rain * (1 + 0.25 * x[:, 2:]))[:, None] @ pulses)[:, 0]

    true = np.r_[3, 0.4, np.random.default_rng(310).normal(size=30)][None]
    data = noisy(forward(true, 3), 0.04, seed=311)
    prior = [stats.lognorm(0.7, scale=4), stats.beta(2, 3), *[NORMAL] * 30]
    problem = model(forward, data, 0.04, prior=prior, levels=4, cost=[1, 2, 4, 8])
    return mixed(problem, *conditioned(problem, data, 0.04, (2.3, 3.9, 28), (0.27, 0.6, 28)))


CASES = by_name(
    heated_room,
    borehole_geotherm,
    draining_tank,
    soil_chambers,
    feeding_trials,
    rotor_harmonics,
    oxygen_sag,
    storm_runoff,
)
