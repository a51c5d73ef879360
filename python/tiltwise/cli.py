"""The `tiltwise` command. It exits with 0 on success, 1 if a run falls short, 2 on an error."""

import argparse
import gc
import io
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path

from tiltwise.errors import InputError, RunError
from tiltwise.exact.audit import audit

STORE_SUFFIX = ".tiltwise-store"
DEMOS = "elliptic", "darcy", "navier-stokes"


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
        complain(str(error), *getattr(error, "__notes__", ()))
    except KeyboardInterrupt as error:
        complain("interrupted", *getattr(error, "__notes__", ()))
        return 130
    except Exception, SystemExit:  # a solver that calls exit(0) has not converged
        traceback.print_exc()
    return 2


def complain(*lines: str) -> None:
    print("tiltwise:", "\n".join(lines), file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tiltwise", description="Posterior expectations to a tolerance, and exact draws."
    )
    parser.add_argument("--version", action="version", version=version("tiltwise"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="estimate a published benchmark problem")
    demo.add_argument("name", nargs="?", default="elliptic", choices=DEMOS)
    _add_run_options(demo)
    demo.set_defaults(command=_estimate)

    run = commands.add_parser("run", help="estimate the `problem` that a Python file defines")
    run.add_argument("model", type=Path, help="a Python file that defines `problem`")
    _add_run_options(run)
    run.set_defaults(command=_estimate)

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


def _estimate(arguments: argparse.Namespace) -> int:
    """Only these commands wait for SciPy, so that help and audits start at once."""
    with nullcontext() if "tiltwise.commands" in sys.modules else _uncollected():
        from tiltwise import commands
    return (commands.run if "model" in arguments else commands.demo)(arguments)


@contextmanager
def _uncollected() -> Iterator[None]:
    """Modules last as long as the process, so the collector need never look at them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _audit(arguments: argparse.Namespace) -> int:
    verdict = audit(arguments.transcript)
    print(f"{'passed' if verdict.passed else 'FAILED'}: {verdict.message}")
    return int(not verdict.passed)
