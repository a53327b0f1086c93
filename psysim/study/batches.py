"""Cuts waiting work into tasks of about half a second."""

import random
from collections import deque
from dataclasses import replace

from psysim.study.replicate import Outcome, Piece

SECONDS_AIMED_AT = 0.5
SECONDS_AT_LEAST = 0.05  # below this, Dask's cost for each task begins to count


class Backlog:
    def __init__(self, pieces: list[Piece]) -> None:
        # In a mixed order, the cost so far predicts the rest, and every level is tried early.
        random.Random(0).shuffle(pieces)
        self._pieces = deque(pieces)
        self.size = sum(piece.size for piece in pieces)
        self._seconds_to_analyse = self._seconds_to_generate = float("inf")

    def put_back(self, pieces: list[Piece]) -> None:
        self._pieces.extendleft(reversed(pieces))
        self.size += sum(piece.size for piece in pieces)

    def learn(self, outcome: Outcome, replications: int) -> None:
        """Take the latest task's costs for the next. A task that was cut too large ends itself."""
        if outcome.data_sets:
            self._seconds_to_generate = outcome.seconds_generating / outcome.data_sets
            analysing = outcome.seconds - outcome.seconds_generating
            self._seconds_to_analyse = max(analysing / replications, 1e-7)

    def take(self, slots: int, sampling: bool) -> list[Piece]:
        """Return one task's work, leaving some for each of `slots` tasks.

        While `sampling`, it is one replication of one piece, and a different piece each time.
        """
        each = self._seconds_to_analyse + self._seconds_to_generate / len(self._pieces[0].cells)
        seconds = min(SECONDS_AIMED_AT, max(SECONDS_AT_LEAST, self.size * each / slots))
        taken: list[Piece] = []
        while self._pieces and seconds > 0:
            piece = self._pieces.popleft()
            row = self._seconds_to_generate + self._seconds_to_analyse * len(piece.cells)
            count = 1 if sampling else min(piece.stop - piece.start, max(1, int(seconds / row)))
            cells = self._cells_at_once(len(piece.cells)) if count == 1 else len(piece.cells)
            taken.append(replace(piece, cells=piece.cells[:cells], stop=piece.start + count))
            rest = piece.split(piece.start + count - 1, cells)
            if sampling:
                self._pieces.extend(rest)
            else:
                self._pieces.extendleft(reversed(rest))
            seconds -= SECONDS_AIMED_AT if sampling else count * row
        self.size -= sum(piece.size for piece in taken)
        return taken

    def _cells_at_once(self, cells: int) -> int:
        """Split one data set's cells between tasks only where generating it again is cheap."""
        if self._seconds_to_analyse == float("inf"):
            return cells
        seconds = max(2 * SECONDS_AIMED_AT, 10 * self._seconds_to_generate)
        return min(cells, max(1, int(seconds / self._seconds_to_analyse)))
