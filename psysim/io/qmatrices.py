"""Reading a Q-matrix."""

import numpy as np

from psysim.cdm.qmatrix import MAX_ATTRIBUTES, QMatrix
from psysim.io.items import ITEM_NAMES, NUMBERINGS, is_blank, item_column
from psysim.io.layout import Expected
from psysim.io.sources import Source, read_table, remembered
from psysim.io.table import Table, positions

MOST_STEPS = 100  # of one item
_STEP_NAMES = ("step", "cat", "category", "步骤")


def read_q(source: Source) -> QMatrix:
    """Read a Q-matrix: `item`, optionally `step`, and a column of 0 and 1 for each attribute.

    >>> read_q([[1, 0], [0, 1], [1, 1]]).attributes
    ('A1', 'A2')
    """
    return remembered(_read_q, source)


def _read_q(source: Source) -> QMatrix:
    table = read_table(source, "Q-matrix", Expected({*ITEM_NAMES, *_STEP_NAMES}))
    step = _step_column(table)
    item = item_column(table, [] if step is None else [step])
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
        items = positions(len(needs)) if item is None else tuple(table.labels(item, "item"))
        step_item = order = np.arange(len(needs))
    elif item is None:
        raise table.fault("steps need a column item beside them.", None, step)
    else:
        items, step_item, order = _steps(table, item, step)
    return QMatrix(items, _attribute_names(table, columns), step_item[order], needs[order])


def _step_column(table: Table) -> int | None:
    column = table.find(*_STEP_NAMES)
    described = column is not None and np.isinf(table.values(column)).all()
    return None if described and table.find("step") is None else column


def _is_attribute(table: Table, column: int) -> bool:
    """Tell an attribute from row numbers, a margin, or words about each item."""
    values = table.values(column)
    if is_blank(table, column) or table.names[column] in NUMBERINGS:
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
        return tuple(f"A{number}" for number in positions(len(columns)))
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
