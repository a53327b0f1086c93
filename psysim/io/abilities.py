"""Reading a list of abilities."""

import numpy as np

from psysim.io.banks import LARGEST_B
from psysim.io.layout import Expected
from psysim.io.sources import Source, read_table, remembered

_NAMES = ("theta", "θ", "ability", "abilities", "能力")


def read_abilities(source: Source) -> np.ndarray:
    """Read the column `theta` or `ability`, or else the only column besides the ids.

    >>> read_abilities([-1.0, 0.5])
    array([-1. ,  0.5])
    """
    return remembered(_read_abilities, source)


def _read_abilities(source: Source) -> np.ndarray:
    table = read_table(source, "abilities", Expected({"id", *_NAMES}))
    column = table.find(*_NAMES)
    if column is None:
        ids = {"", "id"} if table.header else set()
        others = [column for column, name in enumerate(table.names) if name not in ids]
        if len(others) != 1:
            raise table.fault("name the column of abilities theta or ability.")
        column = others[0]
    abilities = table.numbers(column)
    cause = f"{{}} is not on the ability scale, which ends at ±{LARGEST_B}."
    table.refuse(np.abs(abilities) > LARGEST_B, column, cause)
    return abilities
