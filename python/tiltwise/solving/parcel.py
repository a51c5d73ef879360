"""What travels between processes: the solver on the way out, its errors on the way back."""

import functools
import io
import pickle
import threading
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from tiltwise.checks import Array
from tiltwise.errors import InputError
from tiltwise.solving.batch import Batch, solve_batch

_ALWAYS_SENT = 2**15  # bytes; a larger solver goes only to the workers that lack it
_MOST_KEPT = 2
_CACHED_FUNCTION = type(functools.cache(len))

# One copy for each thread of a worker, since a solver may reuse its buffers.
_unpacked = threading.local()


class Pickler(cloudpickle.Pickler):
    """Also sends a script's `functools.cache` functions, which is where meshes tend to live."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, _CACHED_FUNCTION) and not _importable(obj):
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        return super().reducer_override(obj)


def _importable(function: Any) -> bool:
    scripts = "__main__", *cloudpickle.list_registry_pickle_by_value()
    return function.__module__ not in scripts and "<" not in getattr(function, "__qualname__", "<")


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**parameters)(function)


def pack(value: object) -> bytes:
    """Lambdas, closures and a script's own functions are packed whole, with what they use."""
    buffer = io.BytesIO()
    Pickler(buffer).dump(value)
    return buffer.getvalue()


class Parcel:
    """A solver, packed at most once, and only if an executor sends it to another process."""

    def __init__(self, forward: Callable[..., Any], vectorized: bool) -> None:
        self.forward, self.vectorized = forward, vectorized
        self.token = uuid.uuid4().hex
        self.errstate = np.geterr()
        self.refusal: InputError | None = None

    @functools.cached_property
    def packed(self) -> bytes:
        try:
            return pack(self.forward)
        except Exception as error:
            self.refusal = InputError(
                f"forward can't be sent to another process: {error!r}. Define it in a module that "
                "the workers can import, or build what can't be pickled inside a cached function"
            )
            raise self.refusal from error


@dataclass(frozen=True)
class Order:
    """One batch for an executor to solve. With `enclose`, even a large solver goes with it."""

    parcel: Parcel
    x: Array
    level: int
    enclose: bool

    def __call__(self) -> Batch:
        with np.errstate(**self.parcel.errstate):
            return solve_batch(self.parcel.forward, self.parcel.vectorized, self.x, self.level)

    def __reduce__(self) -> tuple[Any, ...]:
        parcel = self.parcel
        packed = parcel.packed if self.enclose or len(parcel.packed) <= _ALWAYS_SENT else None
        settings = parcel.token, parcel.vectorized, parcel.errstate
        return functools.partial, (_solve_abroad, packed, *settings, self.x, self.level)


def _solve_abroad(
    packed: bytes | None, token: str, vectorized: bool, errstate: Any, x: Array, level: int
) -> Batch | None:
    """None asks for the order again, with the solver enclosed."""
    kept = vars(_unpacked)
    if token not in kept:
        if packed is None:
            return None
        for old in list(kept)[: 1 - _MOST_KEPT]:
            del kept[old]
        kept[token] = _unpack(packed)
        import scipy.linalg  # noqa: F401 (only a BLAS that is loaded can be limited)

        # For good: lifting it after one batch would unpin the worker's other threads.
        threadpool_limits(1, user_api="blas")
    with np.errstate(**errstate):
        batch = solve_batch(kept[token], vectorized, x, level)
    return batch if batch.error is None else replace(batch, error=_PortableError(batch.error))


def _unpack(packed: bytes) -> Callable[..., Any]:
    try:
        return pickle.loads(packed)
    except Exception as error:
        raise InputError(
            f"a worker could not load forward: {error!r}. Workers need the same Python, packages "
            "and modules as this process"
        ) from error


class _PortableError(Exception):
    """Arrives as the error that it holds, or as its text: many errors can't be pickled."""

    def __reduce__(self) -> tuple[Any, ...]:
        (error,) = self.args
        try:
            packed = pack(error)
        except Exception:
            packed = b""
        return _arrive, (packed, repr(error), "".join(traceback.format_exception(error)))


def _arrive(packed: bytes, text: str, trace: str) -> Exception:
    try:
        error = pickle.loads(packed)
    except Exception:
        error = RuntimeError(text)
    if error.__traceback__ is None:  # where Dask is loaded, tracebacks are pickled too
        error.add_note(f"In the worker:\n{trace.rstrip()}")
    return error
