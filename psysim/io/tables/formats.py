"""The data files of R, SPSS, Stata and SAS, and Parquet, each through its library."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from psysim.io.notes import listed
from psysim.io.tables.in_memory import from_object
from psysim.io.tables.layout import Expected, check_cells
from psysim.io.tables.table import Table
from psysim.support.errors import InputError


def _from_r(path: Path, content: bytes, expected: Expected) -> Table:
    import pandas as pd
    from rdata import conversion, parser

    def data_frame(columns: Any, attributes: Any) -> Any:
        # The columns come as a dictionary, which has kept only the last of each name.
        for name, count in Counter(map(str, attributes["names"])).items():
            if count > 1:
                raise InputError(f"{path}, column {name}: duplicate name: {count} columns have it.")
        return conversion.dataframe_constructor(columns, attributes)

    with warnings.catch_warnings(action="ignore"):  # of R classes, such as tibbles
        parsed = parser.parse_data(content, extension=path.suffix.lower())
        found = conversion.convert(
            parsed, {**conversion.DEFAULT_CLASS_MAP, "data.frame": data_frame}
        )
    stored = parsed.object
    if path.suffix.lower() != ".rds" and isinstance(found, dict) and len(found) == 1:
        found, stored = next(iter(found.values())), stored.value[0]
    if isinstance(found, dict | list):
        return _from_r_list(path, found, expected)
    if stored.info.type is parser.RObjectType.STR:  # rdata flattens a matrix of text
        attributes = conversion.convert_attrs(stored, conversion.convert)
        cells = np.reshape(found, attributes.get("dim", -1), order="F")
        found = pd.DataFrame(cells, *attributes.get("dimnames", ()))
    return from_object(found, str(path), expected)


def _from_r_list(path: Path, found: dict | list, expected: Expected) -> Table:
    """Return the only table in a list, or else the only one that is named for its role."""
    parts = dict(_parts(found))
    tables = [name for name, part in parts.items() if getattr(part, "ndim", 0) == 2]
    named = [name for name in tables if re.search(expected.part_name, name.split("$")[-1].lower())]
    if len(fitting := named or tables) != 1:
        raise InputError(
            f"{path}: holds a list of {listed(list(parts), 'part', most=20)}. Save the table "
            "that you mean as a file of its own, with saveRDS or write.csv."
        )
    table = from_object(parts[fitting[0]], f"{path}, part {fitting[0]}", expected)
    table.notes.append(f"{path}: holds a list, of which the part {fitting[0]} was read.")
    return table


def _parts(found: dict | list, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, part in found.items() if isinstance(found, dict) else enumerate(found, start=1):
        if isinstance(part, dict | list):
            yield from _parts(part, f"{prefix}{name}$")
        else:
            yield f"{prefix}{name}", part


def _from_readstat(path: Path, content: bytes, expected: Expected) -> Table:
    """Read codes, not their labels. Values that the file declares missing become NaN."""
    import pyreadstat

    readers: dict[str, Callable[..., Any]] = {
        ".sav": pyreadstat.read_sav,
        ".zsav": pyreadstat.read_sav,
        ".por": pyreadstat.read_por,
        ".dta": pyreadstat.read_dta,
        ".sas7bdat": pyreadstat.read_sas7bdat,
        ".xpt": pyreadstat.read_xport,
    }
    read = readers[path.suffix.lower()]
    _, about = read(io.BytesIO(content), metadataonly=True)
    check_cells(str(path), (about.number_rows or 0) * about.number_columns)
    frame, about = read(io.BytesIO(content), output_format="pandas")
    table = from_object(frame, str(path), expected)
    table.value_labels = about.variable_value_labels
    return table


def _from_parquet(path: Path, content: bytes, expected: Expected) -> Table:
    import polars as pl  # not pyarrow, which pandas would import at every start

    scan = pl.scan_parquet(io.BytesIO(content))
    schema = scan.collect_schema()
    check_cells(str(path), scan.select(pl.len()).collect().item() * len(schema))
    nested = [name for name, dtype in schema.items() if dtype.is_nested()]
    columns = {column.name: column.to_numpy() for column in scan.drop(nested).collect()}
    if "__index_level_0__" in columns:  # an unnamed index of pandas
        columns = {"": columns.pop("__index_level_0__"), **columns}
    table = from_object(columns, str(path), expected)
    if nested:
        table.note(f"left out, as lists or structs: {listed(nested, 'column')}.")
    return table


FORMATS: dict[str, tuple[str, Callable[[Path, bytes, Expected], Table]]] = {
    **dict.fromkeys((".rda", ".rdata", ".rds"), ("R data", _from_r)),
    **dict.fromkeys((".sav", ".zsav", ".por"), ("SPSS data", _from_readstat)),
    ".dta": ("Stata data", _from_readstat),
    **dict.fromkeys((".sas7bdat", ".xpt"), ("SAS data", _from_readstat)),
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", _from_parquet)),
}


def from_data_file(path: Path, content: bytes, expected: Expected) -> Table:
    """Return the table in a file whose suffix is one of `FORMATS`."""
    kind, read = FORMATS[path.suffix.lower()]
    try:
        return read(path, content, expected)
    except InputError:
        raise
    except Exception as error:  # the libraries raise errors of many types for a damaged file
        raise InputError(f"{path}: cannot be read as {kind}: {error}") from None
