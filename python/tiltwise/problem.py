"""What the user describes: a prior, a model at several resolutions, a likelihood, a quantity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tiltwise.checks import Array, positive_array, whole_number
from tiltwise.errors import InputError
from tiltwise.prior import PriorMap

MAX_LEVELS = 32


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """A Bayesian inverse problem whose model runs at several resolutions.

    Parameters
    ----------
    prior
        A list of independent continuous SciPy distributions, or one ``multivariate_normal``.
    forward
        ``forward(x, level) -> outputs``: a deterministic function of x, with outputs of one
        length at every level. Level 0 is the coarsest.
    levels
        The number of levels. The target is the posterior at the finest, ``levels - 1``.
    likelihood
        A `Gaussian`, or any ``f(x, outputs) -> log density``.
    quantity
        ``f(x, outputs) -> scalar or vector`` whose posterior mean is wanted; by default x.
    cost
        The relative cost of one solve at each level; by default ``4**level``.
    vectorized
        Whether every callable takes and returns a leading batch axis.
    on_failure
        What a failed solve at the finest level does: ``"raise"`` stops the run, and
        ``"reject"`` gives the point zero likelihood.
    names
        A name for each parameter, used in summaries, plots and ArviZ.
    """

    prior: Any
    forward: Callable[..., Any]
    likelihood: Callable[..., Any]
    levels: int = 1
    quantity: Callable[..., Any] | None = None
    cost: ArrayLike | None = None
    vectorized: bool = False
    on_failure: Literal["raise", "reject"] = "raise"
    names: Sequence[str] | None = None
    prior_map: PriorMap = field(init=False, repr=False)
    costs: Array = field(init=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("forward", "likelihood", "quantity"):
            function = getattr(self, name)
            if not callable(function) and not (name == "quantity" and function is None):
                raise InputError(f"{name} must be callable, not {function!r:.80}")
        if whole_number("levels", self.levels) > MAX_LEVELS:
            raise InputError(f"levels must be at most {MAX_LEVELS}, not {self.levels}")
        if self.vectorized not in (True, False):
            raise InputError(f"vectorized must be True or False, not {self.vectorized!r}")
        if self.on_failure not in ("raise", "reject"):
            raise InputError(f'on_failure must be "raise" or "reject", not {self.on_failure!r}')
        object.__setattr__(self, "prior_map", PriorMap(self.prior))
        object.__setattr__(self, "costs", _costs(self.cost, self.levels))
        object.__setattr__(self, "names", _names(self.names, self.dimension))

    @property
    def dimension(self) -> int:
        return self.prior_map.dimension

    @property
    def finest(self) -> int:
        return self.levels - 1


def _names(names: Sequence[str] | None, dimension: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    listed: list[Any] = (
        list(names) if np.iterable(names) and not isinstance(names, str | set) else [None]
    )
    if not all(isinstance(name, str) and name.strip() and name.isprintable() for name in listed):
        raise InputError(f"names must be a list of printable, non-empty strings: {names!r:.80}")
    if len(listed) != dimension:
        raise InputError(f"names has {len(listed)} entries, but the prior has {dimension}")
    if len(set(listed)) != dimension:
        raise InputError(f"names must differ, but {max(listed, key=listed.count)!r} is repeated")
    return tuple(map(str, listed))


def _costs(cost: ArrayLike | None, levels: int) -> Array:
    if cost is None:
        return np.power(4.0, np.arange(levels))
    costs = positive_array("cost", cost)
    if costs.shape != (levels,):
        raise InputError(f"cost must have one entry for each of the {levels} levels, not {cost!r}")
    if (np.diff(costs) < 0).any():
        raise InputError(f"cost must not fall as levels get finer (0 is the coarsest): {cost!r}")
    return costs
