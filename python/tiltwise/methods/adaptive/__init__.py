"""The default method: corrected levels, independent walkers and a telescoping sum.

Read it in this order: `run`, `explore` (with `corrections` and `ladder`), `production`, `tally`.
"""

from tiltwise.methods.adaptive.run import Adaptive

__all__ = ["Adaptive"]
