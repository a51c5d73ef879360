"""The three benchmark problems of Beh, Del Moral and Jasra (arXiv:2610.29546)."""

from tiltwise.problems.catalogue import BENCHMARKS, Benchmark, darcy, elliptic, navier_stokes

__all__ = ["BENCHMARKS", "Benchmark", "darcy", "elliptic", "navier_stokes"]
