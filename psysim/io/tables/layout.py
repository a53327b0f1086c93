"""Finding the table in the rows of a file: its header, its width and its cells."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, count, islice
from typing import NamedTuple

import numpy as np

from psysim.io.tables.table import Table, fold, to_number
from psysim.support.errors import InputError

Row = tuple[int, list[str]]  # its number in the file, and its cells

MOST_BYTES = 1_500_000_000  # of a file, or of a workbook once unpacked
HEAD_ROWS = 50  # the header is looked for among this many rows that are not empty
MOST_COLUMNS = 100_000
MOST_CELLS = 600_000_000
_CELLS_AT_ONCE = 50_000
SUMMARIES = {"total", "totals", "sum", "mean", "average", "合计", "总计", "平均", "平均值", "均值"}


class Expected(NamedTuple):
    """What a kind of table has in its header, as folded names."""

    names: Collection[str]
    may_be_left_off: Collection[str] = ()  # last columns, before which a row may end
    largest: int | None = None  # no entry is larger, so a row 1, 2, … that passes it is a header
    has_spare_columns: bool = False  # the reader checks the columns that it uses for error cells
    part_name: str = "dat|resp|answer"  # a pattern for its name among the parts of an R list
    # For answers, which may come as strings:
    items: int = 0
    item_names: Collection[str] = ()
    id_names: Collection[str] = ()
    key_names: Collection[str] = ()  # which begin a row of letters that is no header


def check_bytes(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{name}: holds {size:,} bytes; the limit is {MOST_BYTES:,}.")


def check_cells(name: str, count: int) -> None:
    if count > MOST_CELLS:
        raise InputError(f"{name}: more than the limit of {MOST_CELLS:,} cells.")


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    """Leave out the empty rows."""
    return (row for row in rows if any(map(str.strip, row[1])))


def recognised(cells: list[str], known: Collection[str]) -> int:
    """Count the known column names in a row. Numbers count only where no data could pass so."""
    names = [name for name in map(fold, cells) if name]
    found = {name for name in names if name in known}
    numerals = [name for name in names if name.isdigit()]
    if len(numerals) > 1 and found.issuperset(numerals) and len(set(numerals)) == len(numerals):
        return len(found) if len(names) >= len(cells) - 1 else 0
    return len(found.difference(numerals))


def tabulate(name: str, rows: Iterable[Row], expected: Expected) -> Table:
    """Return the table in a file's rows."""
    rows = filled(rows)
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise InputError(f"{name}: the file is empty.")
    start, named = _start([cells for _, cells in head], expected)
    header_row, header = head[start] if named else (None, None)
    body = head[start + named :]
    if not body:
        raise InputError(f"{name}, row {header_row}: there are no rows under this header.")
    if header is not None:
        header = [cell.strip() for cell in header]
        # R's write.table leaves out the header's cell above the row names.
        one_longer = all(len(cells) == len(header) + 1 for _, cells in body)
        if one_longer and header[0] and any(cells[-1].strip() for _, cells in body):
            header.insert(0, "")
    first = header or body[0][1]
    if len(first) > MOST_COLUMNS:
        raise InputError(f"{name}: {len(first):,} columns; the limit is {MOST_COLUMNS:,}.")
    least = _span(first) if header else len(first)
    while header and least > 1 and fold(header[least - 1]) in expected.may_be_left_off:
        least -= 1
    table = table_of(name, chain(body, rows), len(first), least)
    if header is not None:
        while not header[-1] and not table.columns[len(header) - 1].any():
            header.pop()
        table.header, table.header_row = header, header_row
        table.columns, table.worded = table.columns[: len(header)], frozenset(range(len(header)))
    _refuse_summary_rows(table)
    return table


def _refuse_summary_rows(table: Table) -> None:
    for row in range(len(table.rows))[1:][-5:]:
        if fold(table.words[table.columns[0][row]]).rstrip(":") in SUMMARIES:
            cause = f"{table.cell(row, 0)} looks like a summary of the rows above. Remove the row."
            raise table.fault(cause, row, 0)


def _span(cells: list[str]) -> int:
    return max((column for column, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _start(head: list[list[str]], expected: Expected) -> tuple[int, bool]:
    """Return the row at which the table starts, below any title, and whether it is a header."""
    widest = max(map(_span, head))
    start, best = None, 0
    for row, cells in enumerate(head):
        found = recognised(cells, expected.names)
        if found > best and (found > 1 or 2 * _span(cells) > widest):
            start, best = row, found
        values = [to_number(cell) for cell in cells]
        if not found and sum(map(math.isfinite, values)) > max(1, widest // 2):
            break  # the data have begun
    if start is not None:
        return start, True
    sparse_rows: list[int] = []  # titles if a header follows, and else persons with few answers
    for row, cells in enumerate(head):
        values = [to_number(cell) for cell in cells if cell.strip()]
        words = sum(map(math.isinf, values))
        entries = len(values) - words  # numbers, and marks such as NA
        if 2 * _span(cells) > widest or (entries and not words):
            is_key = fold(cells[0]) in expected.key_names
            if not is_key and (words > entries or _counts_columns(cells, expected.largest)):
                return row, True
            return min([row, *sparse_rows]), False
        if entries and len(cells) >= widest:
            sparse_rows.append(row)
    return 0, True


def _counts_columns(cells: list[str], largest: int | None) -> bool:
    """Say whether a row numbers the columns: from 0, as pandas does, or from 1."""
    labelled = not cells[0].strip().isdigit()  # the cell above the row names
    numerals = [cell.strip() for cell in cells[labelled : _span(cells)]]
    counts = ([str(first + at) for at in range(len(numerals))] for first in (0, 1))
    if not numerals or numerals not in counts:
        return False
    if largest is not None and int(numerals[-1]) > largest:
        return True
    return numerals[0] == "0" and len(numerals) > (5 if cells[0] else 2)


def table_of(name: str, rows: Iterator[Row], width: int, least: int) -> Table:
    """Return rows of data, each of at least `least` cells, as a table without a header."""
    code_of: dict[str, int] = defaultdict(count(1).__next__, {"": 0})
    numbers: list[np.ndarray] = []
    parts: list[list[np.ndarray]] = [[] for _ in range(width)]
    total = 0
    while chunk := list(islice(rows, max(500, _CELLS_AT_ONCE // width))):
        total += len(chunk) * width
        check_cells(name, total)
        even = (
            cells if len(cells) == width else _evened(name, number, cells, width, least)
            for number, cells in chunk
        )
        codes = np.fromiter(map(code_of.__getitem__, chain.from_iterable(even)), np.uint32)
        codes = codes.reshape(-1, width)
        small = codes.T.astype(np.uint8, order="C")
        for column, largest in enumerate(codes.max(axis=0).tolist()):
            parts[column].append(small[column] if largest < 256 else codes[:, column].copy())
        numbers.append(np.array([number for number, _ in chunk]))
    columns, worded = [np.concatenate(part) for part in parts], frozenset(range(width))
    return Table(name, None, columns, np.concatenate(numbers), None, list(code_of), worded)


def _evened(name: str, number: int, cells: list[str], width: int, least: int) -> list[str]:
    """Trim or add empty cells past the last named column. Any other length may hide a shift."""
    if len(cells) < least or _span(cells) > width:
        column = min(len(cells), width) + 1
        raise InputError(
            f"{name}, row {number}, column {column}: the table has {width} columns, and this row "
            f"{len(cells)}. Give each row a cell for every column, empty if it has no value."
        )
    return (cells + [""] * width)[:width]
