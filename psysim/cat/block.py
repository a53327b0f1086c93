"""Tests under way, and what a selection rule says about them."""

from dataclasses import dataclass, field

import numpy as np

from psysim.cat.choice_kernels import GIVEN
from psysim.irt.answers import Answers


@dataclass(eq=False)
class Block(Answers):
    """Examinees who take their tests side by side. The active ones have not finished."""

    rows: slice  # their place among all examinees
    closed: np.ndarray  # examinees × items: OPEN, WITHHELD by exposure control, or CLOSED

    def last_answers(self) -> tuple[np.ndarray, np.ndarray]:
        return self.items[self.active, self.count - 1], self.scores[self.active, self.count - 1]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Items sorted by an upper bound: below `low`, in each interval from there, and above them."""

    keys: np.ndarray
    low: float = 0.0
    spacing: float = 1.0


UNRANKED = Ranking(np.zeros((1, 1), np.uint32))


@dataclass(eq=False)
class Criterion:
    """What the next item should maximise. By default, active examinees × items `values`."""

    values: np.ndarray
    kind: int = GIVEN
    theta: np.ndarray = field(default_factory=lambda: np.empty(0))
    ranking: Ranking = UNRANKED
    preferred: np.ndarray | None = None  # the items to keep to while there are any
