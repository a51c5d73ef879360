"""A solver in another language, or on another machine, behind the UM-Bridge protocol 1.0."""

import json
import re
import socket
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from tiltwise.checks import Array, positive_number
from tiltwise.errors import InputError
from tiltwise.problem import Problem

_CONNECT_SECONDS = 10.0
_BUSY_STATUSES = 408, 429, 502, 503, 504  # from a proxy or a load balancer, not from the solver
# Probes while a solve is silent, so that a machine that has vanished is noticed in two minutes.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}
# The Python server writes numbers as Python does, which is not always JSON.
_PYTHON_SPELLING = re.compile(rb"-?\b(?:nan|inf|None)\b")


class ServerSolveError(Exception):
    """The server's solver raised an exception: a failed solve."""


class UMBridge:
    """A `forward` that asks a UM-Bridge server.

    A dropped connection is retried, and a server that stays down stops the run. Only an error of
    the server's solver, or an output that is not finite, is a failed solve.

    Parameters
    ----------
    url
        The server, such as ``"http://localhost:4242"``.
    configs
        The `config` to send for each level, coarsest first. The protocol has no standard key for
        the level, so these are whatever the model reads.
    name
        The model's name; by default the server's only model.
    timeout
        The most seconds to wait for one solve, its time in the server's queue included.

    Notes
    -----
    x is split over the model's input vectors in order, and its output vectors are joined.

    Examples
    --------
    >>> forward = UMBridge("http://localhost:4242", [{"cells": n} for n in (16, 32, 64)])
    """

    batch_size = 1  # the protocol has no batches

    def __init__(
        self,
        url: str,
        configs: Sequence[Mapping[str, Any]] = ({},),
        *,
        name: str | None = None,
        timeout: float = 86_400.0,
    ) -> None:
        self.url, self.configs, self.name = _checked_url(url), _checked_configs(configs), name
        self.timeout = positive_number("timeout", timeout)
        self._input_sizes: dict[int, list[int]] = {}

    def __call__(self, x: Array, level: int) -> Array:
        x = np.asarray(x, dtype=float)
        if x.ndim == 2:
            return np.array([self(row, level) for row in x])
        sizes = self._sizes(level)
        if sum(sizes) != len(x):
            raise InputError(
                f"the model at {self.url} takes {sum(sizes)} parameters at level {level}, but the "
                f"prior has {len(x)}"
            )
        inputs = [part.tolist() for part in np.split(x, np.cumsum(sizes)[:-1])]
        question = {"name": self.name, "input": inputs, "config": self.configs[level]}
        outputs = self._ask("Evaluate", question, "output")
        try:
            return np.array([value for vector in outputs for value in vector], dtype=float)
        except TypeError, ValueError:
            raise InputError(f"{self.url} gave {outputs!r:.80}, not lists of numbers") from None

    def check_problem(self, problem: Problem) -> None:
        if len(self.configs) != problem.levels:
            raise InputError(
                f"UMBridge has {len(self.configs)} config(s) but the problem has "
                f"levels={problem.levels}; give one config for each level"
            )

    def _sizes(self, level: int) -> list[int]:
        if not 0 <= level < len(self.configs):
            raise InputError(f"UMBridge has no config for level {level}")
        if self.name is None:
            models = self._ask("Info", None, "models")
            if len(models) != 1:
                raise InputError(f"{self.url} serves the models {models}; choose one with name=")
            self.name = models[0]
        if level not in self._input_sizes:
            question = {"name": self.name, "config": self.configs[level]}
            self._input_sizes[level] = self._ask("InputSizes", question, "inputSizes")
        return self._input_sizes[level]

    def _ask(self, route: str, question: dict[str, Any] | None, key: str) -> Any:
        status, body = self._exchange(route, question)
        where, text = f"{self.url}/{route}", body[:500].decode(errors="replace").strip()
        if status in _BUSY_STATUSES:
            raise ConnectionError(f"{where} answered {status}")
        answer = _parsed(_PYTHON_SPELLING.sub(b"NaN", body) if status == 200 else body)
        if key in answer and status == 200:
            return answer[key]
        if status == 500 and route == "Evaluate" and "InvalidOutput" not in text:
            raise ServerSolveError(f"the solver at {self.url} failed; see its log. It said: {text}")
        if isinstance(error := answer.get("error"), dict):
            raise InputError(f"{where} answered {error.get('type')}: {error.get('message')}")
        raise InputError(
            f"{where} answered {status}: {text!r:.120}. Is it a UM-Bridge server, and are the "
            "configs what its model expects?"
        )

    def _exchange(self, route: str, question: dict[str, Any] | None) -> tuple[int, bytes]:
        """Each call has its own connection, so threads and processes can share a `UMBridge`."""
        from http import client

        parts = urlsplit(self.url)
        kind = client.HTTPSConnection if parts.scheme == "https" else client.HTTPConnection
        body = None if question is None else json.dumps(question).encode()
        headers = {"Content-Type": "application/json", "Connection": "close"}
        try:
            with closing(kind(parts.netloc, timeout=_CONNECT_SECONDS)) as connection:
                connection.connect()
                _await_answer(connection.sock, self.timeout)
                connection.request(
                    "POST" if body else "GET", f"{parts.path}/{route}", body, headers
                )
                response = connection.getresponse()
                return response.status, response.read()
        except (OSError, client.HTTPException) as error:
            raise ConnectionError(
                f"no answer from the UM-Bridge server at {self.url}: {error}"
            ) from None


def _await_answer(connection: socket.socket, seconds: float) -> None:
    connection.settimeout(seconds)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEP_ALIVE.items():
        if hasattr(socket, option):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)


def _parsed(body: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(answer := json.loads(body), dict):
            return answer
    return {}


def _checked_url(url: str) -> str:
    with suppress(ValueError, TypeError, AttributeError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.strip().rstrip("/")
    raise InputError(f'url must look like "http://localhost:4242", not {url!r:.80}')


def _checked_configs(configs: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    listed = list(configs) if np.iterable(configs) else []
    if not listed or not all(isinstance(config, Mapping) for config in listed):
        raise InputError(f"configs must be a list with a dict for each level, not {configs!r:.80}")
    try:
        return json.loads(json.dumps(list(map(dict, listed)), default=lambda array: array.tolist()))
    except (AttributeError, TypeError) as error:
        raise InputError(f"configs must hold only what JSON can, not {configs!r:.80}") from error
