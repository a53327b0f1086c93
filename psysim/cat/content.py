"""Content balancing (Kingsbury and Zara, 1989): the next item is from the area furthest behind."""

from collections.abc import Mapping

import numpy as np

from psysim.cat.block import Block
from psysim.errors import InputError, suggest


class Content:
    def __init__(self, areas: tuple[str, ...] | None, targets: Mapping[str, float], length: int):
        if areas is None:
            raise InputError(
                "content: the bank has no content areas. A bank file needs a column `content`, "
                "and a drawn bank the setting `bank.areas`."
            )
        present = dict.fromkeys(areas)
        for area in targets:
            if area not in present:
                raise InputError(
                    f"content: the bank has no area {area!r}. {suggest(area, present)}"
                )
        for area in present:
            if area not in targets:
                raise InputError(f"content: give the area {area!r} a share; 0 leaves it out.")
        self.areas = wanted = [area for area, share in targets.items() if share]
        self.members = np.array(wanted)[:, None] == np.array(areas)  # areas × items
        self._area_of = self.members.argmax(axis=0)
        self._shares = np.array([targets[area] for area in wanted]) / sum(targets.values())
        # The nearest that a full-length test can come: whole parts, then the largest remainders.
        exact = np.round(self._shares * length, 9)
        self.quotas = exact.astype(int)
        self.quotas[
            np.argsort(self.quotas - exact, kind="stable")[: length - self.quotas.sum()]
        ] += 1
        self._counts = np.empty((0, len(wanted)), int)

    def priorities(self, block: Block) -> np.ndarray:
        """Return active examinees × areas, highest for the most wanted. Call once a position."""
        if block.count:
            self._counts[block.active, self._area_of[block.last_answers()[0]]] += 1
        else:
            self._counts = np.zeros((len(block.items), len(self.quotas)), int)
        counts = self._counts[block.active]
        return self._shares * (block.count + 1) - counts - 1e6 * (counts >= self.quotas)
