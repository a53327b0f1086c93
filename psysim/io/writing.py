"""Writing CSV files that pandas, R and spreadsheets all read alike."""

import signal
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from psysim.support.output import replacing

# Importing polars makes waits resume after Ctrl-C, so that Python would never hear of it.
signal.siginterrupt(signal.SIGINT, True)

ROWS_AT_ONCE = 1 << 17

# What a spreadsheet would run as a formula, also after blanks. A number with a sign is none.
_FORMULA = r"^[\s\x1c-\x1f]*[=+\-@]"
_SIGNED_NUMBER = r"^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def write_csv(frame: pd.DataFrame, path: Path, decimals: int | None = None) -> None:
    """Write a data frame without its index. Floats keep every digit, or else `decimals`."""
    texts = ("".join(_coded(column)[1]) for _, column in frame.items() if column.dtype.kind == "O")
    write_pieces(frame.columns.tolist(), [frame], texts, path, decimals)


def write_pieces(
    names: list[str],
    pieces: Iterable[pd.DataFrame],
    texts: Iterable[str],
    path: Path,
    decimals: int | None = None,
) -> None:
    """Write a header of `names`, and then frames one below another.

    `texts` holds the text that the pieces will bring. Unless it is ASCII, the file starts with a
    byte-order mark, without which Excel reads UTF-8 in the system's own code page.
    """
    marked = not all(str(text).isascii() for text in (*names, *texts))
    # Written as a row, since polars refuses two columns of one name.
    header = _escaped(list(map(str, names))).to_frame().transpose()
    with replacing(path) as temporary, temporary.open("wb") as file:
        header.write_csv(file, include_header=False, include_bom=marked)
        for piece in pieces:
            columns = (_printable(column, decimals) for _, column in piece.items())
            for part in zip(*columns, strict=True):
                pl.DataFrame(part).write_csv(file, include_header=False)


def _printable(column: pd.Series, decimals: int | None) -> Iterator[pl.Series]:
    """Yield a column in parts, as polars is to print it. Missing values become empty cells."""
    parts = (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(column), ROWS_AT_ONCE))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return (_rounded(column.to_numpy()[part], decimals) for part in parts)
    codes, texts = _coded(column)
    cells = _escaped([*texts, ""])  # a missing value has the code -1, which picks the last
    return (cells.gather(codes[part]) for part in parts)


def _rounded(values: np.ndarray, decimals: int | None) -> pl.Series:
    numbers = pl.Series(values, nan_to_null=True)
    if decimals is None or values.dtype.kind != "f":
        return numbers
    rounded = numbers.cast(pl.Float64).round(decimals)
    is_huge = numbers.abs() > 1e15 / 10**decimals
    # The decimal type prints last zeros and never -0, but holds nothing huge or infinite.
    if is_huge.any():
        return numbers.cast(pl.Float64).zip_with(is_huge, rounded)
    return rounded.cast(pl.Decimal(38, decimals))


def _coded(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return a column as indices into a list of texts."""
    if pd.api.types.is_string_dtype(column.dtype):  # or mixed objects, of which 1 and True differ
        return np.arange(len(column)), column.astype("str").fillna("").tolist()
    levels = column.astype("category").array
    return levels.codes, levels.categories.astype("str").tolist()


def _escaped(texts: list[str]) -> pl.Series:
    """Put an apostrophe before formulas. Empty text becomes null, which polars does not quote.

    >>> _escaped(["=1+1", "-2+3", "-0.5", "007", ""]).to_list()
    ["'=1+1", "'-2+3", '-0.5', '007', None]
    """
    text = pl.first()
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    escaped = pl.when(is_formula).then("'" + text).when(text != "").then(text)
    return pl.Series(texts, dtype=pl.String).to_frame().select(escaped.alias("")).to_series()
