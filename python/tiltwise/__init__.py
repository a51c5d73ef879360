"""Posterior expectations to a tolerance from multi-resolution models, and exact draws."""

from tiltwise import problems, theory
from tiltwise.errors import AccuracyWarning, InputError, RunError
from tiltwise.estimation import estimate
from tiltwise.exact.rejection import poisson_rejection
from tiltwise.exact.tally import Draws
from tiltwise.likelihood import Gaussian
from tiltwise.methods.published import MLSMC, LightSB, TransportMH, level_sizes
from tiltwise.problem import Problem
from tiltwise.result import Result
from tiltwise.solving.ledger import Ledger

__all__ = [
    "MLSMC",
    "AccuracyWarning",
    "Draws",
    "Gaussian",
    "InputError",
    "Ledger",
    "LightSB",
    "Problem",
    "Result",
    "RunError",
    "TransportMH",
    "estimate",
    "level_sizes",
    "poisson_rejection",
    "problems",
    "theory",
]
