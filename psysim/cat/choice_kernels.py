"""The choice of each examinee's next item, among those still open to them.

Both kernels serve `active[places]`. An item is eligible if its entry in `closed` is at most
`tolerated` and the examinee's row of `allowed` permits it. They write the item into `items`,
close it, and return for how many examinees nothing was eligible.
"""

import numpy as np

from psysim.irt.item_kernels import (
    MODELS,
    inline,
    item_information,
    lean_kernel,
    line_up,
    logistic_information,
)
from psysim.numerics.hashing import uniform

OPEN, WITHHELD, CLOSED = range(3)

# What is maximised: an index into MODELS for Fisher information, or one of these.
NEARNESS, GIVEN = len(MODELS), len(MODELS) + 1

TRIED = 4
QUEUED = 64  # examinees at a time, so that their shortlists stay in the first-level cache


def rank(bounds: np.ndarray) -> np.ndarray:
    """Sort each row's items by falling bound. A key packs the bound, rounded up, and the item."""
    keys = bounds.astype(np.float32).view(np.uint32)
    keys |= item_mask(bounds.shape[1])
    np.invert(keys, out=keys)
    keys |= np.arange(bounds.shape[1], dtype=np.uint32)
    keys.sort(axis=1)
    return keys


def item_mask(item_count: int) -> int:
    return (1 << item_count.bit_length()) - 1


@inline
def _bound(key: np.uint32, mask: int) -> np.float32:
    return np.uint32(~key | mask).view(np.float32)


@inline
def _interval(theta: float, low: float, spacing: float, last: int) -> int:
    interval = (theta - low) / spacing + 1
    return int(interval if interval > 0 else 0) if interval < last else last


@inline
def _keep(value: float, item: int, found: int, among: int, best: np.ndarray) -> int:
    """Insert an item into the list of the `among` best, and return the list's length."""
    slot = found if found < among else among - 1
    while slot and best[slot - 1, 0] < value:
        best[slot, 0], best[slot, 1] = best[slot - 1, 0], best[slot - 1, 1]
        slot -= 1
    best[slot, 0], best[slot, 1] = value, item
    return found + (found < among)


@lean_kernel
def choose_plainly(
    active: np.ndarray,
    closed: np.ndarray,
    items: np.ndarray,
    position: int,
    parameters: np.ndarray,
    theta: np.ndarray,
    ranking: np.ndarray,
    mask: int,
    low: float,
    spacing: float,
    shortlist: np.ndarray,
    queue: np.ndarray,
    values: np.ndarray,
    left: np.ndarray,
) -> int:
    """Maximum information among logistic items, with hardly a branch to mispredict.

    It tries the few open items with the highest bounds. Where the next one's bound does not
    rule out the rest, it puts the examinee's place in `left`, for `choose_best`.
    """
    depth, unserved = min(position + TRIED + 1, ranking.shape[1]), 0
    for first in range(0, len(active), QUEUED):
        count = min(QUEUED, len(active) - first)
        for place in range(count):
            row = np.uint64(active[first + place])
            keys = ranking[np.uint64(_interval(theta[row], low, spacing, len(ranking) - 1))]
            state, found = closed[row], np.uint64(place * (TRIED + 1))
            for index in range(depth):
                shortlist[found] = keys[index]  # the next examinee overwrites what spills over
                found += np.uint64(state[np.uint64(keys[index] & mask)] == OPEN)
            left[first + place] = found > place * (TRIED + 1) + TRIED
        for place in range(count):
            ability = theta[np.uint64(active[first + place])]
            for slot in range(TRIED):
                item = np.uint64(shortlist[place * (TRIED + 1) + slot] & mask)
                line_up(parameters, item, ability, queue, place * TRIED + slot)
        for place in range(count * TRIED):
            values[place] = logistic_information(queue, place, queue[3, place])
        for place in range(count):
            row, best, highest = np.uint64(active[first + place]), 0, -1.0
            for slot in range(TRIED):
                value = values[place * TRIED + slot]
                best, highest = (slot, value) if value > highest else (best, highest)
            chosen = np.uint64(shortlist[place * (TRIED + 1) + best] & mask)
            rest = _bound(shortlist[place * (TRIED + 1) + TRIED], mask)
            if left[first + place] and rest <= highest:
                items[row, position], closed[row, chosen] = chosen, CLOSED
            else:
                left[unserved] = first + place
                unserved += 1
    return unserved


@lean_kernel
def choose_best(
    active: np.ndarray,
    places: np.ndarray,
    closed: np.ndarray,
    tolerated: int,
    allowed: np.ndarray,
    groups: np.ndarray,
    key: int,
    first_examinee: int,
    items: np.ndarray,
    position: int,
    kind: int,
    values: np.ndarray,
    theta: np.ndarray,
    ranking: np.ndarray,
    mask: int,
    low: float,
    spacing: float,
    progress: float,
    best: np.ndarray,
) -> int:
    """Draw from the `len(best)` items with the highest (1 − progress)·R + progress·criterion.

    R is uniform from 0 to the highest criterion (Revuelta and Ponsoda, 1998). A GIVEN criterion
    is `values[place]`. The others are worked out exactly from the items' `values`, but only until
    the upper bounds in `ranking`, a row for each interval of θ, rule out the rest.
    """
    unserved = 0
    for place in places:
        row = active[place]
        state, permitted, ability = closed[row], allowed[groups[place]], 0.0
        if kind != GIVEN:
            ability = theta[row]
        keys = ranking[_interval(ability, low, spacing, len(ranking) - 1)]
        share, noise, found = 1.0, 0.0, 0
        for finding_highest in range(int(progress < 1), -1, -1):
            among, found, threshold = 1 if finding_highest else len(best), 0, -np.inf
            for index in range(len(state)):
                if kind == GIVEN:
                    item, bound = index, values[place, index]
                    if share * bound + noise <= threshold or state[item] > tolerated:
                        continue
                else:
                    item = int(keys[index] & mask)
                    if state[item] > tolerated:
                        continue
                    bound = _bound(keys[index], mask)
                    if share * bound + noise <= threshold:
                        break
                luck = noise * uniform(key, first_examinee + row, item) if noise else 0.0
                if not permitted[item] or share * bound + luck <= threshold:
                    continue
                if kind == GIVEN:
                    value = bound
                elif kind == NEARNESS:
                    value = 1 / (1 + abs(ability - values[0, item]))
                else:
                    value = item_information(kind, values, item, ability)
                value = share * value + luck
                if value > threshold:
                    found = _keep(value, item, found, among, best)
                    threshold = best[among - 1, 0] if found == among else threshold
            share, noise = progress, (1 - progress) * abs(best[0, 0])
        if found:
            slot = int(found * uniform(key, first_examinee + row, len(state))) if found > 1 else 0
            item = int(best[slot, 1])
            items[row, position], state[item] = item, CLOSED
        else:
            unserved += 1
    return unserved


@lean_kernel
def choose_at_random(
    active: np.ndarray,
    places: np.ndarray,
    closed: np.ndarray,
    tolerated: int,
    allowed: np.ndarray,
    groups: np.ndarray,
    key: int,
    first_examinee: int,
    items: np.ndarray,
    position: int,
) -> int:
    """Draw items until one is eligible. After many misses, take the luckiest eligible one."""
    unserved, item_count = 0, closed.shape[1]
    for place in places:
        row = active[place]
        state, permitted, chosen, highest = closed[row], allowed[groups[place]], -1, -1.0
        for attempt in range(-64, item_count):
            chance = uniform(key, first_examinee + row, attempt + 64)
            item = int(chance * item_count) if attempt < 0 else attempt
            if state[item] <= tolerated and permitted[item] and chance > highest:
                chosen, highest = item, chance
                if attempt < 0:
                    break
        if chosen < 0:
            unserved += 1
        else:
            items[row, position], state[chosen] = chosen, CLOSED
    return unserved
