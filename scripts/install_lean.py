"""Install the Lean version that `lean-toolchain` pins, unless `lake` on PATH is that version.

Usage: python scripts/install_lean.py FOLDER    (needs `pip install py-rattler`)

The package is conda-forge's `lean4`, and its programs land in FOLDER/bin.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
VERSION = (PROJECT / "lean-toolchain").read_text(encoding="utf-8").strip().rpartition(":v")[2]


def is_pinned_version(lake: str | Path) -> bool:
    """conda-forge's `lake` ignores `lean-toolchain`, so the version has to be asked for."""
    if not shutil.which(lake):
        return False
    answer = subprocess.run([lake, "--version"], cwd=PROJECT, stdout=subprocess.PIPE, text=True)
    return f"(Lean version {VERSION})" in answer.stdout


async def install_into(folder: Path) -> None:
    from rattler import VirtualPackage, install, solve

    system = VirtualPackage.detect()
    packages = await solve(["conda-forge"], [f"lean4 =={VERSION}"], virtual_packages=system)
    await install(packages, target_prefix=folder, show_progress=False)


def main(folder: Path) -> None:
    # An interrupted install can leave a `lake` that answers, with the rest of Lean missing.
    unfinished = folder / "unfinished"
    if is_pinned_version("lake") and not unfinished.exists():
        return
    print(f"Installing Lean {VERSION} into {folder} (about 4 GB)", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    unfinished.touch()
    asyncio.run(install_into(folder))
    if not is_pinned_version(folder / "bin" / "lake"):
        sys.exit(f"the installed Lean does not run: delete {folder} and try again")
    unfinished.unlink()
    # py-rattler's threads can abort the interpreter as it shuts down, after a good install.
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
