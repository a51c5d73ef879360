"""Posterior expectations to a tolerance from multi-resolution models, and exact draws."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tiltwise import problems, theory
    from tiltwise.archive import load
    from tiltwise.errors import AccuracyWarning, InputError, RunError
    from tiltwise.estimation import estimate
    from tiltwise.exact.posterior import PosteriorDraws, sample_exact
    from tiltwise.exact.rejection import poisson_rejection
    from tiltwise.exact.tally import Draws
    from tiltwise.likelihood import Gaussian
    from tiltwise.methods.published import MLSMC, LightSB, TransportMH, level_sizes
    from tiltwise.problem import Problem
    from tiltwise.result import Result
    from tiltwise.solving.ledger import Ledger
    from tiltwise.solving.umbridge import UMBridge
    from tiltwise.solving.workers import Workers

__all__ = [
    "MLSMC",
    "AccuracyWarning",
    "Draws",
    "Gaussian",
    "InputError",
    "Ledger",
    "LightSB",
    "PosteriorDraws",
    "Problem",
    "Result",
    "RunError",
    "TransportMH",
    "UMBridge",
    "Workers",
    "estimate",
    "level_sizes",
    "load",
    "poisson_rejection",
    "problems",
    "sample_exact",
    "theory",
]

# Imported on first use: SciPy's statistics take most of a second, and workers and audits need none.
_HOMES = {
    "archive": ["load"],
    "errors": ["AccuracyWarning", "InputError", "RunError"],
    "estimation": ["estimate"],
    "exact.posterior": ["PosteriorDraws", "sample_exact"],
    "exact.rejection": ["poisson_rejection"],
    "exact.tally": ["Draws"],
    "likelihood": ["Gaussian"],
    "methods.published": ["MLSMC", "LightSB", "TransportMH", "level_sizes"],
    "problem": ["Problem"],
    "result": ["Result"],
    "solving.ledger": ["Ledger"],
    "solving.umbridge": ["UMBridge"],
    "solving.workers": ["Workers"],
}

if not TYPE_CHECKING:  # or a misspelt name would pass type checks

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'tiltwise' has no attribute {name!r}")
        for home, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"tiltwise.{home}"), name))
        return import_module(f"tiltwise.{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
