"""Exact posterior draws for a million games, reading far less than one game for each draw.

How well does a rating gap x in [−1, 1] predict a win? The model is P(win) = expit(slope · x), with
a flat prior on the slope.

At a distance δ from the mode, the log posterior has dropped by Σ gapᵢ(δ), where gapᵢ is how far
game i's log likelihood lies below its tangent at the mode. (The tangents' slopes sum to 0.) Let hᵢ
be that game's curvature at the mode, H = Σ hᵢ, and φ(s) = exp(s) − 1 − s. A logistic curvature
changes by at most a factor exp(|δ|), so for every game and every δ

    φ(−|δ|) ≤ gapᵢ(δ) / hᵢ ≤ φ(|δ|).

We propose from exp(−H φ(−|δ|)) and pick one game with probability hᵢ / H. Then
W = H φ(−|δ|) − H gapᵢ / hᵢ has just the mean that tilts the proposal to the posterior, and it lies
between −H (φ(|δ|) − φ(−|δ|)) and 0. The more data there are, the narrower those bounds get.
"""

import numpy as np
from scipy import optimize, special

import tiltwise as tw
from tiltwise.checks import Array

ROUNDING = 1e-9  # bounds must hold for W as it is computed


def phi(s: Array) -> Array:
    return np.expm1(s) - s


def draw_slopes(x: Array, won: Array, size: int, seed: int) -> tuple[Array, tw.Draws]:
    """Exact draws of the slope. Only this set-up reads all the data."""
    mode = optimize.brentq(lambda slope: x @ (won - special.expit(slope * x)), -50, 50, xtol=1e-15)
    chance = special.expit(mode * x)
    curvature = chance * (1 - chance) * x**2
    cumulative = curvature.cumsum()
    total = cumulative[-1]

    def propose(n: int, rng: np.random.Generator) -> Array:
        # exp(−|δ|) has a gamma law, cut off at 1.
        quantile = special.gammainc(total, total) * (1 - rng.random(n))
        return rng.choice([-1, 1], n) * np.log(special.gammaincinv(total, quantile) / total)

    def estimate(delta: Array, rng: np.random.Generator) -> Array:
        i = cumulative.searchsorted(total * rng.random(len(delta)))
        gap = np.log1p(chance[i] * np.expm1(delta * x[i])) - chance[i] * delta * x[i]
        return total * (phi(-abs(delta)) - gap / curvature[i])

    def low(delta: Array) -> Array:
        return total * (phi(-abs(delta)) - phi(abs(delta))) - ROUNDING

    draws = tw.poisson_rejection(propose, estimate, bound=(low, ROUNDING), size=size, rng=seed)
    return mode + draws.values, draws


def simulate(games: int, seed: int) -> tuple[Array, Array]:
    """Rating gaps and results, with a true slope of 2."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, games)
    return x, (rng.random(games) < special.expit(2 * x)).astype(float)


if __name__ == "__main__":
    x, won = simulate(games=1_000_000, seed=0)
    slopes, draws = draw_slopes(x, won, size=100_000, seed=1)
    print(f"slope: {slopes.mean():.4f} ± {slopes.std():.4f}")
    print(f"{len(slopes):,} exact draws took {draws.attempts.sum():,} attempts")
    print(f"after the set-up, they read {draws.calls:,} of the {len(x):,} games")
