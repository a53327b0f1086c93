"""The answers of a block of examinees."""

from dataclasses import dataclass

import numpy as np


@dataclass(eq=False)
class Answers:
    """Each row is an examinee, and each column a position in the test."""

    items: np.ndarray  # int32, indices into the bank
    scores: np.ndarray  # int8; −1 where there is no answer
    active: np.ndarray  # the rows to work on
    count: int  # the positions filled so far

    def active_items(self) -> np.ndarray:
        return self.items[self.active, : self.count]

    def active_scores(self) -> np.ndarray:
        return self.scores[self.active, : self.count]
