"""Distributions of ability."""

from typing import Literal

import numpy as np

Shape = Literal["normal", "uniform", "skewed"]


def standard_abilities(
    rng: np.random.Generator, shape: Shape, skewness: float, count: int
) -> np.ndarray:
    """Return draws with mean 0 and SD 1. `skewed` is a gamma, mirrored for negative skewness."""
    if shape == "uniform":
        return rng.uniform(-(3**0.5), 3**0.5, count)
    if shape == "skewed" and abs(skewness) > 1e-6:
        gamma_shape = 4 / skewness**2
        return (rng.standard_gamma(gamma_shape, count) - gamma_shape) * skewness / 2
    return rng.standard_normal(count)


def listed_abilities(rng: np.random.Generator, values: np.ndarray, count: int) -> np.ndarray:
    """Return every value equally often, in order, and a random choice of them for the rest."""
    rounds, rest = divmod(count, len(values))
    return np.concatenate([np.tile(values, rounds), rng.choice(values, rest, replace=False)])
