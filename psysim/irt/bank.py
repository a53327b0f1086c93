"""An item bank."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

ItemModel = Literal["logistic", "grm", "gpcm"]


@dataclass(frozen=True, eq=False)
class Bank:
    """Items under one model; `logistic` covers 1PL to 4PL. Arrays have one row an item."""

    items: tuple[str, ...]
    model: ItemModel
    a: np.ndarray
    b: np.ndarray  # one column a threshold, NaN past an item's last
    c: np.ndarray
    d: np.ndarray
    scaling: np.ndarray  # D
    content: tuple[str, ...] | None = None

    @property
    def highest_scores(self) -> np.ndarray:
        return np.isfinite(self.b).sum(axis=1)
