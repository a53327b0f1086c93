"""A user's table, whatever it came from, and messages that point into it."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from psysim.support.errors import InputError

MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "#null!", ".", "-", "—", "–"}
LONGEST_NAME = 500
UNREADABLE = math.inf  # the value of a cell that is neither a number nor missing
_UNPARSED = -math.inf  # a word is parsed when its value is needed, which most ids' never is
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.ASCII)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))


class Names(tuple[str, ...]):
    """The names of items. The answers may know them by another column of their table."""

    aliases: tuple[tuple[str, ...], ...] = ()


class Positions(Names):
    """The names "1", "2", … of items that came without names, and so are matched by position."""


def positions(count: int) -> Positions:
    return Positions(str(number) for number in range(1, count + 1))


def fold(name: str) -> str:
    """Return a name without what people do not see as a difference: case, width and spacing."""
    if not name.isascii():
        name = unicodedata.normalize("NFKC", name).translate(_INVISIBLE)
    return " ".join(name.casefold().split())


def to_number(cell: str) -> float:
    """Return a cell's value: NaN if it is missing, `UNREADABLE` if it is not a number.

    No input of ours reaches a thousand, so a comma in a number is always a decimal comma.

    >>> [to_number(cell) for cell in ["−1,5", " 2 ", "TRUE", "NA", "two"]]
    [-1.5, 2.0, 1.0, nan, inf]
    """
    text = fold(cell).replace("−", "-")
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    return math.nan if text in MISSING else {"true": 1.0, "false": 0.0}.get(text, UNREADABLE)


def to_text(cell: Any) -> str:
    """Return a workbook's or a data frame's cell as it is shown: 7.0 as 7, NaN as nothing."""
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else str(int(cell)) if cell.is_integer() else str(cell)
    return "" if cell is None else str(cell)


@dataclass(eq=False)
class Table:
    """Columns of numbers or of text. Text is held as indices into `words`, which is lean."""

    name: str
    header: list[str] | None  # None where the columns have no names
    columns: Sequence[np.ndarray] | np.ndarray
    rows: Sequence[int] | np.ndarray  # each row's number, as its owner sees it
    header_row: int | None = None
    words: list[str] = field(default_factory=list)
    worded: frozenset[int] = frozenset()  # the columns that hold indices into `words`
    notes: list[str] = field(default_factory=list)  # what the user should know of how it was read
    ordered: bool = True  # whether the order of the columns is their owner's
    broken: dict[int, str] = field(default_factory=dict)  # the refusal of a column's error cell
    value_labels: dict[str, dict[Any, str]] = field(default_factory=dict)  # by column name and code

    @cached_property
    def names(self) -> list[str]:
        """The folded header; an unnamed column has an empty name."""
        if self.header is None:
            return [""] * len(self.columns)
        # pandas, R and readr each make up a name for an unnamed column when they read one.
        made_up = {"unnamed: 0", "...1"}
        return ["" if name in made_up else name for name in map(fold, self.header)]

    def find(self, *names: str) -> int | None:
        """Return the column with the first of these names that the table has."""
        for name in filter(self.names.__contains__, names):
            found = [column for column, own in enumerate(self.names) if own == name]
            if found[1:]:
                raise self.repeated(found[1], found[0])
            return found[0]
        return None

    def title(self, column: int) -> str:
        return (self.header and self.header[column]) or f"column {column + 1}"

    def spelt(self, column: int, cells: np.ndarray) -> Iterator[str]:
        """Yield the text of some of a column's cells."""
        return map(self.words.__getitem__ if column in self.worded else to_text, cells.tolist())

    def text(self, column: int) -> np.ndarray:
        """Return a column as text, without the space around each cell."""
        return np.fromiter(map(str.strip, self.spelt(column, self.columns[column])), object)

    def values(self, column: int, rows: slice = slice(None)) -> np.ndarray:
        """Return a column as numbers, with NaN and `UNREADABLE` as `to_number` gives them."""
        cells = self.columns[column][rows]
        if column not in self.worded:
            return cells
        for code in np.unique(cells[self._word_values.take(cells) == _UNPARSED]):
            self._word_values[code] = to_number(self.words[code])
        return self._word_values.take(cells)

    def block(self, columns: list[int], rows: slice) -> np.ndarray:
        """Return the `values` of several columns, as rows × columns."""
        if isinstance(self.columns, np.ndarray):
            cells = self.columns.T[rows]
            return cells if columns == list(range(cells.shape[1])) else cells[:, columns]
        return np.stack([self.values(column, rows) for column in columns]).T

    def numbers(self, column: int, empty: float | None = None) -> np.ndarray:
        """Return a column that must hold numbers. Without `empty`, no cell may be missing."""
        values = self.values(column).astype(float)
        self.refuse(np.isinf(values), column, "{} is not a number.")
        if empty is None:
            self.refuse(np.isnan(values), column, "a number is needed here.")
        else:
            values[np.isnan(values)] = empty
        return values

    def labels(self, column: int, kind: str) -> np.ndarray:
        """Return a column that names each row once, such as the ids."""
        labels = self.text(column)
        self.refuse(labels == "", column, f"the {kind} is empty.")
        cause = f"the {kind} {{}}… is longer than the limit of {LONGEST_NAME} characters."
        self.refuse(np.fromiter(map(len, labels), int) > LONGEST_NAME, column, cause)
        self.refuse_repeats(labels.tolist(), column, kind)
        return labels

    def refuse_repeats(self, keys: list[Any], column: int, kind: str) -> None:
        if len(set(keys)) < len(keys):
            first: dict[Any, int] = {}
            row = next(row for row, key in enumerate(keys) if first.setdefault(key, row) != row)
            earlier = self.rows[first[keys[row]]]
            cause = f"duplicate {kind} {self.cell(row, column)}: it is also in row {earlier}."
            raise self.fault(cause, row, column)

    def refuse(self, bad: np.ndarray, column: int, cause: str) -> None:
        """Raise for the first bad row, if there is one. `{}` in `cause` stands for its cell."""
        if bad.any():
            row = int(bad.argmax())
            raise self.fault(cause.replace("{}", self.cell(row, column)), row, column)

    def refuse_repeated_names(self, columns: list[int]) -> None:
        first: dict[str, int] = {}
        for column in columns:
            if not self.names[column]:
                raise self.fault("this column has no name.", None, column)
            if first.setdefault(self.names[column], column) != column:
                raise self.repeated(column, first[self.names[column]])

    def repeated(self, column: int, first: int) -> InputError:
        return self.fault(f"duplicate name: column {first + 1} has it too.", None, column)

    def refuse_broken(self, columns: list[int]) -> None:
        for column in filter(self.broken.__contains__, columns):
            raise InputError(self.broken[column])

    def shown(self, row: int, column: int) -> str:
        cell = self.columns[column][row]
        return self.words[cell] if column in self.worded else to_text(cell)

    def cell(self, row: int, column: int) -> str:
        return repr(self.shown(row, column)[:60])

    def note(self, remark: str) -> None:
        self.notes.append(f"{self.name}: {remark}")

    def fault(self, cause: str, row: int | None = None, column: int | None = None) -> InputError:
        """Return the error for a cell, for a column's name (no row), or for the whole table."""
        place = [self.name]
        if row is not None or (column is not None and self.header_row):
            place.append(f"row {self.header_row if row is None else self.rows[row]}")
        if column is not None:
            name = self.header[column][:60] if self.header else ""
            place.append(f"column {column + 1}" + (f" ({name})" if name else ""))
        return InputError(f"{', '.join(place)}: {cause}")

    @cached_property
    def _word_values(self) -> np.ndarray:
        return np.full(len(self.words), _UNPARSED)
