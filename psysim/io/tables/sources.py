"""The one reader of tables: delimited text, workbooks, data files, arrays and data frames."""

import csv
import io
import os
import pickle
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import lru_cache, wraps
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from psysim.io.tables import strings, workbooks
from psysim.io.tables.formats import FORMATS, from_data_file
from psysim.io.tables.in_memory import from_object
from psysim.io.tables.layout import (
    HEAD_ROWS,
    Expected,
    Row,
    check_bytes,
    filled,
    recognised,
    tabulate,
)
from psysim.io.tables.table import Table
from psysim.support import clock
from psysim.support.errors import InputError
from psysim.support.text import decode_with_notes

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | ArrayLike"
Reader = TypeVar("Reader", bound=Callable[..., Any])

_MOST_REMEMBERED = 30_000_000  # bytes of a file
_DELIMITERS = "\t;,|，"  # a tie goes to the first, since commas may be decimal commas


def path_of(source: Source) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def remembered(read: Reader) -> Reader:
    """Keep a reader's results for unchanged files, which a study asks for in every replication."""

    @lru_cache(maxsize=32)
    @clock.paused()
    def read_version(path: Path, _version: Hashable, options: bytes) -> Any:
        arguments, keywords = pickle.loads(options)
        return read(path, *arguments, **keywords)

    @wraps(read)
    def reader(source: Source, *arguments: Any, **keywords: Any) -> Any:
        path = path_of(source)
        if path is None or not path.is_file() or path.stat().st_size > _MOST_REMEMBERED:
            return read(source, *arguments, **keywords)
        status = path.stat()
        # An edit within one tick of the clock leaves the times alone: compare a small file's bytes.
        content = read_file(path) if status.st_size < 250_000 else None
        version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, content
        # Pickled, since arrays and mappings cannot be keys.
        return read_version(path, version, pickle.dumps((arguments, keywords)))

    return cast(Reader, reader)


def read_table(source: Source, role: str, expected: Expected, encoding: str | None = None) -> Table:
    """Read a table. Messages call one that is not a file by its `role`."""
    path = path_of(source)
    if path is None:
        return from_object(source, role, expected)
    name, content = str(path), read_file(path)
    if path.suffix.lower() in FORMATS:
        return from_data_file(path, content, expected)
    if content.startswith(workbooks.SIGNATURES):
        return workbooks.from_workbook(name, content, expected)
    text, notes = decode_with_notes(content, name, encoding, _has_gbk_name(content, expected))
    del content
    content = text.encode()  # which takes less room while the rows are read
    del text
    delimiter = _delimiter(content, expected.names)
    table = (
        (delimiter == " " and strings.from_lines(name, _lines(content), expected))
        or strings.from_fields(name, _text_rows(name, content, delimiter), expected)
        or tabulate(name, _text_rows(name, content, delimiter), expected)
    )
    table.notes[:0] = notes
    return table


def read_file(path: Path) -> bytes:
    try:
        check_bytes(str(path), path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


def _has_gbk_name(content: bytes, expected: Expected) -> bool:
    """Say whether a file begins with a Chinese name that we know, as Chinese Excel saves it."""
    head = content[:4000]
    return not head.isascii() and any(
        name.encode("gb18030") in head
        for name in (*expected.names, "第1题")
        if sum("一" <= character <= "鿿" for character in name) > 1
    )


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _reader(content: bytes, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(_lines(content), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _text_rows(name: str, content: bytes, delimiter: str) -> Iterator[Row]:
    number = 0
    try:
        for number, cells in enumerate(_reader(content, delimiter, strict=True), start=1):
            yield number, cells
    except csv.Error as error:
        raise InputError(f"{name}, row {number + 1}: {error}. Is a quote left open?") from None


def _delimiter(content: bytes, known: Collection[str]) -> str:
    """Return the delimiter that brings out the most known names, or else the most even rows."""

    def merit(delimiter: str) -> tuple[int, int]:
        try:
            head = list(islice(filled(enumerate(_reader(content, delimiter))), HEAD_ROWS))
        except csv.Error:
            return -1, 0
        widths = Counter(len(cells) for _, cells in head if len(cells) > 1)
        names = max((recognised(cells, known) for _, cells in head if len(cells) > 1), default=0)
        evenness = max(widths.values(), default=0)
        if not names and any(recognised(cells, known) for _, cells in head[:5]):
            # One named column, in which commas between digits are decimal commas.
            return 1, -evenness
        return names, evenness

    best = max(_DELIMITERS, key=merit)
    return " " if merit(best) == (0, 0) else best  # as R's write.table has it
