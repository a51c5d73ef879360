"""Reproduce arXiv:2610.29546, and redraw the tables and figures of docs/published-methods.md.

Finished runs are kept in build/paper, so an interrupted study resumes. Needs matplotlib.
"""

import argparse
import re
from pathlib import Path

from one_thread import one_thread
from paper_figures import draw_errors, draw_spreads
from paper_runs import complete
from paper_tables import Findings

from tiltwise.files import replacing

ROOT = Path(__file__).resolve().parents[2]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=50, help="seeds for each method and size")
    parser.add_argument(
        "--runs", type=Path, default=ROOT / "build/paper", help="where runs are kept"
    )
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the folder to redraw")
    parser.add_argument(
        "--redo-default", action="store_true", help="first forget the default method's runs"
    )
    arguments = parser.parse_args(argv)
    page, figures = arguments.docs / "published-methods.md", arguments.docs / "figures"
    if arguments.repeats < 2:
        parser.error("a spread takes at least 2 repeats")
    if not page.is_file():
        parser.error(f"there is no {page} to redraw")
    if arguments.redo_default:
        for path in arguments.runs.glob("default-*.json"):
            path.unlink()
    with one_thread():
        findings = Findings(complete(arguments.runs, arguments.repeats))

    text = page.read_text(encoding="utf-8")
    for name, table in findings.tables().items():
        print(table, end="\n\n")
        marker = f"<!-- {name} -->"
        text = re.sub(f"(?s){marker}.*?<!-- end -->", f"{marker}\n\n{table}\n\n<!-- end -->", text)
    with replacing(page) as file:
        file.write(text.encode())
    figures.mkdir(exist_ok=True)
    draw_errors(findings, figures / "published-errors.png")
    draw_spreads(findings, figures / "published-spreads.png")


if __name__ == "__main__":
    main()
