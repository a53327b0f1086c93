"""Profiles that a test cannot tell apart."""

import numpy as np

from psysim.cdm.ideal import SlippedIdeal, ideal_scores
from psysim.cdm.models import ItemModel, Layout


def kinds(items: ItemModel | SlippedIdeal, profiles: np.ndarray) -> np.ndarray:
    """Number the profiles from 0, giving one number to those that answer every item alike."""
    if isinstance(items, SlippedIdeal):
        return _number_rows(ideal_scores(items.q, profiles, items.scoring))
    return _number_rows(items.layout.index(profiles))


def look_alikes(layout: Layout, profiles: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each set of profiles that share their reduced group in every step."""
    kind = _number_rows(layout.index(profiles))
    shared = np.flatnonzero(np.bincount(kind)[kind] > 1)
    shared = shared[np.argsort(kind[shared], kind="stable")]
    return np.split(shared, np.flatnonzero(np.diff(kind[shared], prepend=-1)))[1:]


def _number_rows(table: np.ndarray) -> np.ndarray:
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in table])
