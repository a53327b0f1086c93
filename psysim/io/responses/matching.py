"""Which columns of the responses are items, which are the ids, and which are neither."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from psysim.io.notes import listed
from psysim.io.responses.numbering import by_position, match_without_names
from psysim.io.tables.items import is_blank, spellings
from psysim.io.tables.table import Names, Positions, Table, fold, positions
from psysim.support.errors import suggest

_PERSONS = ("person", "examinee", "student", "respondent", "subject")
_FURTHER_PERSONS = ("user", "participant", "candidate", "pupil", "learner")
# In order of preference. Any other name that ends in id comes before the personal names.
_IDS = (
    *("id", *_PERSONS, "学号", "考号", "编号"),
    *spellings([*_PERSONS, *_FURTHER_PERSONS, "resp", "stu"], ["id"]),
)
_PERSONAL_NAMES = ("name", "姓名", *_FURTHER_PERSONS)
ID_NAMES = frozenset({*_IDS, *_PERSONAL_NAMES})
_ENDS_IN_ID = re.compile(r".+[ _.-]id")


class Match(NamedTuple):
    item_of: dict[int, int]  # by column
    items: tuple[str, ...]  # the names under which the results give the items
    id_column: int | None


def match_columns(
    table: Table, items: Names, ignored: set[int], missing: Sequence[float], keyed: Collection[int]
) -> Match:
    """Find each item's column: by name, or else by the number in its name, or else by position."""
    count, unnamed = len(items), isinstance(items, Positions)
    if table.header is None:
        return _without_header(table, items, missing)
    found = [(_by_name(table, names), names) for names in (items, *items.aliases)]
    if unnamed and len(found[0][0]) < count:
        found[0] = {}, items
    item_of, names = max(found, key=lambda pair: len(pair[0]))
    reading = list(table.notes)  # which may be why the columns do not match
    if names is not items:
        table.note(f"matched to the items by their labels, such as {names[0]!r}.")
    others = sorted(set(range(len(table.columns))) - ignored - set(item_of))
    id_column, scored, rest = _other_columns(table, others, missing, keyed)
    if scored and not item_of:
        item_of = match_without_names(table, scored, items)
        if item_of and items == positions(count):
            table.refuse_repeated_names(list(item_of))
            title_of = {item: table.header[column] for column, item in item_of.items()}
            names = tuple(title_of.get(item, name) for item, name in enumerate(items))
    unknown = [column for column in scored if column not in item_of]
    if unknown and len(item_of) < count:  # they may be the missing items, misspelt
        absent = [names[item] for item in sorted(set(range(count)) - set(item_of.values()))]
        titles = [table.header[column] for column in unknown]
        cause = (
            f"this item is not in the bank or Q-matrix. {suggest(titles[0], absent)} That goes for "
            f"{listed(titles, 'column')}. Remove those that are not items, or name them with "
            "--ignore, which takes patterns such as 'other*'."
        )
        raise table.fault(" ".join([cause, *reading]), None, unknown[0])
    item_of = {column: item for column, item in item_of.items() if column not in ignored}
    if not item_of:
        cause = f"no column is named after an item, such as {items[0]!r}, or holds scores."
        raise table.fault(" ".join([cause, "Letters need a row KEY.", *reading]))
    note_left_out(table, sorted([*unknown, *rest]))
    return Match(item_of, names, id_column)


def note_left_out(table: Table, columns: list[int]) -> None:
    if titles := [table.title(column) for column in columns]:
        table.note(f"left out, as not items: {listed(titles, 'column')}.")


def id_columns(table: Table, columns: list[int]) -> list[int]:
    """Return those of `columns` whose names are those of ids, the likeliest first."""
    names = [table.names[column] for column in columns]
    ranked = [*_IDS, *filter(_ENDS_IN_ID.fullmatch, names), *_PERSONAL_NAMES]
    return [columns[names.index(name)] for name in ranked if name in names]


def _without_header(table: Table, items: Names, missing: Sequence[float]) -> Match:
    columns = list(range(len(table.columns)))
    with_ids = len(columns) == len(items) + 1 and not _holds_scores(table, 0, missing)
    item_of = by_position(table, columns[with_ids:], len(items))
    return Match(item_of, items, 0 if with_ids else None)


def _as_in_r(name: str) -> str:
    """Return a name as R's read.csv changes it: `Item 1` to `item.1`, and `1a` to `x1a`."""
    name = re.sub(r"\W", ".", fold(name))
    return f"x{name}" if name[:1].isdigit() and not name.isdigit() else name


def _by_name(table: Table, items: Sequence[str]) -> dict[int, int]:
    """Return the item of each column that names one: exactly, or else but for case and spacing."""
    item_of: dict[int, int] = {}
    column_of: dict[int, int] = {}
    for spell in str, fold, _as_in_r:
        if spell is _as_in_r and len(column_of) == len(items):
            break
        known: dict[str, int | None] = {}
        for item, name in enumerate(map(spell, items)):
            known[name] = None if name in known else item
        for column, name in enumerate(table.header or ()):
            if column not in item_of and (found := known.get(spell(name))) is not None:
                if column_of.setdefault(found, column) != column:
                    first, second = sorted((column, column_of[found]))
                    raise table.repeated(second, first)
                item_of[column] = found
    return item_of


def _other_columns(
    table: Table, columns: list[int], missing: Sequence[float], keyed: Collection[int]
) -> tuple[int | None, list[int], list[int]]:
    """Of the columns that name no item, return the ids, those with scores, and the rest."""
    columns = [column for column in columns if not is_blank(table, column)]
    names = [table.names[column] for column in columns]
    id_column = table.find(*(table.names[column] for column in id_columns(table, columns)))
    row_names = columns[0] if names[:1] == [""] and not any(table.names[: columns[0]]) else None
    scored = [
        column
        for column in columns
        if column not in (id_column, row_names)
        and (column in keyed or not table.ordered or _holds_scores(table, column, missing))
    ]
    rest = sorted(set(columns) - {id_column, row_names, *scored})
    if id_column is None and rest and not any(table.names[: rest[0]]):
        mostly_distinct = 2 * len(np.unique(table.columns[rest[0]])) > len(table.rows)
        id_column = rest.pop(0) if mostly_distinct else None  # or else a class or a sex
    return row_names if id_column is None else id_column, scored, rest


def _holds_scores(table: Table, column: int, missing: Sequence[float]) -> bool:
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
