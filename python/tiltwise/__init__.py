"""Posterior expectations to a tolerance from multi-resolution models, and exact draws."""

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
