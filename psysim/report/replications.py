"""`replications.csv`: a row for each replication that was run."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from psysim.output import as_text
from psysim.report.results import REPLICATION, Results, blocks


def write_replications(results: Results, path: Path) -> None:
    """Write the file as `write_csv` would, but in blocks and some ten times faster.

    Millions of floats take Python seconds to print, and pydantic's JSON writer gives the same
    shortest digits that read back exactly.
    """
    header = _line([*results.factors, REPLICATION, "done", *results.scalars])
    levels = results.levels_of(np.arange(len(results.done)))
    cells = [_line([*row, ""]) for row in zip(*levels.values(), strict=True)] or [b""]
    starts = np.array(cells, object)
    numbers = results.cube[REPLICATION].to_numpy().tolist()
    middles = np.array(
        [[b"%d,%s" % (n, done) for n in numbers] for done in (b"FALSE", b"TRUE")], object
    )
    measures = [results.measure(name).values for name in results.scalars]
    with path.open("wb") as file:
        plain = header.isascii() and all(cell.isascii() for cell in cells)
        file.write((b"" if plain else "\ufeff".encode()) + header + b"\n")
        starts_by_row = np.broadcast_to(starts[:, None], results.done.shape)
        arrays = starts_by_row, results.done, results.failures, *measures
        for start, done, failed, *values in zip(
            *(blocks(array, 1 << 13) for array in arrays), strict=True
        ):
            ran = done | failed
            parts = np.full((ran.sum(), 5), b"", object)
            parts[:, 0], parts[:, 4] = start[ran], b"\n"
            parts[:, 1] = middles[done[ran].astype(int), ran.nonzero()[1]]
            if values and ran.any():
                text = to_json(np.stack([block[ran] for block in values], axis=1).tolist())
                text = text[2:-2].replace(b"NaN", b"").replace(b"Infinity", b"inf")
                parts[:, 2], parts[:, 3] = b",", np.array(text.split(b"],["), object)
            file.write(b"".join(parts.ravel().tolist()))


def _line(cells: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(map(as_text, cells))
    return text.getvalue().removesuffix("\r\n").encode()
