"""A result as people read it, and as JSON."""

import io
from typing import Any

import numpy as np
from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from tiltwise.result import Result
from tiltwise.solving.ledger import Ledger

JSON_VERSION = 1

_MOST_ROWS = 20


def summary(result: Result, *notes: str) -> Group:
    """`notes` are shown under the estimate."""
    verdict = "Converged" if result.converged else "NOT CONVERGED"
    evidence = with_error(result.log_evidence, result.log_evidence_error)
    return Group(
        Text(f"{verdict}: {result.reason}.", "green" if result.converged else "bold red"),
        _estimates(result),
        *(Text(note) for note in notes),
        Text(f"Log evidence: {evidence}"),
        _solves(result.ledger),
        Text(
            f"Work {result.ledger.work:.3g} in {result.ledger.seconds:.2f} s, seed {result.seed}."
        ),
    )


def as_text(result: Result) -> str:
    text = io.StringIO()
    Console(file=text, width=100, color_system=None, force_jupyter=False).print(summary(result))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def as_json(result: Result) -> dict[str, Any]:
    """Plain values only. What is not finite is None, which JSON can hold."""
    low, high = result.interval()
    return {
        "version": JSON_VERSION,
        "converged": result.converged,
        "reason": result.reason,
        "mean": _plain(result.mean),
        "sd": _plain(result.sd),
        "error": _plain(result.error),
        "interval": [_plain(low), _plain(high)],
        "mesh_error": None if result.mesh_error is None else _plain(result.mesh_error),
        "log_evidence": _plain(result.log_evidence),
        "log_evidence_error": _plain(result.log_evidence_error),
        "seed": result.seed,
        "ledger": _ledger_json(result.ledger)
        | {"phases": {name: _ledger_json(part) for name, part in result.ledger.phases.items()}},
    }


def with_error(value: float, error: float) -> str:
    return f"{_rounded(value, error)} ± {error:.2g}"


def _rounded(value: float, error: float) -> str:
    """`value` to the second digit of its error."""
    if not (0 < error < np.inf and 0 < abs(value) < np.inf):
        return f"{value:.6g}"
    digits = int(np.floor(np.log10(abs(value))) - np.floor(np.log10(error))) + 2
    return f"{value:#.{min(max(digits, 2), 16)}g}".removesuffix(".")


def _table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def _estimates(result: Result) -> Table:
    mean, sd, error, low, high = map(
        np.ravel, (result.mean, result.sd, result.error, *result.interval())
    )
    table = _table("", "mean", "error", "95% interval", "posterior sd", "mesh error")
    for row in range(min(len(mean), _MOST_ROWS)):
        table.add_row(
            "" if np.ndim(result.mean) == 0 else str(row),
            _rounded(mean[row], error[row]),
            f"{error[row]:.2g}",
            f"{_rounded(low[row], error[row])} to {_rounded(high[row], error[row])}",
            f"{sd[row]:.3g}",
            "unknown" if result.mesh_error is None else f"{np.ravel(result.mesh_error)[row]:.1g}",
        )
    if len(mean) > _MOST_ROWS:
        table.caption = f"and {len(mean) - _MOST_ROWS} more components"
    return table


def _solves(ledger: Ledger) -> Table:
    columns = {name: phase.solves for name, phase in ledger.phases.items()}
    columns["all solves"] = ledger.solves
    if ledger.failures.any():
        columns["failed"] = ledger.failures
    table = _table("level", *columns, "work")
    for level, work in enumerate(ledger.solves * ledger.cost):
        table.add_row(
            str(level), *(f"{counts[level]:,}" for counts in columns.values()), f"{work:.3g}"
        )
    return table


def _ledger_json(ledger: Ledger) -> dict[str, Any]:
    return {
        "solves": ledger.solves.tolist(),
        "failures": ledger.failures.tolist(),
        "work": ledger.work,
        "seconds": ledger.seconds,
    }


def _plain(values: Any) -> Any:
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
