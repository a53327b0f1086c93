"""Writing files: whole or not at all, never over an input, and safe to open in a spreadsheet."""

import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psysim.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"(?![+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)\s*[=+\-@]")


def as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> [as_text(cell) for cell in ["=1+1", "-2+3", "-0.5", "007", -1]]
    ["'=1+1", "'-2+3", '-0.5', '007', -1]
    """
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` in one step if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_csv(frame: "pd.DataFrame", path: Path, float_format: str | None = None) -> None:
    """Write a data frame without its index, for pandas, R and spreadsheets alike."""
    frame = frame.rename(columns=as_text)
    plain = all(str(name).isascii() for name in frame.columns)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biuf":
            column = frame.iloc[:, position].astype(object).map(as_text)
            plain = plain and all(str(cell).isascii() for cell in column)
            frame.isetitem(position, column)
    with replacing(path) as temporary:
        # Without a byte-order mark, Excel reads UTF-8 in the system's own code page.
        encoding = "utf-8" if plain else "utf-8-sig"
        frame.to_csv(
            temporary,
            index=False,
            encoding=encoding,
            float_format=float_format,
            lineterminator="\n",
        )


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise `InputError` if an output is one of the inputs, under whatever name."""
    existing = [source for source in inputs if source.exists()]
    for output in outputs:
        for source in existing:
            if output.exists() and output.samefile(source):
                raise InputError(
                    f"{output}: writing here would overwrite the input {source}. "
                    "Choose another --out."
                )
