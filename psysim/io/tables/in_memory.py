"""Arrays, data frames and dictionaries as tables."""

from typing import Any

import numpy as np

from psysim.io.tables.layout import Expected, recognised
from psysim.io.tables.table import Table, to_text
from psysim.support.errors import InputError


def from_object(source: Any, name: str, expected: Expected) -> Table:
    if hasattr(source, "dims") and hasattr(source, "to_pandas"):  # xarray, or R's named matrix
        made_up = source.dims[0] == "dim_0" or source.dims[0] not in source.coords
        source = source.to_pandas().rename_axis(index=None) if made_up else source.to_pandas()
    elif hasattr(source, "to_pandas"):
        source = source.to_pandas()
    if hasattr(source, "to_frame") and recognised(list(map(str, source.index[:1])), expected.names):
        source = source.to_dict()  # a Series that is one row of a table, and not a column
    if isinstance(source, dict) and not any(map(np.ndim, source.values())):
        return from_frame([source], name)
    if isinstance(source, dict) or hasattr(source, "iloc"):
        return from_frame(source, name)
    try:
        cells = np.asanyarray(source)
    except ValueError:
        raise InputError(f"{name}: the rows differ in length.") from None
    if cells.ndim not in (1, 2) or not cells.size:
        raise InputError(f"{name}: should be a path, a data frame, or an array of rows × columns.")
    if cells.dtype.kind not in "biuf":
        return from_frame(cells, name)
    if isinstance(cells, np.ma.MaskedArray):
        cells = np.ma.filled(cells.astype(float), np.nan)
    cells = np.asarray(cells).reshape(len(cells), -1)
    return Table(name, None, cells.T, range(1, len(cells) + 1))


def from_frame(source: Any, name: str) -> Table:
    import pandas as pd

    try:
        frame = pd.DataFrame(source)
    except ValueError as error:
        raise InputError(f"{name}: {error}.") from None
    if frame.empty:
        raise InputError(f"{name}: the table is empty.")
    named = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    header = [to_text(label).strip() for label in frame.columns] if named else None
    series = [column for _, column in frame.items()]
    counted = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    if not counted and (named or frame.index.dtype.kind not in "iu"):
        series.insert(0, frame.index.to_flat_index())
        label = "" if frame.index.name in frame.columns else to_text(frame.index.name)
        header = header and [label, *header]
    columns, words, worded = [], [""], set()
    for position, column in enumerate(series):
        if column.dtype.kind in "biuf":
            plain = isinstance(column.dtype, np.dtype) or not column.hasnans
            columns.append(column.to_numpy() if plain else column.to_numpy(float, na_value=np.nan))
        else:
            try:
                codes, distinct = pd.factorize(column)
            except TypeError:  # the cells are lists or dictionaries
                codes, distinct = pd.factorize(column.map(str))
            columns.append(np.where(codes < 0, 0, codes + len(words)))
            words += map(to_text, distinct.tolist())
            worded.add(position)
    rows = range(1, len(frame) + 1)
    return Table(name, header, columns, rows, None, words, frozenset(worded))
