"""Answers as one string for each person, a character an item, as BILOG and Winsteps take them."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from psysim.io.tables.layout import (
    HEAD_ROWS,
    MOST_COLUMNS,
    Expected,
    Row,
    filled,
    recognised,
    table_of,
)
from psysim.io.tables.table import Table
from psysim.support.errors import InputError

_FEWEST_ITEMS = 3  # shorter strings could be anything


def from_fields(name: str, rows: Iterable[Row], expected: Expected) -> Table | None:
    """Return the table if a field of each row is a string of answers. An id may stand first."""
    rows, items = filled(rows), expected.items
    head = list(islice(rows, HEAD_ROWS))
    if not head or not _may_be_strings(head, expected):
        return None
    first, rest = head[0][1], head[1:] or head
    fields = [
        field
        for field in range(len(first))
        if 2 * sum(_is_string(cells[field : field + 1], items) for _, cells in rest) > len(rest)
    ]
    if not fields:
        return None
    field = fields[-1]
    others = [at for at in range(len(first)) if at != field]
    label, titles = first[field].strip(), [first[at] for at in others]
    is_long = recognised(titles, expected.names) > recognised(titles, expected.id_names)
    has_header = recognised(first, expected.names) or (label.isalpha() and len(label) != items)
    if is_long or recognised([label], expected.id_names) or (has_header and not head[1:]):
        return None
    ids = [at for at in others if recognised([first[at]], expected.id_names)][:1] or others[:1]

    def split() -> Iterator[Row]:
        for number, cells in chain(head[bool(has_header) :], rows):
            if len(cells) != len(first) or len(cells[field].strip()) != items:
                raise _wrong_length(name, number, items)
            yield number, [*(cells[at] for at in ids), *cells[field].strip()]

    return _table(name, split(), len(ids), items, f"column {field + 1}")


def from_lines(name: str, lines: Iterable[str], expected: Expected) -> Table | None:
    """Return the table if the answers stand at the same place in each line.

    A blank among them is no answer, and the rest of the line is the id.
    """
    numbered = ((number, line.rstrip("\r\n\x1a")) for number, line in enumerate(lines, start=1))
    rows = (row for row in numbered if row[1].strip())
    head, items = list(islice(rows, HEAD_ROWS)), expected.items
    words = [(number, line.split()) for number, line in head]
    if not head or not _may_be_strings(words, expected) or recognised(words[0][1], expected.names):
        return None
    sample = [line for _, line in head]
    if all(len(cells[-1]) == items for _, cells in words) and len(set(map(len, sample))) > 1:
        start = -items  # the ids differ in length, so count from the end
    elif (found := _start(sample, items)) is not None:
        start = found
    else:
        return None
    width = max(len(line.rstrip()) for line in sample)
    at_the_end = start < 0 or start + items == width
    apart = all(not line.rstrip()[-items - 1 : -items].strip() for line in sample)
    has_ids = width > items and any(line[:start].strip() or not at_the_end for line in sample)

    def split() -> Iterator[Row]:
        for number, line in chain(head, rows):
            end = len(line.rstrip())
            # Ids that are not padded push the answers along as they grow: p99, p100.
            moved = at_the_end and (start < 0 or end > width)
            at = end - items if moved else start
            answers = line[at : at + items]
            whole = not moved or (apart and answers == line.split()[-1])
            if len(answers) != items or not whole:
                raise _wrong_length(name, number, items)
            label = f"{line[:at].strip()} {line[at + items :].strip()}".strip()
            yield number, [label, *answers] if has_ids else list(answers)

    place = f"characters {start + 1} to {start + items}"
    return _table(name, split(), has_ids, items, "the end" if start < 0 else place)


def _may_be_strings(head: list[Row], expected: Expected) -> bool:
    """Say whether rows have too few cells for the items, and name none of them."""
    return expected.items >= _FEWEST_ITEMS and all(
        len(cells) < expected.items and not recognised(cells, expected.item_names)
        for _, cells in head
    )


def _is_string(cells: list[str], items: int) -> bool:
    return any(len(cell.strip()) == items for cell in cells)


def _start(lines: list[str], items: int) -> int | None:
    """Return where the answers begin: in a stretch of just their width, or else beside the id."""
    width = max(len(line.rstrip()) for line in lines)
    if width > MOST_COLUMNS:
        return None
    used = "".join(
        "x" if any(line[at : at + 1].strip() for line in lines) else " " for at in range(width)
    )
    stretches = [match.span() for match in re.finditer("x+", used)]

    def characters(start: int, end: int) -> set[str]:
        return {character for line in lines for character in line[start:end]}

    starts = [start for start, end in stretches if end - start == items] or [
        at
        for start, end in stretches
        if end - start > items
        for at in (start, end - items)
        # What is left over must be an id, and not further answers.
        if characters(start, end) != characters(at, at + items)
    ]
    # Answers take fewer different characters than ids do. If in doubt, the id comes first.
    return min(reversed(starts), key=lambda at: len(characters(at, at + items)), default=None)


def _wrong_length(name: str, row: int, items: int) -> InputError:
    return InputError(
        f"{name}, row {row}: the other rows have a string of {items} answers, and this one has "
        "not. Give each item one character, with . for no answer."
    )


def _table(name: str, rows: Iterator[Row], ids: int, items: int, place: str) -> Table:
    table = table_of(name, rows, ids + items, least=ids + items)
    first = f" The first id is {table.cell(0, 0)}." if ids else ""
    table.note(f"read a string of {items} answers from {place} of each row.{first}")
    return table
