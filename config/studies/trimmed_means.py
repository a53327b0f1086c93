"""The error of a trimmed mean, in samples from Student's t."""

import numpy as np


def generate(rng: np.random.Generator, n: int, df: float) -> np.ndarray:
    return rng.standard_t(df, n)


def analyse(data: np.ndarray, trim: float = 0.0) -> dict[str, float]:
    cut = int(trim * len(data))
    estimate = np.sort(data)[cut : len(data) - cut].mean()
    return {"error": estimate, "squared_error": estimate**2}
