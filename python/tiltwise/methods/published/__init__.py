"""The fixed-size methods of Beh, Del Moral and Jasra (arXiv:2610.29546).

Each estimates π_L(φ) = π_0(φ) + Σ_l [π_l(φ) − π_{l−1}(φ)] by carrying one cloud of points up the
levels. Read it in this order: `methods`, `run`, `start`, `transitions`.
"""

from tiltwise.methods.published.methods import MLSMC, LightSB, TransportMH
from tiltwise.methods.published.sizes import level_sizes

__all__ = ["MLSMC", "LightSB", "TransportMH", "level_sizes"]
