"""The column that names the items, in a bank or a Q-matrix."""

from collections.abc import Collection

import numpy as np

from psysim.io.table import Table

ITEM_NAMES = (
    *("item", "items", "item_id", "item id", "itemid", "item.id", "item_name", "item name"),
    *("question", "id", "name", "题目", "题号", "项目", "试题"),
)
NUMBERINGS = (
    *("no", "no.", "nr", "nr.", "number", "#", "item no", "item no.", "item_no", "item number"),
    *("序号", "编号"),
)


def item_column(table: Table, taken: Collection[int]) -> int | None:
    """Return the column of item names: the one called so, or else a first column of labels."""
    named = table.find(*ITEM_NAMES)
    if named is not None:
        return named
    first = next((column for column in range(len(table.columns)) if not is_blank(table, column)), 0)
    if first in taken:
        return None
    values = table.values(first)
    distinct = len(np.unique(table.columns[first])) == len(values) > 3
    if np.isinf(values).all() or (distinct and np.isinf(values).any()):  # such as 1, 2a, 2b, 3
        return first
    numbered = table.header is not None and table.names[first] in ("", *NUMBERINGS)
    return first if numbered and not _counts_rows(values) else None


def _counts_rows(values: np.ndarray) -> bool:
    """Say whether a column only numbers the rows, from 1 as R does or from 0 as pandas does."""
    return values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))


def is_blank(table: Table, column: int) -> bool:
    return not table.names[column] and bool(np.isnan(table.values(column)).all())
