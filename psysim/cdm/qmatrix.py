"""A step-level Q-matrix. A dichotomous item is an item with one step."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class QMatrix:
    """The attributes that each step needs. An item's steps are adjacent and in order."""

    items: tuple[str, ...]
    attributes: tuple[str, ...]
    step_item: np.ndarray  # for each step, the index of its item
    needs: np.ndarray  # steps × attributes, boolean

    @property
    def highest_scores(self) -> np.ndarray:
        return np.bincount(self.step_item, minlength=len(self.items))
