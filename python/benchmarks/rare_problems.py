"""Quantities that a rare event decides, most of them beside a component that varies plainly."""

from collections.abc import Callable

import numpy as np
from hard_problems import NORMAL, model
from known_answers import Case, by_name, by_quadrature
from scipy import stats

import tiltwise as tw
from tiltwise.checks import Array

Event = Callable[[Array, Array], np.ndarray]
NOISE = 0.2


def beside_a_parameter(
    event: Event,
    mean: Array | float,
    square: Array | float,
    prediction: Callable[[Array, int], np.ndarray] = lambda x, level: x,
    levels: int = 3,
) -> Case:
    """`event` reads a parameter that no datum informs, and the `prediction` made from that.

    `mean` and `square` are its first two moments. Levels are counted down from the finest.
    """

    def forward(x: Array, level: int) -> Array:
        below = levels - 1 - level
        return np.c_[x[:, 0] * (1 + 0.01 * (4**below - 1)), prediction(x[:, 1:], below)]

    def quantity(x: Array, outputs: Array) -> Array:
        return np.c_[x[:, 0], event(x[:, 1:], outputs[:, 1:])]

    likelihood = tw.Gaussian([1.0], sd=NOISE, observed=[0])
    problem = model(forward, [0], 1, levels=levels, likelihood=likelihood, quantity=quantity)
    spread = np.hypot(1, NOISE)
    return Case(
        problem,
        mean=np.append(spread**-2, mean),
        sd=np.append(NOISE / spread, np.sqrt(square - np.square(mean))),
        log_evidence=NORMAL.logpdf(1 / spread) - np.log(spread),
    )


def flag(threshold: float = 3.7) -> Case:
    chance = NORMAL.sf(threshold)
    return beside_a_parameter(lambda x, _: x > threshold, chance, chance)


def _moments_of_excess(threshold: float) -> tuple[float, float]:
    tail, height = NORMAL.sf(threshold), NORMAL.pdf(threshold)
    return height - threshold * tail, (1 + threshold**2) * tail - threshold * height


def excess(threshold: float = 3.5) -> Case:
    """A loss in large units, on top of a fixed cost, from a prediction that the levels shift."""
    mean, square = _moments_of_excess(threshold)
    return beside_a_parameter(
        lambda _, outputs: 50 + 1e4 * np.maximum(outputs - threshold, 0),
        50 + 1e4 * mean,
        50**2 + 1e6 * mean + 1e8 * square,
        lambda x, below: x - 0.1 * below,
    )


def rare_overflow() -> Case:
    """A forecast that is nearly always exactly zero."""
    return beside_a_parameter(
        lambda _, outputs: outputs,
        *_moments_of_excess(3.5),
        lambda x, below: np.maximum(x - 3.5 + 0.3 * (2**below - 1), 0),
    )


def flag_from_the_solver(threshold: float = 3.7, shift: float = 0.1, levels: int = 3) -> Case:
    chance = NORMAL.sf(threshold)
    return beside_a_parameter(
        lambda _, outputs: outputs,
        chance,
        chance,
        lambda x, below: x > threshold + shift * below,
        levels,
    )


def flag_that_coarse_levels_miss() -> Case:
    return flag_from_the_solver(2.3, shift=0.7)


def penalty(threshold: float = 3.7, size: float = 1e4, in_the_solver: bool = False) -> Case:
    """A cost that varies a little, and on rare occasions a lot."""

    def cost(x: Array, below: int = 0) -> Array:
        return x + size * (x > threshold + 0.1 * below)

    mean = size * NORMAL.sf(threshold)
    square = 1 + size * (mean + 2 * NORMAL.pdf(threshold))
    if in_the_solver:
        return beside_a_parameter(lambda _, outputs: outputs, mean, square, cost)
    return beside_a_parameter(lambda x, _: cost(x), mean, square)


def penalty_from_the_solver() -> Case:
    return penalty(in_the_solver=True)


def penalty_on_a_margin() -> Case:
    case = penalty()
    return beside_a_parameter(
        lambda x, margin: x + 1e4 * (margin < 0),
        case.mean[1],
        case.sd[1] ** 2 + case.mean[1] ** 2,
        lambda x, below: 3.7 - x + 0.01 * below,
    )


def penalty_on_a_band() -> Case:
    chance = NORMAL.sf(3.4) - NORMAL.sf(3.6)
    square = 1 + 1e8 * chance + 2e4 * (NORMAL.pdf(3.4) - NORMAL.pdf(3.6))
    return beside_a_parameter(lambda x, _: x + 1e4 * (np.abs(x - 3.5) < 0.1), 1e4 * chance, square)


def ruin_beyond_small_losses() -> Case:
    small, ruin = NORMAL.sf([1.9, 3.7])
    return beside_a_parameter(
        lambda _, outputs: (outputs > 1.9) + 1e4 * (outputs > 3.7),
        small + 1e4 * ruin,
        small + (1e8 + 2e4) * ruin,
    )


def faint_mirror_image(shift: float = 3.0, sd: float = 0.1) -> Case:
    """A mode with 0.25% of the mass, four prior deviations out, doubles the quantity."""
    problem = model(
        lambda x, level: x[:, :1] ** 2 * (1.02 - 0.01 * level),
        [1.0],
        sd,
        prior=[stats.norm(shift), NORMAL],
        quantity=lambda x, outputs: np.exp(-3 * x[:, 0]),
    )
    return by_quadrature(problem, (-3, 3, 6000), (-7, 7, 50))


def map_of_chances() -> Case:
    """However large the sample, some threshold has been passed just once or twice."""
    thresholds = np.linspace(1, 6, 40)
    chances = NORMAL.sf(thresholds)
    return beside_a_parameter(lambda _, outputs: outputs > thresholds, chances, chances)


CASES = by_name(
    flag,
    excess,
    rare_overflow,
    flag_from_the_solver,
    flag_that_coarse_levels_miss,
    penalty,
    penalty_from_the_solver,
    penalty_on_a_margin,
    penalty_on_a_band,
    ruin_beyond_small_losses,
    faint_mirror_image,
    map_of_chances,
)
