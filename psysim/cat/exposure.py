"""Exposure control that withholds items from an examinee for the whole test."""

from collections.abc import Callable
from math import ceil, floor

import numpy as np

from psysim.cat.block import Block
from psysim.cat.choice_kernels import WITHHELD
from psysim.cat.design import Administration
from psysim.errors import InputError


def check_exposure(design: Administration, item_count: int) -> None:
    """Refuse a target below the mean exposure rate, which no rule can meet."""
    shortest = min(design.min_items if design.variable_length else design.max_items, item_count)
    capped = {"sympson-hetter", "progressive"} & set(design.controls)
    if capped and design.exposure_target * item_count < shortest - 1e-9:
        raise InputError(
            f"exposure_target: tests of {shortest} items from a bank of {item_count} have a mean "
            f"exposure rate of {shortest / item_count:.3g}, so {design.exposure_target:g} cannot "
            "be met."
        )


def item_counts(items: np.ndarray, item_count: int) -> np.ndarray:
    """Return how often each item was given. −1 is no item."""
    return np.bincount(items.ravel() + 1, minlength=item_count + 1)[1:]


def sympson_hetter_chances(
    design: Administration, item_count: int, trial: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return each item's chance K of being given if selected (Sympson and Hetter, 1985).

    `trial(K)` simulates new tests and returns their items. Each round sets K to target / P(S), at
    most 1, where P(S) = exposure rate / K. The second half of the rounds takes steps of ½, ⅓, …
    of that, which averages out their sampling error.
    """
    chances, rounds = np.ones(item_count), design.sympson_hetter_rounds
    for number in range(rounds):
        items = trial(chances)
        rates = np.maximum(item_counts(items, item_count), 0.5) / len(items)
        step = 1 / max(number - rounds // 2 + 1, 1)
        chances = np.minimum(chances * (design.exposure_target / rates) ** step, 1)
    return chances


def withhold_by_chance(block: Block, chances: np.ndarray, rng: np.random.Generator) -> None:
    """Hold each item's Sympson-Hetter lottery in advance, which comes to the same."""
    controlled = np.flatnonzero(chances < 1)
    lost = rng.random((len(block.items), len(controlled))) >= chances[controlled]
    _withhold(block, controlled, lost)


class RunningLimit:
    """The restricted method (Revuelta and Ponsoda, 1998): no item's running rate passes a limit.

    Examinees start in waves of at most 1% of them. An item that may be given r more times is open
    to r examinees of the wave, so each sees the count so far and the places held by the others.
    """

    def __init__(self, limit: float, item_count: int, examinees: int) -> None:
        self._limit, self._examinees = limit, examinees
        self._counts = np.zeros(item_count, int)

    def wave(self, finished: int) -> int:
        return max(min(finished // 16, self._examinees // 100), 1)

    def withhold(self, block: Block, rng: np.random.Generator) -> None:
        size = len(block.items)
        in_all = max(floor(self._limit * self._examinees + 1e-9), 1)
        room = min(ceil(self._limit * block.rows.stop - 1e-9), in_all) - self._counts
        scarce = np.flatnonzero(room < size)
        turns = (np.arange(size)[:, None] + rng.integers(size, size=len(scarce))) % size
        _withhold(block, scarce, turns >= room[scarce])

    def count(self, block: Block) -> None:
        self._counts += item_counts(block.items, len(self._counts))


def _withhold(block: Block, items: np.ndarray, from_whom: np.ndarray) -> None:
    block.closed[:, items] = np.maximum(block.closed[:, items], from_whom * np.uint8(WITHHELD))
