"""Matching columns to items without their names: by the numbers in them, or by position."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice, product

from psysim.io.notes import listed
from psysim.io.tables.table import Names, Positions, Table, fold, positions

_NUMBER = re.compile(r"\d{1,9}")
_BARE_NUMBER = re.compile(r"\d{1,9}(\.0*)?")
_NAME_THEM = "Give the bank or Q-matrix a column item with the names of these columns."


def _series(names: Sequence[str]) -> list[dict[int, int]]:
    """Return each way to number the names, or some of them, as positions by number.

    Numbers form a series if they follow the same text, or have the same place in their names.

    >>> _series(["T1_Q2", "T1_Q1", "sex"])[0]
    {2: 0, 1: 1}
    """
    series = defaultdict(list)
    for position, name in enumerate(map(fold, names)):
        for place, number in enumerate(islice(_NUMBER.finditer(name), 5)):
            for key in name[: number.start()], place:
                series[key].append((int(number[0]), position))
    return [dict(pairs) for pairs in series.values() if len(dict(pairs)) == len(pairs)]


def _bare_numbers(names: Sequence[str]) -> dict[int, int]:
    return {int(float(name)): at for at, name in enumerate(names) if _BARE_NUMBER.fullmatch(name)}


def _counts_from(first: int, stem: str, titles: list[str]) -> bool:
    """Say whether the titles are numbers in order, each with or without a stem such as V."""
    numbers = _bare_numbers([fold(title).removeprefix(stem) for title in titles])
    return numbers == {first + at: at for at in range(len(titles))}


def _by_number(titles: list[str], items: Names) -> list[dict[int, int]]:
    """Return the largest matches of the bare numbers in one table to a series in the other."""
    pairs = [
        *product(_series(titles), [_bare_numbers(items)]),
        *product([_bare_numbers(titles)], _series(items)),
    ]
    matches = {
        frozenset((theirs[number], ours[number]) for number in theirs.keys() & ours.keys())
        for theirs, ours in pairs
    }
    most = max(map(len, matches), default=0)
    return [dict(match) for match in matches if len(match) == most > 0]


def _refuse_misplaced(table: Table, names: Sequence[str]) -> None:
    """Refuse a match by position if the names number the items 1, 2, … in another way."""
    numbered = sum(bool(_NUMBER.search(name)) for name in names)
    for series in _series(names):
        if len(series) == numbered > 1 and all(1 <= number <= len(names) for number in series):
            for number, at in series.items():
                if number != at + 1:
                    raise table.fault(
                        f"{names[at]!r} is item {at + 1} by its position, but item {number} by "
                        f"its number. {_NAME_THEM}"
                    )


def _refuse_longer_series(
    table: Table, columns: list[int], matched: Collection[int], count: int
) -> None:
    forms = {_NUMBER.sub("#", table.names[column]) for column in matched}
    for column in columns:
        if column not in matched and _NUMBER.sub("#", table.names[column]) in forms:
            cause = f"the items are numbered 1 to {count}, and this is none of them. {_NAME_THEM}"
            raise table.fault(f"{cause} Name any that are not items with --ignore.", None, column)


def match_without_names(table: Table, columns: list[int], items: Names) -> dict[int, int]:
    """Match columns that name no item, by number or by position. Refuse if the two disagree."""
    count, unnamed = len(items), isinstance(items, Positions)
    titles = [(table.header or [])[column] for column in columns]

    # R and pandas make up such names for the columns of a matrix.
    from_r = _counts_from(1, "v", titles) and not _bare_numbers(titles)
    if from_r or _counts_from(0, "", titles):
        return by_position(table, columns, count)
    # Items without names have no numbers of their own, so only a whole series can stand for them.
    matches = [match for match in _by_number(titles, items) if len(match) == count or not unnamed]
    in_place = table.ordered and len(columns) == count
    for labels in items.aliases if unnamed else ():
        _refuse_misplaced(table, labels)
    if matches[1:]:
        raise table.fault(
            f"the numbers in the names of {listed(titles, 'column')} fit the items in several "
            f"ways. {_NAME_THEM} Name any that are not items with --ignore."
        )
    if matches and not (unnamed and in_place):
        item_of = {columns[at]: item for at, item in matches[0].items()}
        how = "the number in each name"
        if items == positions(count):  # these may be the rows of a selection from a longer test
            _refuse_longer_series(table, columns, item_of, count)
    elif in_place and (items == positions(count) or _counts_from(1, "x", titles)):
        _refuse_misplaced(table, titles)
        _refuse_misplaced(table, items)
        item_of, how = by_position(table, columns, count), "position"
        if unnamed and matches:  # numbers and positions agree
            return item_of
    elif unnamed and table.ordered:
        return by_position(table, columns, count)
    else:
        return {}
    first, last = (
        f"{titles[columns.index(column)]} is item {items[item_of[column]]}"
        for column in (min(item_of), max(item_of))
    )
    table.note(f"columns were matched to items by {how}: {first}, …, {last}.")
    return item_of


def by_position(table: Table, columns: list[int], items: int) -> dict[int, int]:
    if len(columns) != items:
        raise table.fault(
            f"{len(columns)} columns of scores, but the bank or Q-matrix has {items} items. "
            "Without item names on both sides they are matched by position, and must be as many."
        )
    return {column: item for item, column in enumerate(columns)}
