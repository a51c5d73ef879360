"""Build the proofs, and guard against each way in which a green build could be worthless.

Usage: python scripts/check_proofs.py [PROJECT]    (needs `lake` on PATH)
"""

import re
import subprocess
import sys
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
LIBRARY = "Tiltwise"

# Each of these lets compiled code differ from what was proved, or switches a check off. They are
# refused in comments too, so that no parsing stands between this list and the source.
REFUSED = re.compile(
    r"\b(implemented_by|extern|export|csimp|unsafe\w*|partial|native_decide|native|bv_decide"
    r"|set_option|skipKernelTC)\b|#exit"
)


def source_faults(project: Path) -> list[str]:
    faults = []
    for path in sorted((project / "lean").rglob("*.lean")):
        name = path.relative_to(project)
        if name.parts[1] != LIBRARY:
            faults.append(f"{name}: the build covers only lean/{LIBRARY}/")
        for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), start=1):
            if match := REFUSED.search(line):
                faults.append(f"{name}:{number}: `{match[0]}` is not allowed")
    return faults


def modules(project: Path) -> list[str]:
    root = project / "lean"
    return sorted(".".join(p.relative_to(root).with_suffix("").parts) for p in root.rglob("*.lean"))


def lake(project: Path, fault: str, *arguments: str) -> None:
    if subprocess.run(["lake", *arguments], cwd=project).returncode:
        sys.exit(fault)


def check(project: Path) -> None:
    if faults := source_faults(project):
        sys.exit("\n".join(faults))
    names, axioms = modules(project), str(SCRIPTS / "Axioms.lean")
    lake(project, "the build failed", "build", "--quiet", "--wfail")
    lake(project, "the axiom check failed", "env", "lean", "--run", axioms, *names)
    lake(project, "the kernel refused a declaration", "env", "leanchecker", LIBRARY)
    print(f"{len(names)} Lean modules: built, standard axioms only, checked again by the kernel")


if __name__ == "__main__":
    check(Path(sys.argv[1]) if len(sys.argv) > 1 else SCRIPTS.parent)
