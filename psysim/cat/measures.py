"""How a set of adaptive tests used the bank, and how well it recovered the abilities."""

import numpy as np

from psysim.cat.design import Administration
from psysim.cat.loop import REASONS, Administered


def usage(
    tests: Administered, design: Administration, counts: np.ndarray, rows: np.ndarray | slice
) -> dict[str, float]:
    """Return the measures of length and exposure for some examinees, given their item counts.

    Overlap is the mean number of items that two tests share, over the mean length (Chen,
    Ankenmann and Spray, 2003). χ² = Σ (rate − mean rate)² / mean rate (Chang and Ying, 1999).
    """
    examinees, given = len(tests.length[rows]), counts.sum()
    squares = float(counts @ counts)
    measures = {
        "length": given / examinees,
        "max_exposure": counts.max() / examinees,
        "unused": 1 - np.count_nonzero(counts) / len(counts),
    }
    if given:
        measures["chi_square"] = (squares * len(counts) / given - given) / examinees
    if given and examinees > 1:
        measures["overlap"] = (squares - given) / (given * (examinees - 1))
    if design.variable_length:
        measures["capped"] = np.mean(tests.reason[rows] <= REASONS.index("no items left"))
    return measures


def recovery(ability: np.ndarray, estimate: np.ndarray, margin: np.ndarray) -> dict[str, float]:
    """Return the errors of estimates whose confidence intervals reach `margin` either way."""
    error, count = estimate - ability, len(ability)
    distance = np.abs(error)
    return {
        "bias": error.sum() / count,
        "mae": distance.sum() / count,
        "rmse": (error @ error / count) ** 0.5,
        "coverage": np.count_nonzero(distance <= margin) / count,
    }


def spread(ability: np.ndarray, estimate: np.ndarray) -> dict[str, float]:
    """Return AEE, the range of the estimates over that of the abilities, and their correlation."""
    true_range, estimated_range = np.ptp(ability), np.ptp(estimate)
    measures = {"aee": estimated_range / true_range} if true_range else {}
    if true_range and estimated_range:
        x, y = ability - ability.mean(), estimate - estimate.mean()
        measures["correlation"] = x @ y / (x @ x * (y @ y)) ** 0.5
    return measures
