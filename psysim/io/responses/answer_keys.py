"""Chosen options, such as letters, scored by a row named KEY."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from psysim.io.notes import listed
from psysim.io.responses.matching import id_columns
from psysim.io.responses.scores import read_scores
from psysim.io.tables.table import Table, fold, to_number, to_text

KEY_NAMES = ("key", "answer key", "answer_key", "answerkey", "答案", "标准答案", "正确答案")
_SPELLINGS = {
    spell(name) for name in KEY_NAMES for spell in (str, str.upper, str.title, str.capitalize)
}
_SURNAME = "Key"  # which is the key only in the first or the last row


def split_key(table: Table) -> tuple[Table, dict[int, str]]:
    """Return the table without its key's row, and the key by column. It is empty without one."""
    codes = [code for code, word in enumerate(table.words) if word.strip() in _SPELLINGS]
    if not codes:
        return table, {}
    last = len(table.rows) - 1
    marks = {}
    worded = sorted(table.worded)
    for column in {*worded[:3], *id_columns(table, worded)}:
        for row in np.flatnonzero(np.isin(table.columns[column], codes))[:100].tolist():
            if table.shown(row, column).strip() != _SURNAME or row in (0, last):
                marks[row] = column
    if not marks:
        return table, {}
    row, *further = sorted(marks)
    if further:
        cause = "a second key. Put each form of the test in a file of its own."
        raise table.fault(cause, further[0], marks[further[0]])
    if not last:
        raise table.fault("there are no persons besides the key.", row, marks[row])
    cells = {column: table.shown(row, column).strip() for column in range(len(table.columns))}
    key = {
        column: cell
        for column, cell in cells.items()
        if cell not in _SPELLINGS and not math.isnan(to_number(cell))
    }
    if not key:
        raise table.fault("this row is named as the key, but has no answers.", row, marks[row])
    table.note(f"the row {cells[marks[row]]} is the key, and not a person.")
    columns = [np.delete(cells, row) for cells in table.columns]
    return replace(table, columns=columns, rows=np.delete(table.rows, row)), key


def scores_by_key(
    table: Table,
    key: dict[int, str],
    columns: list[int],
    highest: np.ndarray,
    lowest: int | None,
    missing: Sequence[float],
) -> np.ndarray:
    """Return what `read_scores` does. A column for which the key is empty holds scores already."""
    scores = np.empty((len(table.rows), len(columns)), np.int8)
    options: set[float | str] = set()
    unmatched = []
    keyed = np.array([column in key for column in columns])
    for at, column in compress(enumerate(columns), keyed):
        answer = key[column]
        if highest[at] > 1:
            cause = "this item has several steps, so leave its key empty and give its scores."
            raise table.fault(cause, None, column)
        cells, cell_of = np.unique(table.columns[column], return_inverse=True)
        chosen = [_option(cell, missing) for cell in table.spelt(column, cells)]
        right, given = _option(answer, ()), {option for option in chosen if option is not None}
        if given and all(isinstance(option, str) != isinstance(right, str) for option in given):
            cause = f"the key is {answer!r}, but the answers are of another kind, or are scores."
            raise table.fault(cause, None, column)
        marks = [-1 if option is None else option == right for option in chosen]
        scores[:, at] = np.array(marks, np.int8)[cell_of]
        options |= given
        if right not in given:
            unmatched.append(table.title(column))
    rights = {_option(key[column], ()) for column in compress(columns, keyed)}
    if options == {0, 1} and not rights <= options:
        raise table.fault("the answers are all 0 or 1, unlike the key. If scores, remove the key.")
    shown = listed(sorted(to_text(option).upper() for option in options), "option", most=12)
    advice = "If one of them means no answer, name it with --missing."
    table.note(f"scored by the key, as right or wrong, with {shown}. {advice}")
    if unmatched:
        table.note(f"nobody gave the key's answer to {listed(unmatched, 'item')}.")
    if others := list(compress(columns, ~keyed)):
        scores[:, ~keyed] = read_scores(table, others, highest[~keyed], lowest, missing)
    return scores


def _option(cell: str, missing: Sequence[float]) -> float | str | None:
    value = to_number(cell)
    if math.isnan(value) or value in missing:
        return None
    return value if math.isfinite(value) else fold(cell)
