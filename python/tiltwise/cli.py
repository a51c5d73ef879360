"""The `tiltwise` command. It exits with 0 on success, 1 if a run falls short, 2 on an error."""

import argparse
import json
import sys
import traceback
import warnings
from contextlib import redirect_stdout
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

from rich.console import Console

from tiltwise import report
from tiltwise.errors import AccuracyWarning, InputError, RunError
from tiltwise.estimation import estimate
from tiltwise.problem import Problem
from tiltwise.problems import BENCHMARKS
from tiltwise.result import Result


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return int(arguments.command(arguments))
    except (InputError, RunError) as error:
        if isinstance(error, RunError) and error.__cause__ is not None:
            traceback.print_exception(error.__cause__)
        print(f"tiltwise: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("tiltwise: interrupted", file=sys.stderr)
        return 130
    except Exception:
        traceback.print_exc()
    return 2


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


def _demo(arguments: argparse.Namespace) -> int:
    benchmark = BENCHMARKS[arguments.name]
    if arguments.rtol is None and arguments.atol is None:
        arguments.rtol = benchmark.rtol
    result = _estimate(benchmark.problem(), arguments)
    if arguments.json:
        published = {"mean": benchmark.published_mean, "error": benchmark.published_error}
        print(json.dumps(report.as_json(result) | {"published": published}, indent=2))
    else:
        print(f"The {arguments.name} problem: the posterior mean of {benchmark.quantity_name}.")
        published_line = report.with_error(benchmark.published_mean, benchmark.published_error)
        reference_line = report.with_error(benchmark.reference_mean, benchmark.reference_error)
        notes = f"Published: {published_line} (arXiv:2610.29546)", f"Reference: {reference_line}"
        Console().print(report.summary(result, *notes))
    return not result.converged


def _run(arguments: argparse.Namespace) -> int:
    with redirect_stdout(sys.stderr):
        result = _estimate(_load_problem(arguments.model), arguments)
    if arguments.json:
        print(json.dumps(report.as_json(result), indent=2))
    else:
        Console().print(report.summary(result))
    return not result.converged


def _estimate(problem: Problem, arguments: argparse.Namespace) -> Result:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AccuracyWarning)  # the summary gives the reason
        return estimate(
            problem,
            rtol=arguments.rtol,
            atol=arguments.atol,
            max_work=arguments.max_work,
            rng=arguments.seed,
        )


def _load_problem(path: Path) -> Problem:
    """Run the file as `python` would, beside its own imports, but not as `__main__`."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error
    module = sys.modules["tiltwise_model"] = ModuleType("tiltwise_model")
    module.__file__ = str(path.resolve())
    sys.path.insert(0, str(path.resolve().parent))
    sys.argv = [str(path)]
    try:
        exec(compile(source, module.__file__, "exec"), vars(module))
    except SystemExit as error:
        raise InputError(f"{path} exited while it was being loaded") from error
    problem = getattr(module, "problem", None)
    if not isinstance(problem, Problem):
        raise InputError(f"{path} must define `problem = tiltwise.Problem(...)` at its top level")
    return problem
