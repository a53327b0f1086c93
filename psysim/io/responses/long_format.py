"""Answers in long format, with a row for each, turned into a row for each person."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from psysim.io.notes import listed
from psysim.io.responses.matching import id_columns, note_left_out
from psysim.io.tables.items import ITEM_NAMES, NUMBERINGS, counts_rows, is_distinct, spellings
from psysim.io.tables.layout import check_cells
from psysim.io.tables.table import Table, fold, to_number
from psysim.support.errors import InputError

# Each list is in order of preference. R's melt and pivot_longer write `variable` or `name`.
_ITEMS = (
    *(name for name in ITEM_NAMES if name not in ("id", "name")),
    *spellings(["exer", "exercise", "task", "q"], ["id"]),
    *(name for name in NUMBERINGS if name.startswith(("item", "question"))),
    *("exercise", "problem", "task", "variable"),
)
_SCORES = (
    *("score", "item_score", "scored", "correct", "is_correct", "iscorrect", "points"),
    *("accuracy", "acc", "result", "outcome", "得分", "分数"),
)
_ANSWERS = ("resp", "response", "answer", "rating", "value", "作答")  # scores, or chosen options
LONG_NAMES = (*_ITEMS, *_SCORES, *_ANSWERS)


@dataclass(eq=False)
class Widened(Table):
    """A table made from a long one, into which its messages point."""

    locate: Callable[[str, int | None, int], InputError] = field(kw_only=True)

    def fault(self, cause: str, row: int | None = None, column: int | None = None) -> InputError:
        if column is None:
            return super().fault(cause)
        return self.locate(cause, None if row is None else int(self.rows[row]), column)


def widened(table: Table, items: Collection[str], ignored: Collection[int]) -> Table | None:
    """Return a long table as a wide one, or None if it is not long. `items` are folded names."""
    columns = [column for column in range(len(table.columns)) if column not in ignored]
    names = [table.names[column] for column in columns]
    if table.header is None or any(name in items for name in names):
        return None

    def named(known: Collection[str]) -> list[int]:
        return [table.find(name) or 0 for name in known if name in names]

    def lists_items(column: int) -> bool:
        if column not in table.worded:
            return False
        cells = {fold(table.shown(row, column)) for row in range(min(len(table.rows), 50))}
        return 2 * sum(cell in items and not cell.isdigit() for cell in cells) > len(cells)

    item = next(filter(lists_items, columns), next(iter(named(_ITEMS)), None))
    if item is None:
        return None
    rest = [column for column in columns if column != item and table.names[column]]
    persons = id_columns(table, rest)
    scores = named((*_SCORES, *_ANSWERS))
    if len(rest) == 2 and (persons or scores):
        persons = persons or [column for column in rest if column not in scores]
        scores = scores or [column for column in rest if column not in persons]
    spare = [column for column in rest if column not in scores]
    person = _person_column(table, persons, item, spare) if scores else None
    if person is None:
        if not lists_items(item):
            return None
        cause = (
            "the items run down this column. Give a row for each person and a column for each "
            "item, or else a row for each answer, with the columns id, item and score."
        )
        raise table.fault(cause, None, item)
    score = _score_column(table, scores, person, item, spare)
    table.refuse_broken([person, item, score])
    wide = _pivot(table, person, item, score)
    if labels := table.value_labels.get(table.header[score]):
        wide.value_labels = dict.fromkeys(wide.header or (), labels)
    wide.note(
        f"read a row for each answer, with the person in {table.header[person]}, "
        f"the item in {table.header[item]} and the score in {table.header[score]}."
    )
    note_left_out(table, [column for column in rest if column not in (person, score)])
    return wide


def _combinations(table: Table, *columns: int) -> int:
    """Count the different rows that these columns have."""
    import pandas as pd

    return int((~pd.DataFrame({at: table.columns[at] for at in columns}).duplicated()).sum())


def _undecided(table: Table, columns: list[int], what: str) -> InputError:
    titles = listed([table.title(column) for column in columns], "column", most=20)
    return table.fault(f"{titles} could hold the {what}. Name all but one with --ignore.")


def _person_column(table: Table, named: list[int], item: int, spare: list[int]) -> int | None:
    """Return the column of persons. One that is called `id` may only number the rows."""
    rows = len(table.rows)
    for column in named:
        if spare == [column] or not is_distinct(table, column):
            return column
    if named and is_distinct(table, item) and not counts_rows(table.values(named[0])):
        return named[0]
    repeating = [column for column in spare if 2 * _combinations(table, column) <= rows]
    fitting = [column for column in repeating if _combinations(table, column, item) == rows]
    if len(fitting) == 1:
        return fitting[0]
    if fitting or (named and not all(is_distinct(table, column) for column in spare)):
        raise _undecided(table, fitting or spare, "persons")
    return next(iter(named), None)


def _could_be_scores(table: Table, column: int, person: int, item: int) -> bool:
    """Say whether a column has small numbers from 0 that vary within persons and within items."""
    values = table.values(column)
    if 0 not in values or not np.isin(values[~np.isnan(values)], range(10)).all():
        return False
    groups = (_levels(table, other)[0] for other in (person, item))
    return all(np.isin(group[values == 0], group[values > 0]).any() for group in groups)


def _score_column(table: Table, named: list[int], person: int, item: int, spare: list[int]) -> int:
    """Return the column of scores. Chosen options may stand beside it, as letters or numbers."""
    candidates = [
        column
        for column in named
        if table.names[column] in _SCORES or np.isinf(table.values(column)).mean() < 0.5
    ]
    if table.names[named[0]] in _ANSWERS and candidates:
        others = (column for column in spare if column != person)
        candidates += [column for column in others if _could_be_scores(table, column, person, item)]
    if candidates[1:]:
        raise _undecided(table, candidates, "scores")
    return (candidates or named)[0]


def _levels(
    table: Table, column: int, key: Callable[[str], str] = str.strip
) -> tuple[np.ndarray, list[str]]:
    """Return each row's level and the levels' text, in the order in which they first come."""
    import pandas as pd

    codes, cells = pd.factorize(table.columns[column], use_na_sentinel=False)
    texts = np.array([cell.strip() for cell in table.spelt(column, cells)], object)
    merged, _ = pd.factorize(np.array(list(map(key, texts)), object))
    return merged[codes], texts[np.unique(merged, return_index=True)[1]].tolist()


def _pivot(table: Table, person: int, item: int, score: int) -> Widened:
    person_of, ids = _levels(table, person, partial(unicodedata.normalize, "NFKC"))
    item_of, names = _levels(table, item, fold)
    answer_of, answers = _levels(table, score)
    if "" in ids:
        table.refuse(person_of == ids.index(""), person, "the id is empty.")
    if "" in names:
        table.refuse(item_of == names.index(""), item, "the item is empty.")
    check_cells(table.name, len(ids) * len(names))
    cells = np.zeros((len(names), len(ids)), np.min_scalar_type(len(answers)))
    cells[item_of, person_of] = answer_of + 1
    if np.count_nonzero(cells) < len(table.rows):
        pairs = (person_of * len(names) + item_of).tolist()
        table.refuse_repeats(pairs, item, "answer of this person to the item")
    order = np.argsort(list(map(to_number, names)), kind="stable")

    def locate(cause: str, row: int | None, column: int) -> InputError:
        found = np.ones(len(item_of), bool) if row is None else person_of == row
        if column:
            found &= item_of == order[column - 1]
        at = person if not column else item if row is None else score
        return table.fault(cause, int(found.argmax()), at)

    if len(set(map(fold, ids))) < len(ids):
        twin = Counter(map(fold, ids)).most_common(1)[0][0]
        table.note(f"the id {twin!r} has several spellings, and each is a person.")
    columns = [np.arange(len(ids)) + len(answers) + 1, *(cells[at] for at in order)]
    return Widened(
        table.name,
        ["id", *(names[at] for at in order)],
        columns,
        range(len(ids)),
        words=["", *answers, *ids],
        worded=frozenset(range(len(columns))),
        notes=table.notes,
        ordered=False,
        locate=locate,
    )
