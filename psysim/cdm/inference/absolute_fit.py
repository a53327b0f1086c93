"""How well a model reproduces the correlations between items."""

from math import erfc
from typing import NamedTuple

import numpy as np

from psysim.cdm.models.items import in_blocks
from psysim.cdm.models.posterior import Parameters
from psysim.cdm.models.qmatrix import QMatrix

_MOST_PERSONS = 5000  # that are looked at for reversed items
_LEAST_PERSONS = 4  # Fisher's z has variance 1 / (n − 3)


class AbsoluteFit(NamedTuple):
    srmsr: float  # NaN if no pair of items can be judged
    pairs: dict[str, np.ndarray]  # first, second, persons, observed, expected, z, p


def absolute_fit(scores: np.ndarray, fit: Parameters) -> AbsoluteFit:
    """Return the SRMSR (Maydeu-Olivares, 2013) and each pair's residual.

    A pair's z compares Fisher's transforms of the two correlations (Chen, de la Torre and Zhang,
    2013), and p is adjusted by Holm's method. Pairs without a correlation are left out: those
    that too few persons answered, or that they all answered alike.
    """
    persons, observed = _observed_correlations(scores)
    first, second = np.nonzero(np.triu((persons >= _LEAST_PERSONS) & np.isfinite(observed), 1))
    persons, observed = persons[first, second], observed[first, second]
    expected = _expected_correlations(fit)[first, second]
    transformed = np.arctanh(np.clip([observed, expected], -0.9999, 0.9999))
    z = (transformed[0] - transformed[1]) * np.sqrt(persons - 3)
    p = _holm(np.array([erfc(size) for size in np.abs(z) / np.sqrt(2)]))
    pairs = {"first": first, "second": second, "persons": persons.astype(int)}
    pairs |= {"observed": observed, "expected": expected, "z": z, "p": p}
    srmsr = np.sqrt(np.mean((observed - expected) ** 2)) if len(z) else np.nan
    return AbsoluteFit(float(srmsr), pairs)


def reversed_items(scores: np.ndarray, q: QMatrix, mastery: np.ndarray) -> np.ndarray:
    """Return the items whose scores clearly fall as mastery of their attributes rises."""
    rows = slice(None, None, 1 + len(scores) // _MOST_PERSONS)
    scores, needs = scores[rows], q.pooled().needs[q.first_steps[:-1]]
    pair = np.ma.array([scores, mastery[rows] @ needs.T], mask=[scores < 0] * 2)
    score, ability = (pair - pair.mean(axis=1, keepdims=True)) / pair.std(axis=1, keepdims=True)
    z = (score * ability).sum(axis=0) / np.ma.sqrt(score.count(axis=0))
    return z.filled(0) < -2.5


def _observed_correlations(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how many answered each pair of items, and the correlation among those persons."""
    moments = np.zeros((4, scores.shape[1], scores.shape[1]))
    for block in in_blocks(scores, 4096):
        answered, score = (block >= 0).astype(float), np.maximum(block, 0).astype(float)
        moments += answered.T @ answered, score.T @ answered, score.T**2 @ answered, score.T @ score
    persons, sums, squares, products = moments
    variance = persons * squares - sums**2
    with np.errstate(divide="ignore", invalid="ignore"):
        return persons, (persons * products - sums * sums.T) / np.sqrt(variance * variance.T)


def _expected_correlations(fit: Parameters) -> np.ndarray:
    table = fit.items.score_probabilities(fit.profiles)
    levels = np.arange(table.shape[2])
    by_class = table @ levels
    mean = fit.proportions @ by_class
    deviation = np.sqrt(fit.proportions @ (table @ levels**2) - mean**2)
    standardised = (by_class - mean) / deviation
    return (standardised.T * fit.proportions) @ standardised


def _holm(p: np.ndarray) -> np.ndarray:
    order, adjusted = np.argsort(p), np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
