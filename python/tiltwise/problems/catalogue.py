"""Each benchmark as a `Problem`, with the figures that a run can be checked against."""

from collections.abc import Callable
from dataclasses import dataclass

from scipy import stats

from tiltwise.likelihood import Gaussian
from tiltwise.problem import Problem
from tiltwise.problems import darcy_model, elliptic_model, navier_stokes_model, observations


def elliptic() -> Problem:
    """A diffusion coefficient on (0, 1), from two pressures. The quantity is the pressure at 1/2.

    50 uniform parameters, and 10 levels of 8 to 4096 elements.
    """
    return Problem(
        prior=[stats.uniform(-1, 2)] * elliptic_model.DIMENSION,
        forward=elliptic_model.EllipticSolver(),
        levels=elliptic_model.LEVELS,
        likelihood=Gaussian(observations.ELLIPTIC, sd=0.05),
        quantity=elliptic_model.quantity,
        cost=[8 * 2**level for level in range(elliptic_model.LEVELS)],
        vectorized=True,
    )


def darcy() -> Problem:
    """A permeability on the unit square, from 25 pressures. The quantity is its central mean.

    25 standard normal parameters, and 7 levels of 4 × 4 to 256 × 256 squares.
    """
    return Problem(
        prior=[stats.norm()] * darcy_model.DIMENSION,
        forward=darcy_model.forward,
        levels=darcy_model.LEVELS,
        likelihood=Gaussian(observations.DARCY, sd=0.025),
        quantity=darcy_model.quantity,
        cost=[32 * 4**level for level in range(darcy_model.LEVELS)],
        vectorized=True,
    )


def navier_stokes() -> Problem:
    """An initial vorticity on the torus, from 32 later values. The quantity is a quadrant's mean.

    36 standard normal parameters, and 5 levels of 8 × 8 to 128 × 128 points.
    """
    return Problem(
        prior=[stats.norm()] * navier_stokes_model.DIMENSION,
        forward=navier_stokes_model.forward,
        levels=navier_stokes_model.LEVELS,
        likelihood=Gaussian(observations.NAVIER_STOKES, sd=0.25),
        quantity=navier_stokes_model.quantity,
        cost=[512 * 8**level for level in range(navier_stokes_model.LEVELS)],
        vectorized=True,
    )


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A problem, and what is known of its answer. docs/problems.md gives the sources.

    Attributes
    ----------
    problem
        Builds the `Problem`.
    quantity_name
        The quantity, in a few words.
    published_mean, published_error
        The paper's posterior mean of the quantity, and its standard error.
    reference_mean, reference_error
        A sharper value, and its standard error.
    rtol
        The paper's target for the relative root-mean-square error.
    transport_mh_work
        The estimated work of the paper's TransportMH at that target, in units of `Problem.cost`.
    """

    problem: Callable[[], Problem]
    quantity_name: str
    published_mean: float
    published_error: float
    reference_mean: float
    reference_error: float
    rtol: float
    transport_mh_work: float


BENCHMARKS: dict[str, Benchmark] = {
    "elliptic": Benchmark(
        problem=elliptic,
        quantity_name="pressure at the midpoint",
        published_mean=50.33335,
        published_error=1e-4,
        reference_mean=50.333345,
        reference_error=1e-6,
        rtol=3e-4,
        transport_mh_work=6.6e6,
    ),
    "darcy": Benchmark(
        problem=darcy,
        quantity_name="mean central permeability",
        published_mean=0.99780,
        published_error=0.00112,
        reference_mean=0.99807,
        reference_error=0.00020,
        rtol=1e-2,
        transport_mh_work=3.2e7,
    ),
    "navier-stokes": Benchmark(
        problem=navier_stokes,
        quantity_name="mean initial vorticity of a quadrant",
        published_mean=0.7981,
        published_error=0.0029,
        reference_mean=0.79470,
        reference_error=0.00038,
        rtol=2e-2,
        transport_mh_work=7.8e7,
    ),
}
