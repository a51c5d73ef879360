"""Problems whose thresholds move with the level. The default method was tuned on these."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from hard_problems import NORMAL, model
from known_answers import Case, by_name, by_quadrature
from scipy import stats

import tiltwise as tw
from tiltwise.checks import Array

NOISE = 0.1
SHRINKING = np.array([7, 3, 1, 0]) / 7  # a first-order error, at four levels
ONLY_THE_FINEST = np.array([1, 1, 1, 0])


def tipping_point() -> Case:
    """The data show only which way the state tipped, and the threshold moves with the level."""

    def forward(x: Array, level: int) -> Array:
        start, growth = 0.2 * x[:, :1] - 0.1 - 0.1 / 2**level, np.exp([6, 12] + x[:, 1:])
        return start * growth / np.sqrt(1 + np.square(start) * (np.square(growth) - 1))

    return by_quadrature(model(forward, [1.02, 0.97], 0.05, levels=4), (0, 6, 6000), (-5, 5, 60))


def finest_moves_a_threshold() -> Case:
    def forward(x: Array, level: int) -> Array:
        tipped = np.tanh(200 * (x[:, :1] + (1 if level == 3 else 0.6)))
        return np.hstack([tipped, x[:, 1:] * (1 + 0.1 / 4**level)])

    return by_quadrature(model(forward, [1, 0.3], 0.05, levels=4), (-2, 6, 4000), (-0.2, 0.8, 50))


def saturated_sensor() -> Case:
    """Every pilot near the posterior reads 1, so a correction can learn to say so everywhere."""

    def forward(x: Array, level: int) -> Array:
        return np.minimum(np.exp(0.2 * x.sum(axis=1, keepdims=True)) * (1 - 0.2 / 4**level), 1)

    return by_quadrature(model(forward, [1.002], 0.005, levels=4), (-5, 6, 1100), (-5, 6, 1001))


def with_sensors(case: Case, count: int, bend: float = 0.0) -> Case:
    """The case beside so many more measured parameters, all mixed by a rotation."""
    inner, size = case.problem, case.problem.dimension
    assert isinstance(inner.likelihood, tw.Gaussian)
    rotation = stats.ortho_group.rvs(size + count, random_state=0)
    data = 0.7 * np.random.default_rng(0).standard_normal(count)

    def sensors(u: Array, level: int) -> Array:
        return (u + bend * np.sin(3 * u) / 3) * (1 + 0.01 * SHRINKING[level])

    def forward(x: Array, level: int) -> Array:
        own, others = np.hsplit(x @ rotation, [size])
        return np.hstack([sensors(others, level), inner.forward(own, level)])

    def quantity(x: Array, outputs: Array) -> Array:
        own = x @ rotation[:, :size]
        return inner.quantity(own, outputs[:, count:]) if inner.quantity else own

    data_and_own = np.append(data, inner.likelihood.data)
    problem = replace(
        inner,
        prior=[NORMAL] * (size + count),
        forward=forward,
        likelihood=tw.Gaussian(data_and_own, sd=NOISE, observed=slice(len(data_and_own))),
        quantity=quantity,
    )
    alone = (by_quadrature(model(sensors, [y], NOISE, 1, levels=4), (-6, 6, 2000)) for y in data)
    return Case(problem, case.mean, case.sd, case.log_evidence + sum(c.log_evidence for c in alone))


def switch(response: Callable[[Array], Array], thresholds: Array, measured: bool = True) -> Case:
    """A load is measured, and a second output responds to its excess over the level's threshold.

    All are in units of the noise. That output is `measured` as zero, or else is the quantity.
    """

    def forward(x: Array, level: int) -> Array:
        return np.hstack([x, NOISE * response(x / NOISE - thresholds[level])])

    problem = model(forward, [0, 0], NOISE, 1, levels=4, cost=8.0 ** np.arange(4))
    if not measured:
        likelihood = tw.Gaussian([0], sd=NOISE, observed=[0])
        problem = replace(
            problem, likelihood=likelihood, quantity=lambda x, outputs: outputs[:, 1:]
        )
    return by_quadrature(problem, (-1, 1, 20_000))


def step(height: float) -> Callable[[Array], Array]:
    return lambda excess: np.where(excess > 0, height, 0.0)


def shallow_step() -> Case:
    """A drop of 5 nats, where the log likelihood scatters by 4."""
    return with_sensors(switch(step(3.2), 1.5 - SHRINKING), 30)


def step_at_the_finest_level() -> Case:
    return with_sensors(switch(step(4.0), 1.5 - ONLY_THE_FINEST), 8)


def step_among_bends() -> Case:
    stepped = switch(lambda excess: excess + 1.2 + 4 * (excess > 0), 1.2 - 0.8 * SHRINKING)
    return with_sensors(stepped, 8, bend=0.8)


def step_from_afar() -> Case:
    """The coarse levels put it far outside the posterior."""
    return with_sensors(switch(step(4.0), 1 + 7 * SHRINKING), 1)


def runaway_at_the_finest_level() -> Case:
    runaway = switch(lambda excess: np.exp(np.minimum(30 * excess, 20)), 1.5 - ONLY_THE_FINEST)
    return with_sensors(runaway, 2)


def predicted_flag() -> Case:
    """The quantity is the chance that a threshold is passed."""
    return with_sensors(switch(step(1.0), 1.5 + SHRINKING, False), 14)


def three_valves() -> Case:
    """Two thresholds stay put, and the third moves."""

    def forward(x: Array, level: int) -> Array:
        return np.hstack([x, 2.0 * (x > NOISE * np.array([0, 0, 1.5 - SHRINKING[level]]))])

    problem = model(forward, np.zeros(6), NOISE, 3, levels=4)
    return by_quadrature(problem, (-0.6, 0, 60), (-0.6, 0, 60), (-0.6, 0.15, 75))


def silent_alarm() -> Case:
    """A heater, by Euler's method. Its alarm misses one overheating in a thousand."""

    def forward(x: Array, level: int) -> Array:
        steps, (power, loss) = 8 * 2**level, np.hsplit(x, 2)
        heat = power * (1 - (1 - 2 * loss / steps) ** (steps * np.arange(1, 5) / 4)) / loss
        return np.hstack([heat[:, :3], heat[:, 3:] > 0.88])

    def likelihood(x: Array, outputs: Array) -> Array:
        readings = stats.norm.logpdf(outputs[:, :3], [0.39, 0.63, 0.78], 0.02).sum(axis=1)
        return readings + np.log(np.where(outputs[:, 3] > 0.5, 0.001, 0.999))

    prior = [stats.norm(1, 0.3), stats.uniform(0.3, 1.7)]
    problem = model(forward, [0], 1, prior=prior, levels=4, likelihood=likelihood)
    return by_quadrature(problem, (0.6, 1.5, 700), (0.3, 2, 701))


CASES = by_name(
    tipping_point,
    finest_moves_a_threshold,
    saturated_sensor,
    shallow_step,
    step_at_the_finest_level,
    step_among_bends,
    step_from_afar,
    runaway_at_the_finest_level,
    predicted_flag,
    three_valves,
    silent_alarm,
)
