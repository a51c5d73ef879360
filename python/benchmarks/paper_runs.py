"""The runs behind docs/published-methods.md, kept in a folder as they finish."""

import json
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import tiltwise as tw
from tiltwise.estimation import Method
from tiltwise.files import replacing
from tiltwise.methods.published.levels import Levels
from tiltwise.methods.published.run import FixedSizeMethod
from tiltwise.methods.published.stage import Stage
from tiltwise.methods.published.transitions import Plan
from tiltwise.numerics.streams import Streams
from tiltwise.problems import BENCHMARKS

VERSION = 1
DEFAULT = "Default"
TOLERANCES = (2.0, 1.0, 0.5)  # the default method's, in multiples of the published target
MOST_DEFAULT_REPEATS = 25  # so that they are quick to redo
PROPOSALS: dict[str, dict[str, Any]] = {
    "transport_below=0.5": {"transport_below": 0.5},
    "fine_sweeps=0": {"fine_sweeps": 0},
}

Record = dict[str, Any]


@dataclass(frozen=True)
class Study:
    """The sizes to run on one problem. The authors' proposals run only at `main`."""

    title: str
    main: list[int]
    others: list[list[int]]
    iterations: Sequence[int] = tw.TransportMH.iterations

    def methods(self, sizes: list[int]) -> dict[str, FixedSizeMethod]:
        transport = tw.TransportMH(sizes, iterations=self.iterations)
        methods = {
            "MLSMC": tw.MLSMC(sizes),
            "MLSMC, adaptive sweeps": tw.MLSMC(sizes, adaptive_sweeps=True),
            "LightSB": tw.LightSB(sizes, iterations=self.iterations),
            "TransportMH": transport,
        }
        if sizes == self.main:
            methods |= {label: replace(transport, **how) for label, how in PROPOSALS.items()}
        return methods


_elliptic = partial(tw.level_sizes, variance_rate=2, cost_rate=1)
_darcy = partial(tw.level_sizes, variance_rate=4, cost_rate=2.5)
_navier_stokes = partial(tw.level_sizes, variance_rate=4, cost_rate=3)
STUDIES = {
    "elliptic": Study(
        "Elliptic",
        _elliptic(24666, 9),
        [_elliptic(1542, 7), _elliptic(6167, 8)],
        iterations=(300, 300, 300, 300, 100),
    ),
    "darcy": Study("Darcy", _darcy(20000, 6), [_darcy(1250, 4), _darcy(5000, 5)]),
    "navier-stokes": Study(
        "Navier–Stokes", [1250, 110, 100], [_navier_stokes(313, 2), _navier_stokes(5000, 3)]
    ),
}


def jobs(repeats: int) -> Iterator[tuple[str, Callable[[], list[Record]]]]:
    """A file name and its job. Seeds run in turn, so any prefix is a balanced study."""
    for seed in range(repeats):
        for name, study in STUDIES.items():
            for sizes in [study.main, *study.others]:
                yield f"published-{name}-{sizes[0]}-{seed}", partial(published, name, sizes, seed)
    for seed in range(min(repeats, MOST_DEFAULT_REPEATS)):
        for name in STUDIES:
            yield f"default-{name}-{seed}", partial(default, name, seed)


def complete(folder: Path, repeats: int) -> list[Record]:
    """Every record, running only the jobs that `folder` lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    records = []
    for stem, job in jobs(repeats):
        path = folder / f"{stem}.json"
        if not path.exists():
            stored = json.dumps({"version": VERSION, "records": job()})
            with replacing(path) as file:
                file.write(stored.encode())
            print(f"{stem}: {time.process_time():.0f} CPU seconds so far", flush=True)
        records += read(path)
    return records


def read(path: Path) -> list[Record]:
    stored = json.loads(path.read_text())
    if stored["version"] != VERSION:
        raise SystemExit(f"{path} has format {stored['version']}, not {VERSION}: delete it")
    return stored["records"]


def published(name: str, sizes: list[int], seed: int) -> list[Record]:
    """One seed gives every method the same level-0 sample. It is drawn once, and charged to all."""
    drawn: list[Stage] = []

    @dataclass(frozen=True)
    class Sharing(FixedSizeMethod):
        method: FixedSizeMethod

        def plan(self, level: int, ess: float) -> Plan:
            return self.method.plan(level, ess)

        def start(self, levels: Levels, streams: Streams) -> Stage:
            if not drawn:
                drawn.append(super().start(levels, streams))
            return drawn[0]

    start = measure(name, seed, Sharing(sizes[:1], tw.MLSMC(sizes)))
    records = []
    for label, method in STUDIES[name].methods(sizes).items():
        record = {"problem": name, "method": label, "setting": sizes[0], "seed": seed}
        try:
            rest = measure(name, seed, Sharing(sizes, method))
        except tw.RunError as error:
            records.append(record | {"failure": str(error)})
        else:
            totals = {cost: start[cost] + rest[cost] for cost in ("work", "seconds")}
            records.append(record | rest | totals | {"seconds_after_level_0": rest["seconds"]})
    return records


def default(name: str, seed: int) -> list[Record]:
    return [
        {"problem": name, "method": DEFAULT, "setting": multiple, "seed": seed}
        | measure(name, seed, None, multiple * BENCHMARKS[name].rtol)
        for multiple in TOLERANCES
    ]


def measure(name: str, seed: int, method: Method | None, rtol: float | None = None) -> Record:
    problem = _compiled(name, method is None)
    with warnings.catch_warnings(action="ignore", category=tw.AccuracyWarning):
        began = time.process_time()
        result = tw.estimate(problem, method=method, rtol=rtol, rng=seed, progress=False)
        seconds = time.process_time() - began
    return {
        "mean": float(result.mean),
        "error": float(result.error),
        "work": result.ledger.work,
        "seconds": seconds,
        "terms": [float(term.mean) for term in result.terms],
        "variances": [float(term.variance) for term in result.terms],
        "ess": [term.ess for term in result.terms],
    }


@cache
def _compiled(name: str, for_default: bool) -> tw.Problem:
    """The problem, with every kernel loaded, so that no run is charged for that."""
    problem = BENCHMARKS[name].problem()
    for level in range(problem.levels):
        for rows in (1, 16):
            problem.forward(np.zeros((rows, problem.dimension)), level)
    if for_default:
        tw.estimate(problem, rng=0, progress=False)
    return problem
