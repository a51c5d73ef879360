"""LightSB, TransportMH and MLSMC, with the paper's settings."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from tiltwise.checks import positive_number, whole_number
from tiltwise.errors import InputError
from tiltwise.methods.published.run import FixedSizeMethod
from tiltwise.methods.published.sizes import whole_numbers
from tiltwise.methods.published.transitions import Plan, Training
from tiltwise.numerics.lightsb import resting_scale

_HARD_ESS, _EASY_ESS = 0.05, 0.5
_MOST_SWEEPS, _FEWEST_SWEEPS = 30, 3
_HARD_STEP = 0.6
_RESAMPLED_STEP = float(np.sqrt(1 - resting_scale(0.5) ** 2))


def ease(ess: float) -> float:
    """The paper's τ: 0 for an ESS of 5% or less, 1 for 50% or more, logarithmic between."""
    return float(np.interp(np.log(ess), np.log([_HARD_ESS, _EASY_ESS]), [0, 1]))


def sweeps_for(ess: float) -> int:
    return round(_MOST_SWEEPS - (_MOST_SWEEPS - _FEWEST_SWEEPS) * ease(ess))


@dataclass(frozen=True)
class _Transporting(FixedSizeMethod):
    _: KW_ONLY
    iterations: Sequence[int] = (1000, 1000, 1000, 300, 100)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "iterations", whole_numbers("iterations", self.iterations, 0))

    def _training(self, level: int) -> Training:
        epsilon = max(0.05 * 4.0 ** (1 - level), 1e-5)
        iterations = self.iterations[min(level, len(self.iterations)) - 1]
        return Training(epsilon, iterations, rate=0.01 * epsilon / 0.05)


@dataclass(frozen=True)
class LightSB(_Transporting):
    """Carry points from level to level along fitted Schrödinger bridges, with no correction.

    Each term is the mean of φ(child) − φ(parent). The bridges' misfit is a bias that larger sizes
    do not remove and `error` does not cover, so the result is never `converged`.
    Source: Beh, Del Moral and Jasra, arXiv:2610.29546.

    Parameters
    ----------
    sizes
        The number of points at levels 0, 1, and so on, never increasing. See `level_sizes`.
    iterations
        The Adam steps of the fits that lead to levels 1, 2, and so on. The last entry repeats.
    """

    def plan(self, level: int, ess: float) -> Plan:
        return Plan(self._training(level))


@dataclass(frozen=True)
class TransportMH(_Transporting):
    """`LightSB`, with each child then corrected by 3 to 30 pCN sweeps: more where the ESS is low.

    Finitely many sweeps leave a bias that `error` does not cover, so the result is never
    `converged`. Source: Beh, Del Moral and Jasra, arXiv:2610.29546.

    Parameters
    ----------
    sizes, iterations
        As for `LightSB`.
    transport_below
        Transport only where the ESS is below this fraction, and elsewhere reweight as `MLSMC`
        does. By default, transport everywhere.
    fine_sweeps
        The sweeps at levels reached with an ESS of 50% or more. The authors propose 0.

    Examples
    --------
    >>> import warnings
    >>> import tiltwise as tw
    >>> method = tw.TransportMH(sizes=[5000, 526, 100])
    >>> with warnings.catch_warnings(action="ignore", category=tw.AccuracyWarning):
    ...     result = tw.estimate(tw.problems.darcy(), method=method, rng=0)
    >>> [term.samples for term in result.terms]
    [5000, 526, 100]
    """

    _: KW_ONLY
    transport_below: float | None = None
    fine_sweeps: int = _FEWEST_SWEEPS

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("fine_sweeps", self.fine_sweeps, least=0)
        below = self.transport_below
        if below is not None and positive_number("transport_below", below) > 1:
            raise InputError(f"transport_below is a fraction, so at most 1, not {below!r}")

    def plan(self, level: int, ess: float) -> Plan:
        sweeps = self.fine_sweeps if ess >= _EASY_ESS else sweeps_for(ess)
        if self.transport_below is not None and ess >= self.transport_below:
            return Plan(None, sweeps, _RESAMPLED_STEP)
        training = self._training(level)
        easy_step, tau = np.sqrt(1 - resting_scale(training.epsilon) ** 2), ease(ess)
        return Plan(training, sweeps, _HARD_STEP ** (1 - tau) * easy_step**tau)


@dataclass(frozen=True)
class MLSMC(FixedSizeMethod):
    """Multilevel sequential Monte Carlo: reweight, resample and sweep at each level.

    Each term is the weighted mean of the old points less their plain mean. Normalised weights have
    a bias that `error` does not cover, so the result is never `converged`.
    Source: Beskos, Jasra, Law, Tempone and Zhou, arXiv:1503.07259.

    Parameters
    ----------
    sizes
        As for `LightSB`. The last level only reweights, so its own size is not used.
    adaptive_sweeps
        Whether to make as many sweeps as `TransportMH` would, in place of 3.
    """

    _: KW_ONLY
    adaptive_sweeps: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.adaptive_sweeps, bool | np.bool_):
            raise InputError(f"adaptive_sweeps must be True or False, not {self.adaptive_sweeps!r}")

    def plan(self, level: int, ess: float) -> Plan:
        sweeps = sweeps_for(ess) if self.adaptive_sweeps else _FEWEST_SWEEPS
        return Plan(None, sweeps, _RESAMPLED_STEP)
