"""What `estimate` returns."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from tiltwise.checks import Array, Seed, generator, positive_number, whole_number
from tiltwise.errors import AccuracyWarning, InputError
from tiltwise.files import FilePath
from tiltwise.numerics.weights import resample
from tiltwise.solving.ledger import Ledger

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Sample:
    """Weighted parameter points that approximate the posterior, and what they are worth."""

    points: Array
    weights: Array
    effective_size: float


@dataclass(frozen=True, eq=False)
class Term:
    """One level's part in the telescoping sum. The terms' means add up to the answer.

    Attributes
    ----------
    level
        The level, or −1 for the emulator.
    samples
        How many observations the term is the average of. With none, its mean is 0.
    mean, variance
        The term, and the variance of one observation, shaped like the quantity.
    ess
        The effective-sample fraction of the weights that lead to this level from the one below.
    acceptance
        The share of Metropolis moves accepted at this level; NaN if none were made.
    """

    level: int
    samples: int
    mean: Array
    variance: Array
    ess: float
    acceptance: float = np.nan


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """A posterior expectation at the finest level, with its error bar and its cost.

    Attributes
    ----------
    mean, sd
        The posterior mean and standard deviation, shaped like the quantity.
    error
        The estimated root-mean-square error of `mean`: sampling error, and the bias of any levels
        left unsampled.
    dof
        The degrees of freedom of `error`, which widen `interval` when few samples decide it.
    converged, reason
        Whether the tolerance was met and the diagnostics passed, and why in words.
    mesh_error
        The estimated distance from the finest level's answer to the infinitely fine one, or None
        where the levels show no rate. It is not part of `error`.
    log_evidence, log_evidence_error
        The log marginal likelihood, given a normalised likelihood, and its error.
    ledger
        Solves, failures, work and time.
    terms
        Each level's part in the answer.
    seed
        Passed as `rng`, it repeats the run.
    sample
        The weighted points behind `draws`.
    names
        The parameters' names, if the problem has them.
    of_parameters
        Whether the quantity is the parameters themselves.
    prior_quantiles
        Each parameter's prior, for `plot`: its quantiles at normal scores −4.5, −4.4, ..., 4.5.
    """

    mean: Array
    sd: Array
    error: Array
    dof: Array
    converged: bool
    reason: str
    mesh_error: Array | None
    log_evidence: float
    log_evidence_error: float
    ledger: Ledger
    terms: tuple[Term, ...]
    seed: int
    sample: Sample
    names: tuple[str, ...] | None = None
    of_parameters: bool = False
    prior_quantiles: Array | None = None

    @property
    def parameter_labels(self) -> tuple[str, ...]:
        """`names`, or else x[0], x[1] and so on."""
        return self.names or tuple(f"x[{column}]" for column in range(self.sample.points.shape[1]))

    def interval(self, confidence: float = 0.95) -> tuple[Array, Array]:
        """`(low, high)` for the true posterior mean. It is not a credible interval."""
        if positive_number("confidence", confidence) >= 1:
            raise InputError(f"confidence must be between 0 and 1, not {confidence!r}")
        reach = special.stdtrit(self.dof, (1 + confidence) / 2) * self.error
        return self.mean - reach, self.mean + reach

    def draws(self, n: int, rng: Seed = None) -> Array:
        """Approximate posterior draws of the parameters, shape (n, d), resampled from `sample`."""
        if whole_number("n", n, least=0) > self.sample.effective_size:
            warnings.warn(
                f"{n} draws from an effective sample of {self.sample.effective_size:.0f} repeat "
                "themselves; a tighter tolerance gives a larger sample",
                AccuracyWarning,
                stacklevel=2,
            )
        with np.errstate(divide="ignore"):
            return self.sample.points[resample(np.log(self.sample.weights), n, generator(rng))]

    def to_arviz(self, n: int | None = None, rng: Seed = None) -> Any:
        """A `DataTree` whose posterior group holds `draws(n, rng)` as one chain.

        By default n is the effective sample size, and the run's seed picks the draws.
        """
        from tiltwise.datatree import as_datatree

        n = max(int(self.sample.effective_size), 1) if n is None else whole_number("n", n)
        return as_datatree(self, self.draws(n, self.seed if rng is None else rng))

    def plot(self, parameters: Sequence[int | str] | None = None) -> Figure:
        """Marginals against the prior, and each level's variance, effective sample size and work.

        `parameters` picks the marginals by name or number; by default, the 12 that the data
        inform most.
        """
        from tiltwise.plots import plot

        return plot(self, parameters)

    def save(self, path: FilePath) -> None:
        """Write everything to one file, for `tiltwise.load`. A failed write leaves the old file."""
        from tiltwise.archive import save

        save(self, path)

    def __repr__(self) -> str:
        from tiltwise.report import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from tiltwise.report import as_html

        return as_html(self)
