"""A result as people read it, and as JSON."""

import html
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from tiltwise.result import Result
from tiltwise.solving.ledger import Ledger

JSON_VERSION = 1

_MOST_ROWS = 20
_COST_MISMATCH = 4.0  # between the levels' seconds per unit of cost
_SECONDS_THAT_MATTER = 1.0
# In ASCII, or `print(result)` would raise where output is Latin-1 or a Windows code page.
_RULED_HEAD = box.Box(str(box.SIMPLE_HEAD).replace("─", "-"), ascii=True)


class _Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    caption: str = ""


def summary(result: Result, *notes: str, advice: bool = True) -> Group:
    """`notes` are shown under the estimate. `advice` is for those who can change the problem."""
    parts = _parts(result, notes, advice)
    return Group(*(part if isinstance(part, Text) else _rich_table(part) for part in parts))


def as_html(result: Result) -> str:
    parts = _parts(result, (), advice=True)
    blocks = (_html_text(part) if isinstance(part, Text) else _html_table(part) for part in parts)
    # The classes keep MathJax away from dollar signs in names.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def suggested_cost(ledger: Ledger) -> list[float] | None:
    """The `cost` that the measured times imply, if they contradict the one given, or else None."""
    timed = np.flatnonzero(ledger.solve_seconds > 0)
    seconds = ledger.solve_seconds[timed]
    if len(timed) < 2 or seconds @ ledger.solves[timed] < _SECONDS_THAT_MATTER:
        return None
    log_rates = np.log(seconds / ledger.cost[timed])
    rates = np.exp(np.interp(np.arange(len(ledger.cost)), timed, log_rates))
    cost = np.maximum.accumulate(ledger.cost * rates)
    change = cost / ledger.cost
    if change.max() < _COST_MISMATCH * change.min():
        return None
    return [float(f"{value:.2g}") for value in cost / cost[0]]


def as_text(result: Result) -> str:
    text = io.StringIO()
    Console(file=text, width=100, color_system=None, force_jupyter=False).print(summary(result))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def as_json(result: Result) -> dict[str, Any]:
    """Plain values only. What is not finite is None, which JSON can hold."""
    (low, high), ledger = result.interval(), result.ledger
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
        "names": None if result.names is None else list(result.names),
        "suggested_cost": suggested_cost(ledger),
        "ledger": _ledger_json(ledger)
        | {
            "cost": ledger.cost.tolist(),
            "solve_seconds": _plain(ledger.solve_seconds),
            "phases": {name: _ledger_json(part) for name, part in ledger.phases.items()},
        },
    }


def with_error(value: float, error: float) -> str:
    return f"{_rounded(value, error)} ± {error:.2g}"


def _rounded(value: float, error: float) -> str:
    """`value` to the second digit of its error."""
    if not (0 < error < np.inf and 0 < abs(value) < np.inf):
        return f"{value:.6g}"
    digits = int(np.floor(np.log10(abs(value))) - np.floor(np.log10(error))) + 2
    return f"{value:#.{min(max(digits, 2), 16)}g}".removesuffix(".")


def _parts(result: Result, notes: tuple[str, ...], advice: bool) -> Iterator[Text | _Table]:
    ledger, verdict = result.ledger, "Converged" if result.converged else "NOT CONVERGED"
    yield Text(f"{verdict}: {result.reason}.", "green" if result.converged else "bold red")
    yield _estimates(result)
    yield from map(Text, notes)
    yield Text(f"Log evidence: {with_error(result.log_evidence, result.log_evidence_error)}")
    yield _solves(ledger)
    yield Text(f"Work {ledger.work:.3g} in {ledger.seconds:.2f} s, seed {result.seed}.")
    if ledger.stored.any() or ledger.checks.any():
        yield Text(
            f"{ledger.stored.sum():,} of the {ledger.solves.sum():,} solves came from the store, "
            f"and {ledger.checks.sum():,} more checked it."
        )
    if ledger.retries:
        yield Text(f"Retries after faults of the machine or the network: {ledger.retries:,}.")
    if advice and (cost := suggested_cost(ledger)):
        listed = ", ".join(f"{value:g}" for value in cost)
        yield Text(f"The solves' times contradict `cost`. Pass cost=[{listed}].", "yellow")


def _estimates(result: Result) -> _Table:
    mean, sd, error, low, high = map(
        np.ravel, (result.mean, result.sd, result.error, *result.interval())
    )
    labels = [""] if np.ndim(result.mean) == 0 else [str(row) for row in range(len(mean))]
    rows = [
        [
            result.parameter_labels[row] if result.of_parameters else labels[row],
            _rounded(mean[row], error[row]),
            f"{error[row]:.2g}",
            f"{_rounded(low[row], error[row])} to {_rounded(high[row], error[row])}",
            f"{sd[row]:.3g}",
            "unknown" if result.mesh_error is None else f"{np.ravel(result.mesh_error)[row]:.1g}",
        ]
        for row in range(min(len(mean), _MOST_ROWS))
    ]
    caption = f"and {len(mean) - _MOST_ROWS} more components" if len(mean) > _MOST_ROWS else ""
    return _Table(
        ["", "mean", "error", "95% interval", "posterior sd", "mesh error"], rows, caption
    )


def _solves(ledger: Ledger) -> _Table:
    columns = {name: phase.solves for name, phase in ledger.phases.items()}
    columns["all solves"] = ledger.solves
    for name, counts in (("failed", ledger.failures), ("stored", ledger.stored)):
        if counts.any():
            columns[name] = counts
    rows = [
        [str(level), *(f"{counts[level]:,}" for counts in columns.values()), f"{work:.3g}"]
        for level, work in enumerate(ledger.solves * ledger.cost)
    ]
    return _Table(["level", *columns, "work"], rows)


def _rich_table(part: _Table) -> Table:
    table = Table(box=_RULED_HEAD, caption=part.caption)
    for heading in part.headings:
        table.add_column(heading, justify="right", overflow="fold")
    for row in part.rows:
        table.add_row(*map(Text, row))  # or a name such as "k [m/s]" would be read as markup
    return table


def _html_text(text: Text) -> str:
    colour = ' style="color: #d03030; font-weight: bold"' if "red" in str(text.style) else ""
    return f"<p{colour}>{html.escape(text.plain)}</p>"


def _html_table(part: _Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(row(cells, "td") for cells in part.rows)
    caption = f"<p>{part.caption}</p>" if part.caption else ""
    return f"<table><thead>{row(part.headings, 'th')}</thead><tbody>{body}</tbody></table>{caption}"


def _ledger_json(ledger: Ledger) -> dict[str, Any]:
    return {
        "solves": ledger.solves.tolist(),
        "failures": ledger.failures.tolist(),
        "stored": ledger.stored.tolist(),
        "checks": ledger.checks.tolist(),
        "retries": ledger.retries,
        "work": ledger.work,
        "seconds": ledger.seconds,
    }


def _plain(values: Any) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
