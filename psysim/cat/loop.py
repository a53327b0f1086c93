"""The one adaptive loop. Python steps through the positions; each step serves a whole block."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from psysim.cat.block import Block, Criterion
from psysim.cat.choice import Chooser
from psysim.cat.content import Content
from psysim.cat.design import Administration
from psysim.cat.examinees import Examinees
from psysim.cat.exposure import sympson_hetter_chances, withhold_by_chance, withhold_overused
from psysim.numerics.hashing import draw_key

REASONS = (
    "length",
    "no items left",
    "standard error",
    "information",
    "classification",
    "posterior",
    "own rule",
)


class Examiner(Protocol):
    """What is particular to a kind of test. It keeps its own results."""

    item_count: int
    block_size: int
    content: Content | None

    def begin(self, block: Block) -> None: ...

    def criterion(self, block: Block) -> Criterion | None:
        """Return what the next item should maximise, or None to choose at random."""

    def update(self, block: Block) -> None:
        """Take in the latest answers."""

    def stops(self, block: Block) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each stopping rule's reason, and for which active examinees it holds."""

    def conclude(self, block: Block) -> None:
        """Record the results. All who answered anything are active again."""


@dataclass(frozen=True, eq=False)
class Administered:
    items: np.ndarray  # examinees × positions, −1 past a test's end
    scores: np.ndarray  # likewise
    length: np.ndarray
    reason: np.ndarray  # why each test ended: an index into REASONS


def rows_that_fit(bytes_each: int) -> int:
    """Return how many examinees may share a block, if each needs this much memory."""
    return min(max(2**24 // bytes_each, 8), 1024)


def give_tests(
    design: Administration,
    examinees: Examinees,
    examiner: Examiner,
    rehearsal: Callable[[int], tuple[Examinees, Examiner]],
    rng: np.random.Generator,
) -> Administered:
    """Test the examinees. `rehearsal(count)` supplies others, to calibrate Sympson-Hetter."""

    def trial(chances: np.ndarray) -> np.ndarray:
        # Enough to keep the error of calibration below that of the tests' own exposure rates.
        enough = max(round(200 / design.exposure_target), len(examinees) // 5)
        count = design.sympson_hetter_examinees or min(enough, 50_000)
        return administer(design, *rehearsal(count), chances, rng).items

    chances = None
    if "sympson-hetter" in design.controls:
        chances = sympson_hetter_chances(design, examiner.item_count, trial)
    return administer(design, examinees, examiner, chances, rng)


def administer(
    design: Administration,
    examinees: Examinees,
    examiner: Examiner,
    chances: np.ndarray | None,
    rng: np.random.Generator,
) -> Administered:
    total, item_count = len(examinees), examiner.item_count
    longest = min(design.max_items, item_count)
    at_the_end = REASONS.index("length" if longest == design.max_items else "no items left")
    tests = Administered(
        np.full((total, longest), -1, np.int32),
        np.full((total, longest), -1, np.int8),
        np.full(total, longest),
        np.full(total, at_the_end, np.int8),
    )
    chooser = Chooser(design, item_count, examiner.block_size, examiner.content, draw_key(rng))
    restricted = "progressive" in design.controls and design.exposure_target < 1
    counts = np.zeros(item_count, int)
    size = 1 if restricted else examiner.block_size  # each must see all the tests before theirs
    for first in range(0, total, size):
        rows = slice(first, min(first + size, total))
        everyone, closed = np.arange(rows.stop - first), examinees.closed(rows)
        block = Block(tests.items[rows], tests.scores[rows], everyone, 0, rows, closed)
        if chances is not None:
            withhold_by_chance(block, chances, rng)
        if restricted:
            withhold_overused(block, counts, design.exposure_target, total)
        _run(design, block, examinees, examiner, chooser, tests)
        if restricted:
            counts[block.items[0, : block.count]] += 1
    return tests


def _run(
    design: Administration,
    block: Block,
    examinees: Examinees,
    examiner: Examiner,
    chooser: Chooser,
    tests: Administered,
) -> None:
    lengths, reasons = tests.length[block.rows], tests.reason[block.rows]

    def end(reason: str, which: np.ndarray) -> None:
        ended = block.active[which]
        lengths[ended], reasons[ended] = block.count, REASONS.index(reason)
        block.active = block.active[~which]

    examiner.begin(block)
    while block.count < block.items.shape[1] and len(block.active):
        criterion = examiner.criterion(block) if block.count >= design.random_start else None
        if not chooser.choose(block, criterion):
            end("no items left", block.items[block.active, block.count] < 0)
            if not len(block.active):
                break
        examinees.answer(block)
        block.count += 1
        examiner.update(block)
        if block.count >= design.min_items:
            for reason, holds in examiner.stops(block):
                end(reason, holds)
                if not len(block.active):
                    break
    block.active = np.flatnonzero(lengths)
    examiner.conclude(block)
