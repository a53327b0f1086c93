"""Reading persons' scores on the items of a bank or a Q-matrix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from psysim.errors import suggest
from psysim.io.items import is_blank
from psysim.io.layout import Expected
from psysim.io.sources import Source, read_table, remembered
from psysim.io.table import Positions, Table, fold

_ID_NAMES = ("id", "person", "examinee", "student", "respondent", "subject", "学号", "考号", "编号")
_PERSONAL_NAMES = ("name", "姓名")
_ENDS_IN_ID = re.compile(r".+[ _.-]id|(person|examinee|student|resp|subject|user)id")
_CELLS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Responses:
    ids: np.ndarray  # as typed; 1, 2, … where the table has none
    scores: np.ndarray  # persons × items, int8, -1 where not answered
    items: tuple[str, ...]  # the names asked for or, if those were positions, the table's own
    present: np.ndarray  # for each item, whether the table has a column for it
    notes: tuple[str, ...]  # what the user should know of how the table was read


def read_responses(
    source: Source,
    items: Sequence[str],
    highest_scores: np.ndarray,
    missing: Sequence[float] = (),
    ignore: Sequence[str] = (),
) -> Responses:
    """Read scores, with the columns put in the order of `items`.

    `missing` lists codes that mean "not answered", and `ignore` columns that are not items.

    >>> read_responses({"y": [1, None], "x": [0, 2]}, ["x", "y"], np.array([2, 1])).scores
    array([[ 0,  1],
           [ 2, -1]], dtype=int8)
    """
    options = highest_scores.astype(np.uint8).tobytes(), tuple(missing), tuple(ignore)
    return remembered(_read_responses, source, tuple(items), isinstance(items, Positions), *options)


def _read_responses(
    source: Source,
    items: tuple[str, ...],
    unnamed: bool,
    highest: bytes,
    missing: tuple[float, ...],
    ignore: tuple[str, ...],
) -> Responses:
    table = read_table(source, "responses", _expected(items))
    if len(table.columns) == 1 < len(items) == len(table.rows) and not table.header:
        table = Table(table.name, None, table.values(0)[:, None], [1])  # one person's answers
    if table.header is None and len(table.columns) == len(items) and not ignore:
        in_order = list(range(len(items)))
        scores = _scores(table, in_order, in_order, highest, missing)
        return Responses(_ids(table, None), scores, items, np.ones(len(items), bool), _gaps(table))
    item_of = _match_names(table, items)
    ignored = _ignored(table, ignore)
    if unnamed and len(item_of) < len(items):
        item_of = {}
    others = sorted(set(range(len(table.columns))) - ignored - set(item_of))
    id_column, scored, notes = _other_columns(table, others, len(items), missing)
    if table.header is None or (scored and not item_of and (unnamed or _made_up(table, scored))):
        item_of = _match_positions(table, scored, len(items))
        if table.header is not None and unnamed:
            table.refuse_repeated_names(scored)
            items = tuple(table.header[column] for column in scored)
    elif scored:
        cause = (
            f"this item is not in the bank or Q-matrix. {suggest(table.header[scored[0]], items)} "
            "If the column is not an item, remove it or name it with --ignore."
        )
        raise table.fault(cause, None, scored[0])
    item_of = {column: item for column, item in item_of.items() if column not in ignored}
    if not item_of:
        raise table.fault(f"no column is named after an item, such as {items[0]!r}.")
    _refuse_header_of_scores(table, max(highest))
    notes += _gaps(table) if id_column is None else ()
    present = np.zeros(len(items), bool)
    present[list(item_of.values())] = True
    columns = sorted(item_of, key=item_of.__getitem__)
    scores = _scores(table, columns, [item_of[column] for column in columns], highest, missing)
    return Responses(_ids(table, id_column), scores, items, present, notes)


@lru_cache(maxsize=4)
def _expected(items: tuple[str, ...]) -> Expected:
    return Expected({*map(fold, items), *_ID_NAMES, *_PERSONAL_NAMES})


def _made_up(table: Table, columns: list[int]) -> bool:
    """Say whether these are the names that R (V1, V2, …) or pandas (0, 1, …) gives a matrix."""
    names = [table.names[column] for column in columns]
    return names in (
        [f"v{number + 1}" for number in range(len(names))],
        [str(number) for number in range(len(names))],
    )


def _refuse_header_of_scores(table: Table, highest: int) -> None:
    """A first row such as 2,1,3 in a file may be items' names, or the first person's scores."""
    if table.header_row and all(name.isdecimal() and int(name) <= highest for name in table.names):
        cause = "this row could be a header or a person's scores. Add a header with a column id."
        raise table.fault(cause, None, 0)


def _gaps(table: Table) -> tuple[str, ...]:
    note = f"{table.name}: there are no ids, and empty rows were not counted as persons."
    return (note,) if table.rows[-1] - table.rows[0] >= len(table.rows) else ()


def _match_names(table: Table, items: tuple[str, ...]) -> dict[int, int]:
    """Return the item of each column that names one: exactly, or else but for case and spacing."""
    if table.header is None:
        return {}
    exact = {name: item for item, name in enumerate(items)}
    folded: dict[str, int | None] = {}
    for item, name in enumerate(map(fold, items)):
        folded[name] = None if name in folded else item
    column_of: dict[int, int] = {}
    for column, name in enumerate(table.header):
        found = exact.get(name, folded.get(table.names[column]))
        if found is not None and column_of.setdefault(found, column) != column:
            raise table.repeated(column, column_of[found])
    return {column: item for item, column in column_of.items()}


def _match_positions(table: Table, columns: list[int], items: int) -> dict[int, int]:
    if len(columns) != items:
        raise table.fault(
            f"{len(columns)} columns of scores, but the bank or Q-matrix has {items} items. "
            "Without item names on both sides they are matched by position, and must be as many."
        )
    return {column: item for item, column in enumerate(columns)}


def _ignored(table: Table, ignore: tuple[str, ...]) -> set[int]:
    for name in ignore:
        if fold(name) not in table.names:
            raise table.fault(f"no column {name!r} to ignore. {suggest(name, table.header or [])}")
    names = set(map(fold, ignore))
    return {column for column, name in enumerate(table.names) if name in names}


def _other_columns(
    table: Table, columns: list[int], items: int, missing: tuple[float, ...]
) -> tuple[int | None, list[int], tuple[str, ...]]:
    """Of the columns that name no item, return the ids, those with scores, and a note on others."""
    if table.header is None:
        with_ids = len(columns) == items + 1 and not _holds_scores(table, columns[0], missing)
        return (columns[0], columns[1:], ()) if with_ids else (None, columns, ())
    columns = [column for column in columns if not is_blank(table, column)]
    names = [table.names[column] for column in columns]
    ranked = [*_ID_NAMES, *filter(_ENDS_IN_ID.fullmatch, names), *_PERSONAL_NAMES]
    id_column = table.find(*(name for name in ranked if name in names))
    row_names = columns[0] if names[:1] == [""] and not any(table.names[: columns[0]]) else None
    scored = [
        column
        for column in columns
        if column not in (id_column, row_names) and _holds_scores(table, column, missing)
    ]
    rest = sorted(set(columns) - {id_column, row_names, *scored})
    if id_column is None and rest and not any(table.names[: rest[0]]):
        mostly_distinct = 2 * len(np.unique(table.columns[rest[0]])) > len(table.rows)
        id_column = rest.pop(0) if mostly_distinct else None  # or else a class or a sex
    if id_column is None:
        id_column = row_names
    left_out = ", ".join(table.header[column] or f"column {column + 1}" for column in rest)
    note = f"{table.name}: left out, as neither items nor scores: {left_out}."
    return id_column, scored, (note,) if rest else ()


def _holds_scores(table: Table, column: int, missing: tuple[float, ...]) -> bool:
    """Say whether a column could be an item: mostly small whole numbers, and not a count."""
    values = table.values(column, slice(2000)).astype(float)
    if np.isnan(values).all():
        values = table.values(column).astype(float)
    given = values[~np.isnan(values)]
    if not len(given):  # an item that nobody answered, or room for remarks
        return any(map(str.isdigit, table.names[column]))
    if len(given) > 2 and given.max() > 2 and len(set(given.tolist())) == len(values):
        return False
    return np.isin(given, [*range(10), *missing]).mean() > 0.5


def _ids(table: Table, column: int | None) -> np.ndarray:
    if column is None:
        return np.arange(1, len(table.rows) + 1)
    cells = table.columns[column]
    if column not in table.worded and cells.dtype.kind in "iu":
        if not (cells[1:] > cells[:-1]).all():
            table.refuse_repeats(cells.tolist(), column, "id")
        return cells
    return table.labels(column, "id")


def _scores(
    table: Table, columns: list[int], items: list[int], tops: bytes, missing: tuple[float, ...]
) -> np.ndarray:
    """Return the scores in `columns`, which hold `items`, in rising order."""
    scores = np.full((len(table.rows), len(tops)), -1, np.int8)
    targets = slice(None) if len(items) == len(tops) else items
    highest = np.frombuffer(tops, np.uint8)[targets]
    height = max(2000, _CELLS_AT_ONCE // len(columns))
    for start in range(0, len(scores), height):
        rows = slice(start, start + height)
        values = table.block(columns, rows)
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int8)
        valid = (whole == values) & (whole.view(np.uint8) <= highest)
        if missing or not valid.all():
            absent = np.isnan(values) | np.isin(values, missing)
            if not (valid | absent).all():
                row, at = np.argwhere(~(valid | absent))[0].tolist()
                raise table.fault(
                    f"{table.cell(start + row, columns[at])} is not a possible score: this item "
                    f"is scored 0 to {highest[at]}. For no answer leave the cell empty, write NA, "
                    "or name your code with --missing.",
                    start + row,
                    columns[at],
                )
            whole |= -absent.view(np.int8)
        scores[rows, targets] = whole
    return scores
