"""How many replications a stated Monte Carlo standard error needs, judged from a pilot.

The pilot's replications are not among the results. Stopping as soon as the results themselves
looked precise would bias them: runs that happen to vary little would stop first.
"""

from collections import defaultdict

import numpy as np

from psysim.engine.ledger import Ledger
from psysim.support.errors import suggest

PILOT_OFFSET = 2**48  # the number of a pilot's first replication
CONFIDENCE = 0.95


def variance_bound(values: np.ndarray) -> float:
    """Return an upper confidence bound on the variance of which `values` are a sample.

    For two distinct values, or only zeros or only ones, it follows from the exact bound on a
    proportion (Clopper and Pearson, 1934). Otherwise it is Bonett's (2006) bound, which allows
    for kurtosis, here estimated about the mean.
    """
    from scipy.special import betaincinv, ndtri

    values = values[np.isfinite(values)]
    n = len(values)
    if n < 5:
        return np.inf
    low, high = values.min(), values.max()
    if low == high:
        low, high = (0, 1) if low in (0, 1) else (low, high)
    rarer = min(np.count_nonzero(values == low), np.count_nonzero(values == high))
    if ((values == low) | (values == high)).all():
        share = min(0.5, betaincinv(rarer + 1, n - rarer, CONFIDENCE)) if rarer < n else 0
        return float((high - low) ** 2 * share * (1 - share))
    squares = (values - values.mean()) ** 2
    kurtosis = n * (squares**2).sum() / squares.sum() ** 2
    z = ndtri(CONFIDENCE)
    small_sample = n / (n - z)
    error = small_sample * np.sqrt((kurtosis - (n - 3) / n) / (n - 1))
    return float(small_sample * values.var(ddof=1) * np.exp(z * error))


def planned_counts(pilot: Ledger) -> np.ndarray:
    """Return each cell's number of replications. Cells that share data get the same."""
    study = pilot.study
    precision = study.spec.precision
    assert precision
    for name in precision.mcse:
        if name not in pilot.numbers:
            hint = suggest(name, pilot.numbers)
            raise study.document.error(f"precision.mcse.{name}: no such measure. {hint}")
    needed: dict[bytes, float] = defaultdict(float)
    for cell in study.cells.values():
        row = pilot.rows[cell.key][0]
        for name, mcse in precision.mcse.items():
            values = pilot.numbers[name][row]
            # A replication without the measure adds nothing to its precision.
            share = np.isfinite(values).mean()
            if share:
                needed[cell.data] = max(needed[cell.data], variance_bound(values) / mcse**2 / share)
    counts = np.zeros(study.included.shape, dtype=int)
    for index, cell in study.cells.items():
        counts[index] = np.clip(np.ceil(needed[cell.data]), precision.least, precision.greatest)
    return counts
