"""`tiltwise demo` and `tiltwise run`. Each returns its exit code."""

import argparse
import json
import warnings
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext

from rich.console import Console

from tiltwise import report
from tiltwise.cli import STORE_SUFFIX, complain
from tiltwise.errors import AccuracyWarning
from tiltwise.estimation import estimate
from tiltwise.files import checked_path
from tiltwise.model_file import ModelFile
from tiltwise.outputs import Outputs, stdout_to_stderr
from tiltwise.problem import Problem
from tiltwise.problems import BENCHMARKS
from tiltwise.result import Result
from tiltwise.solving.cluster import connected
from tiltwise.solving.session import StorePath
from tiltwise.solving.spare_store import IfSlow
from tiltwise.solving.workers import ForkedWorkers


def demo(arguments: argparse.Namespace) -> int:
    benchmark = BENCHMARKS[arguments.name]
    if arguments.rtol is None and arguments.atol is None:
        arguments.rtol = benchmark.rtol
    outputs = Outputs(arguments.save, arguments.plot, {"--store": arguments.store})
    with _executor(arguments) as executor:
        result = _estimate(benchmark.problem(), arguments, executor, arguments.store)
    faults = outputs.write(result)
    if arguments.json:
        published = {"mean": benchmark.published_mean, "error": benchmark.published_error}
        print(json.dumps(report.as_json(result) | {"published": published}, indent=2))
    else:
        print(f"The {arguments.name} problem: the posterior mean of {benchmark.quantity_name}.")
        published_line = report.with_error(benchmark.published_mean, benchmark.published_error)
        reference_line = report.with_error(benchmark.reference_mean, benchmark.reference_error)
        notes = f"Published: {published_line} (arXiv:2610.29546)", f"Reference: {reference_line}"
        Console().print(report.summary(result, *notes, advice=False))
    return _exit_code(result, faults)


def run(arguments: argparse.Namespace) -> int:
    model = ModelFile.read(arguments.model)
    # Resolved now, since the model may change folder.
    path = checked_path(arguments.store or model.path.with_suffix(STORE_SUFFIX))
    store = None if arguments.no_store else path if arguments.store else IfSlow(path)
    outputs = Outputs(arguments.save, arguments.plot, {"the model": model.path, "the store": path})
    with stdout_to_stderr(), _executor(arguments) as executor:
        problem = model.problem() if executor is None else model.problem_for_workers()
        result = _estimate(problem, arguments, executor, store)
    faults = outputs.write(result)
    if arguments.json:
        print(json.dumps(report.as_json(result), indent=2))
    else:
        Console().print(report.summary(result))
    return _exit_code(result, faults)


def _estimate(
    problem: Problem,
    arguments: argparse.Namespace,
    executor: Executor | None,
    store: StorePath | None,
) -> Result:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AccuracyWarning)  # the summary gives the reason
        return estimate(
            problem,
            rtol=arguments.rtol,
            atol=arguments.atol,
            max_work=arguments.max_work,
            executor=executor,
            store=store,
            rng=arguments.seed,
        )


def _executor(arguments: argparse.Namespace) -> AbstractContextManager[Executor | None]:
    if arguments.scheduler is not None:
        return connected(arguments.scheduler)
    return nullcontext() if arguments.workers is None else ForkedWorkers(arguments.workers)


def _exit_code(result: Result, faults: list[str]) -> int:
    if faults:
        complain(*faults)
    return 2 if faults else int(not result.converged)
