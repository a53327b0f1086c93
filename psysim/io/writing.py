"""Writing CSV files that pandas, R and spreadsheets all read alike."""

import signal
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from psysim.support.output import replacing

# Importing polars makes waits resume after Ctrl-C, so that Python would never hear of it.
signal.siginterrupt(signal.SIGINT, True)

ROWS_AT_ONCE = 1 << 16

# What a spreadsheet would run as a formula. A number with a sign is none.
_FORMULA = r"^[\s\x1c-\x1f]*[=+\-@]"
_SIGNED_NUMBER = r"^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def write_csv(frame: pd.DataFrame, path: Path, decimals: int | None = None) -> None:
    """Write a data frame without its index. Floats keep every digit, or else `decimals`."""
    starts = range(0, len(frame) or 1, ROWS_AT_ONCE)
    pieces = (frame.iloc[start : start + ROWS_AT_ONCE] for start in starts)
    text_columns = (column for _, column in frame.items() if column.dtype.kind == "O")
    texts = ("".join(_coded(column)[1]) for column in text_columns)
    write_pieces(frame.columns.tolist(), pieces, texts, path, decimals)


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
            columns = [_converted(column, decimals) for _, column in piece.items()]
            pl.DataFrame(columns).write_csv(file, include_header=False)


def _converted(column: pd.Series, decimals: int | None) -> pl.Series:
    """Return a column as polars is to print it. Missing values become empty cells."""
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "iuf":
        codes, texts = _coded(column)
        # A missing value has the code -1, which picks the last text.
        return _escaped([*texts, ""]).gather(codes)
    numbers = pl.Series(column.to_numpy(), nan_to_null=True)
    if decimals is None or column.dtype.kind != "f":
        return numbers
    rounded = numbers.cast(pl.Float64).round(decimals)
    is_huge = numbers.abs() > 1e15 / 10**decimals
    # The decimal type prints last zeros and never -0, but holds nothing huge or infinite.
    if is_huge.any():
        return numbers.cast(pl.Float64).zip_with(is_huge, rounded)
    return rounded.cast(pl.Decimal(38, decimals))


def _coded(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return a column as indices into texts. Only a categorical column's are known to repeat."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, distinct = pd.factorize(column)
        return codes, list(map(str, distinct.tolist()))
    return np.arange(len(column)), column.astype("str").fillna("").tolist()


def _escaped(texts: list[str]) -> pl.Series:
    """Put an apostrophe before formulas. Empty text becomes null, which polars does not quote.

    >>> _escaped(["=1+1", "-2+3", "-0.5", "007", ""]).to_list()
    ["'=1+1", "'-2+3", '-0.5', '007', None]
    """
    text = pl.first()
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    escaped = pl.when(is_formula).then("'" + text).when(text != "").then(text)
    return pl.Series(texts, dtype=pl.String).to_frame().select(escaped.alias("")).to_series()
