"""A result as ArviZ reads it."""

from importlib.metadata import version
from typing import Any

import numpy as np

from tiltwise.checks import Array
from tiltwise.errors import InputError
from tiltwise.result import Result


def as_datatree(result: Result, draws: Array) -> Any:
    try:
        from arviz_base import from_dict
    except ImportError as error:
        raise InputError("to_arviz needs ArviZ: pip install 'tiltwise[arviz]'") from error
    if result.names is not None and all(map(_fits_variable, result.names)):
        variables = {name: draws[None, :, column] for column, name in enumerate(result.names)}
        tree = from_dict({"posterior": variables}, sample_dims=["chain", "draw"])
    else:
        tree = from_dict(
            {"posterior": {"x": draws[None]}},
            sample_dims=["chain", "draw"],
            dims={"x": ["parameter"]},
            coords={"parameter": np.array(result.names or range(draws.shape[1]))},
        )
    tree["posterior"].attrs.update(
        inference_library="tiltwise",
        inference_library_version=version("tiltwise"),
        effective_sample_size=result.sample.effective_size,
        log_evidence=result.log_evidence,
        log_evidence_error=result.log_evidence_error,
        converged=int(result.converged),  # netCDF has no booleans
        seed=str(result.seed),
    )
    return tree


def _fits_variable(name: str) -> bool:
    return "/" not in name and name not in ("chain", "draw")
