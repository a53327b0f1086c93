"""The answers of a block of examinees."""

from dataclasses import dataclass

import numpy as np

from psysim.numerics.lean import lean_kernel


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


def packed(scores: np.ndarray) -> Answers:
    """Return persons × items scores with the answers first, so that kernels meet no gaps."""
    shape = len(scores), scores.shape[1] + 1
    items, given = np.empty(shape, np.int32), np.full(shape, -1, np.int8)
    count = _pack(scores, items, given)
    return Answers(items, given, np.flatnonzero(given[:, 0] >= 0), count)


@lean_kernel
def _pack(scores: np.ndarray, items: np.ndarray, given: np.ndarray) -> int:
    most = np.uint64(0)
    for row in range(len(scores)):
        count = np.uint64(0)
        for item in range(scores.shape[1]):  # an answer overwrites a gap: there is no branch
            items[row, count], given[row, count] = item, scores[row, item]
            count += np.uint64(scores[row, item] >= 0)
        most = count if count > most else most
    return int(most)
