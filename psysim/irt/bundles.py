"""Quicker EAP for many persons on a short test: a few items count as one polytomous item."""

from dataclasses import replace
from functools import lru_cache
from math import log

import numpy as np

from psysim.irt.answers import Answers
from psysim.irt.grids import SINGLE, Grid

WORTHWHILE_PERSONS = 2000
_MOST_PATTERNS, _MOST_NODES = 127, 512  # a pattern is an int8 score; the table must stay small


def bundled(grid: Grid, answers: Answers) -> tuple[np.ndarray, Answers]:
    """Return a table and answers with the same likelihood. Position j must hold item j."""
    states = grid.table.shape[1] + 1  # not answered, then each score
    size = int(log(_MOST_PATTERNS, states))
    if grid.product is not SINGLE or len(grid.nodes) > _MOST_NODES or size < 2:
        return grid.table, answers
    table = _table(grid, size)
    digits = np.zeros((len(answers.scores), len(table) * size), np.int8)
    digits[:, : answers.count] = answers.scores + 1
    # Read `size` digits as one number from every place, and keep those where a bundle begins.
    numbers = digits.ravel()
    for member in range(1, size):
        numbers = numbers[:-1] * states + digits.ravel()[member:]
    patterns = numbers[::size].copy().reshape(len(digits), -1)
    return table, replace(answers, scores=patterns, count=len(table))


@lru_cache(maxsize=1)
def _table(grid: Grid, size: int) -> np.ndarray:
    items, scores, nodes = grid.table.shape
    factors = np.ones((items + -items % size, scores + 1, nodes))
    factors[:items, 1:] = grid.table
    products = factors[::size]
    for member in range(1, size):
        products = products[:, :, None] * factors[member::size, None]
        products = products.reshape(len(products), -1, nodes)
    table = grid.rows(*products.shape[:2])
    table[:] = products
    table[table <= np.finfo(np.float32).tiny] = 0  # subnormal numbers would be slow
    return table
