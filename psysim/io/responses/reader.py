"""Reading persons' scores on the items of a bank or a Q-matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import chain

import numpy as np

from psysim.io.responses.answer_keys import KEY_NAMES, scores_by_key, split_key
from psysim.io.responses.labels import check_value_labels, refuse_rows_that_are_no_persons
from psysim.io.responses.long_format import LONG_NAMES, widened
from psysim.io.responses.matching import ID_NAMES, match_columns
from psysim.io.responses.scores import read_scores
from psysim.io.tables.layout import Expected
from psysim.io.tables.sources import Source, read_table, remembered
from psysim.io.tables.table import Names, Table, fold
from psysim.support.errors import suggest


@dataclass(frozen=True, eq=False)
class Responses:
    ids: np.ndarray  # as typed; 1, 2, … where the table has none
    scores: np.ndarray  # persons × items, int8, from 0, and -1 where not answered
    items: tuple[str, ...]  # the names asked for or, if those were positions, the table's own
    present: np.ndarray  # for each item, whether the table has a column for it
    notes: tuple[str, ...]  # what the user should know of how the table was read


@remembered
def read_responses(
    source: Source,
    items: Sequence[str],
    highest_scores: np.ndarray,
    missing: Sequence[float | str] = (),
    ignore: Sequence[str] = (),
    lowest: int | None = None,
    encoding: str | None = None,
) -> Responses:
    """Read scores, with the columns put in the order of `items`.

    `missing` lists codes that mean "not answered", and `ignore` columns that are not items.
    `lowest` is the code of the lowest score, which by default must be plain from the scores.

    >>> read_responses({"y": [1, None], "x": [0, 2]}, ["x", "y"], np.array([2, 1])).scores
    array([[ 0,  1],
           [ 2, -1]], dtype=int8)
    """
    items = items if isinstance(items, Names) else Names(items)
    top = int(highest_scores.max())
    expected = _expected(items, top)
    codes = [code for code in missing if not isinstance(code, str)]
    table = read_table(source, "responses", expected, encoding)
    if len(table.columns) == 1 < len(items) == len(table.rows) and not table.header:
        table = Table(table.name, None, table.values(0)[:, None], [1])  # one person's answers
    table, ignored = _with_persons_in_rows(table, expected, ignore)
    table, key = split_key(table)
    options = [column for column, answer in key.items() if len(answer) == 1]
    item_of, names, id_column = match_columns(table, items, ignored, codes, options)
    table.refuse_broken([*item_of] if id_column is None else [id_column, *item_of])
    _refuse_header_of_scores(table, top + (lowest or 0))
    if id_column is not None:
        refuse_rows_that_are_no_persons(table, id_column)
    columns = sorted(item_of, key=item_of.__getitem__)
    present = np.zeros(len(items), bool)
    present[list(item_of.values())] = True
    scored = [column for column in columns if column not in key]
    check_value_labels(table, scored, top, lowest, codes)
    answers = _without(table, {fold(code) for code in missing if isinstance(code, str)})
    highest = highest_scores[present].astype(np.uint8)
    if key:
        scores = scores_by_key(answers, key, columns, highest, lowest, codes)
    else:
        scores = read_scores(answers, columns, highest, lowest, codes)
    if not present.all():
        given, scores = scores, np.full((len(scores), len(items)), -1, np.int8)
        scores[:, present] = given
    if id_column is None and table.rows[-1] - table.rows[0] >= len(table.rows):
        table.note("there are no ids, and empty rows were not counted as persons.")
    return Responses(_ids(table, id_column), scores, names, present, tuple(table.notes))


def _without(table: Table, codes: set[str]) -> Table:
    """Return the table with empty cells in place of these words."""
    if not codes:
        return table
    return replace(table, words=["" if fold(word) in codes else word for word in table.words])


def _with_persons_in_rows(
    table: Table, expected: Expected, ignore: Sequence[str]
) -> tuple[Table, set[int]]:
    """Return the table in wide format, and its columns to ignore."""
    ignored = _ignored(table, ignore)
    if wide := widened(table, expected.item_names, set().union(*ignored.values())):
        # Its columns are the items, which may be ignored too.
        table, ignored = wide, _ignored(wide, [name for name in ignore if not ignored[name]])
    for name, found in ignored.items():
        if not found:
            raise table.fault(f"no column {name!r} to ignore. {suggest(name, table.header or [])}")
    return table, set().union(*ignored.values())


def _expected(items: Names, highest: int) -> Expected:
    names = frozenset(map(fold, chain(items, *items.aliases)))
    return Expected(
        {*names, *ID_NAMES, *LONG_NAMES},
        item_names=names,
        id_names=ID_NAMES,
        key_names=KEY_NAMES,
        items=len(items),
        largest=highest + 1,
        has_spare_columns=True,
    )


def _refuse_header_of_scores(table: Table, highest: int) -> None:
    """A first row such as 2,1,3 in a file may be items' names, or the first person's scores."""
    if table.header_row and all(name.isdecimal() and int(name) <= highest for name in table.names):
        cause = "this row could be a header or a person's scores. Add a header with a column id."
        raise table.fault(cause, None, 0)


def _ignored(table: Table, ignore: Sequence[str]) -> dict[str, list[int]]:
    """Return the columns that each name or pattern stands for."""
    return {
        name: [at for at, own in enumerate(table.names) if own == fold(name)]
        or [at for at, own in enumerate(table.names) if own and fnmatchcase(own, fold(name))]
        for name in ignore
    }


def _ids(table: Table, column: int | None) -> np.ndarray:
    if column is None:
        return np.arange(1, len(table.rows) + 1)
    cells = table.columns[column]
    if column not in table.worded and cells.dtype.kind in "iu":
        if not (cells[1:] > cells[:-1]).all():
            table.refuse_repeats(cells.tolist(), column, "id")
        return cells
    return table.labels(column, "id")
