"""Reading a Q-matrix."""

import re
from dataclasses import replace

import numpy as np

from psysim.cdm.models.qmatrix import MAX_ATTRIBUTES, QMatrix
from psysim.io.tables.items import (
    ITEM_NAMES,
    NUMBERINGS,
    counts_rows,
    gives_labels,
    is_blank,
    item_column,
    item_names,
)
from psysim.io.tables.layout import Expected
from psysim.io.tables.sources import Source, read_table, remembered
from psysim.io.tables.table import Table, fold

MOST_STEPS = 100  # of one item
_STEP_NAMES = ("step", "cat", "categ", "category", "步骤")
_ATTRIBUTE = re.compile(r"(a|att|attr|attributes?|skills?|k|kc|alpha|属性)[ _.]?\d*")
_EXPECTED = Expected(
    {*ITEM_NAMES, *_STEP_NAMES}, largest=1, part_name=r"(^|[\W_]|sim)q($|[\W_\d]|mat)"
)


@remembered
def read_q(source: Source, encoding: str | None = None) -> QMatrix:
    """Read a Q-matrix: `item`, optionally `step`, and a column of 0 and 1 for each attribute.

    >>> read_q([[1, 0], [0, 1], [1, 1]]).attributes
    ('A1', 'A2')
    """
    table = _with_items_in_rows(read_table(source, "Q-matrix", _EXPECTED, encoding))
    step = _step_column(table)
    item = _item_column(table, step)
    columns = [
        column
        for column in range(len(table.columns))
        if column not in (item, step) and _is_attribute(table, column)
    ]
    if not columns:
        raise table.fault("a Q-matrix needs a column of 0 and 1 for each attribute.")
    if len(columns) > MAX_ATTRIBUTES:
        raise table.fault(f"{len(columns)} attributes; the limit is {MAX_ATTRIBUTES}.")
    needs = _needs(table, columns)
    if step is None:
        items: tuple[str, ...] = item_names(table, item, columns)
        step_item = order = np.arange(len(needs))
    elif item is None:
        raise table.fault("steps need a column item beside them.", None, step)
    else:
        items, step_item, order = _steps(table, item, step)
    if len(columns) > len(needs):
        shape = f"{len(columns)} attributes and only {len(needs)} rows"
        table.note(f"{shape}. If the items are its columns, transpose it.")
    attributes = _attribute_names(table, columns)
    return QMatrix(items, attributes, step_item[order], needs[order], tuple(table.notes))


def _with_items_in_rows(table: Table) -> Table:
    """Transpose a table that is wider than long, and calls its rows attributes or skills."""
    if table.header is None or len(table.columns) - 1 <= len(table.rows):
        return table
    labels = table.text(0).tolist()
    corner = table.names[0]
    named = _ATTRIBUTE.fullmatch(corner) and 0 in table.worded and np.isinf(table.values(0)).all()
    if corner in ITEM_NAMES or not (named or all(_ATTRIBUTE.fullmatch(fold(x)) for x in labels)):
        return table
    entries = list(range(1, len(table.columns)))
    for column in entries:
        values = table.values(column)
        table.refuse(~np.isin(values, (0, 1)) & ~np.isnan(values), column, "{} should be 0 or 1.")
    table.note("read with attributes in rows and items in columns.")
    return replace(
        table,
        name=f"{table.name} (transposed)",
        header=["item", *labels],
        columns=[np.arange(len(entries)), *table.block(entries, slice(None))],
        rows=range(2, len(entries) + 2),
        words=table.header[1:],
        worded=frozenset({0}),
    )


def _item_column(table: Table, step: int | None) -> int | None:
    item = item_column(table, [] if step is None else [step])
    if item is not None:
        return item
    if step:  # an item's name comes once for each of its steps
        return step - 1 if table.names[step - 1] else None
    values = table.values(0)
    numbered = len(np.unique(values)) == len(values) > 2 and np.isfinite(values).all()
    return 0 if numbered and not counts_rows(values) else None


def _step_column(table: Table) -> int | None:
    column = table.find(*_STEP_NAMES)
    described = column is not None and np.isinf(table.values(column)).all()
    return None if described and table.find("step") is None else column


def _is_attribute(table: Table, column: int) -> bool:
    """Tell an attribute from numbers or names of the rows, a margin, or words about each item."""
    values = table.values(column)
    if is_blank(table, column) or table.names[column] in NUMBERINGS:
        return False
    if gives_labels(table, column) and (counts_rows(values) or np.isin(values, (0, 1)).sum() < 2):
        return False
    if table.header is not None and not any(table.names[: column + 1]):
        return False
    words = table.text(column)[np.isinf(values)]
    return np.isfinite(values).any() or all(len(word) < 4 for word in words)


def _needs(table: Table, columns: list[int]) -> np.ndarray:
    values = table.block(columns, slice(None)).astype(float)
    if not (values == 0).any():  # only the ones were typed
        values[np.isnan(values)] = 0
    for column, entries in zip(columns, values.T, strict=True):
        table.refuse(~np.isin(entries, (0, 1)), column, "{} should be 0 or 1.")
    cause = "this row needs no attribute. Every item or step needs at least one 1."
    table.refuse(values.sum(axis=1) == 0, columns[0], cause)
    return np.ascontiguousarray(values == 1)


def _attribute_names(table: Table, columns: list[int]) -> tuple[str, ...]:
    if table.header is None:
        return tuple(f"A{number}" for number in range(1, len(columns) + 1))
    table.refuse_repeated_names(columns)
    return tuple(table.header[column] for column in columns)


def _steps(table: Table, item: int, step: int) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """Return the items, each row's item, and the order that puts each item's steps together."""
    names, steps = table.text(item), table.numbers(step)
    cause = f"{{}} is not a step: they count from 1, to {MOST_STEPS} at most."
    table.refuse((steps < 1) | (steps > MOST_STEPS) | (steps % 1 != 0), step, cause)
    for row in range(1, len(names)):  # a name typed once, or merged, over an item's steps
        if not names[row] and steps[row] == steps[row - 1] + 1:
            names[row] = names[row - 1]
    table.refuse(names == "", item, "the item is empty.")
    pairs = list(zip(names, steps, strict=True))
    table.refuse_repeats(pairs, item, "step of item")
    given = set(pairs)
    gaps = np.array([number > 1 and (name, number - 1) not in given for name, number in pairs])
    table.refuse(gaps, step, "this item has a step {}, but not the step before it.")
    index = {name: position for position, name in enumerate(dict.fromkeys(names))}
    step_item = np.array([index[name] for name in names])
    return tuple(index), step_item, np.lexsort((steps, step_item))
