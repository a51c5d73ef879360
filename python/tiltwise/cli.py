"""The `tiltwise` command. It exits with 0 on success, 1 if a run falls short, 2 on an error."""

import argparse
import io
import json
import sys
import traceback
import warnings
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from importlib.metadata import version
from pathlib import Path

from rich.console import Console

from tiltwise import report
from tiltwise.errors import AccuracyWarning, InputError, RunError
from tiltwise.estimation import estimate
from tiltwise.exact.audit import audit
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

STORE_SUFFIX = ".tiltwise-store"


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the locale can't spell must not cost a finished run its result.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(arguments.command(arguments))
    except (InputError, RunError) as error:
        if isinstance(error, RunError) and error.__cause__ is not None:
            traceback.print_exception(error.__cause__)
        _complain(str(error), *getattr(error, "__notes__", ()))
    except KeyboardInterrupt as error:
        _complain("interrupted", *getattr(error, "__notes__", ()))
        return 130
    except (Exception, SystemExit):  # a solver that calls exit(0) has not converged
        traceback.print_exc()
    return 2


def _complain(*lines: str) -> None:
    print("tiltwise:", "\n".join(lines), file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tiltwise", description="Posterior expectations to a tolerance, and exact draws."
    )
    parser.add_argument("--version", action="version", version=version("tiltwise"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="estimate a published benchmark problem")
    demo.add_argument("name", nargs="?", default="elliptic", choices=list(BENCHMARKS))
    _add_run_options(demo)
    demo.set_defaults(command=_demo)

    run = commands.add_parser("run", help="estimate the `problem` that a Python file defines")
    run.add_argument("model", type=Path, help="a Python file that defines `problem`")
    _add_run_options(run)
    run.set_defaults(command=_run)

    replay = commands.add_parser("audit", help="replay a transcript of exact draws in Lean")
    replay.add_argument("transcript", type=Path, help="a file written with `transcript=`")
    replay.set_defaults(command=_audit)
    return parser


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rtol", type=float, metavar="R", help="error allowed, relative to the mean"
    )
    parser.add_argument("--atol", type=float, metavar="A", help="error allowed, absolute")
    parser.add_argument(
        "--max-work", type=float, metavar="W", help="most solves times cost to spend"
    )
    parser.add_argument("--seed", type=int, metavar="S", help="repeat a run; by default a new seed")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--save", type=Path, metavar="FILE", help="save it, for tiltwise.load")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw it: .png, .pdf or .svg")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="solve in N local processes")
    where.add_argument("--scheduler", metavar="ADDRESS", help="solve on a Dask cluster")
    kept = parser.add_mutually_exclusive_group()
    kept.add_argument(
        "--store", type=Path, metavar="FILE", help="keep solves here, to restart from"
    )
    kept.add_argument(
        "--no-store",
        action="store_true",
        help=f"keep none; by default `run` keeps slow solves in MODEL{STORE_SUFFIX}",
    )


def _demo(arguments: argparse.Namespace) -> int:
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


def _run(arguments: argparse.Namespace) -> int:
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


def _audit(arguments: argparse.Namespace) -> int:
    verdict = audit(arguments.transcript)
    print(f"{'passed' if verdict.passed else 'FAILED'}: {verdict.message}")
    return int(not verdict.passed)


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
        _complain(*faults)
    return 2 if faults else int(not result.converged)
