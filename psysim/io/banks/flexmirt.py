"""flexMIRT's parameter file, `-prm.txt`, which has no header and rows of several lengths.

An item's row has: 1, its label, its group, the number of factors, its model, the number of
categories, and the parameters. A group's row starts with 0.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from psysim.io.banks.layouts import MULTIDIMENSIONAL, NOMINAL
from psysim.io.tables.in_memory import from_frame
from psysim.io.tables.sources import read_file
from psysim.io.tables.table import Table, to_number
from psysim.irt.bank import MOST_THRESHOLDS
from psysim.support.errors import InputError
from psysim.support.text import decode

_MOST_BYTES = 30_000_000
_FIRST_ROW = re.compile(rb"\W{0,9}1([\t,; ])[^\t\n]+?\1\d+\1\d+\1\d\1\d+\1(\d\1)?-?\d+[.,]\d")
_THREE_PARAMETER, _GRADED, _NOMINAL = 1, 2, 3
_TREND, _IDENTITY = 0, 1


def read_flexmirt(path: Path, encoding: str | None) -> Table | None:
    """Return the items as slopes and intercepts, or None if the file is of another kind."""
    if not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return None
    content = read_file(path)
    if not (start := _FIRST_ROW.match(content[:1000])):
        return None
    items: dict[str, tuple[int, dict[str, float]]] = {}
    notes: list[str] = []
    for number, line in enumerate(decode(content, str(path), encoding).splitlines(), start=1):
        cells = [cell.strip('" ') for cell in line.split(start[1].decode())]
        if not any(cells):
            continue
        try:
            kind, label, values = _fields(cells)
            if kind == "0":
                notes += _population(label, values)
            elif items.setdefault(label, (number, item := _item(values)))[1] != item:
                raise InputError(
                    f"item {label[:60]!r} has other parameters in row {items[label][0]}. "
                    "Keep the rows of one group."
                )
        except InputError as error:
            raise InputError(f"{path}, row {number}: {error}") from None
    rows, parameters = zip(*items.values(), strict=True)
    roles = dict.fromkeys(role for item in parameters for role in item)
    columns = {role: [item.get(role, np.nan) for item in parameters] for role in roles}
    table = from_frame({"item": list(items), **columns}, str(path))
    return replace(table, rows=rows, notes=notes)


def _fields(cells: list[str]) -> tuple[str, str, list[float]]:
    """Return a row's kind, its label, and its numbers from the model on."""
    while not cells[-1]:
        cells.pop()
    values = [to_number(cell) for cell in cells[2:]]
    if cells[0] not in ("0", "1") or len(values) < 5 or not all(map(math.isfinite, values)):
        raise InputError("this is no row of an item or a group, as flexMIRT's -prm file has them.")
    if values[1] != 1:
        raise InputError(f"with {values[1]:g} factors, this is {MULTIDIMENSIONAL}")
    return cells[0], cells[1], values[2:]


def _item(values: list[float]) -> dict[str, float]:
    model, categories, *given = values
    steps = int(categories) - 1
    lengths = {_THREE_PARAMETER: 3, _GRADED: steps + 1, _NOMINAL: 2 * steps + 3}
    if model not in lengths:
        raise InputError(f"flexMIRT's model {model:g} is not its 3PL, graded or nominal model.")
    if len(given) != lengths[int(model)] or not 1 <= steps <= MOST_THRESHOLDS:
        raise InputError(
            f"{len(given)} parameters do not fit flexMIRT's model {model:g} with {categories:g} "
            "categories. Contrast matrices of your own are not read."
        )
    if model == _THREE_PARAMETER:
        logit_of_guessing, intercept, slope = given
        return {
            "a": slope,
            "intercept1": intercept,
            "c": (1 + math.tanh(logit_of_guessing / 2)) / 2,
        }
    if model == _GRADED:
        return {"a": given[-1], **_numbered("intercept", given[:-1])}
    weights = _contrasts(given[0], steps, scoring=True) @ given[1 : steps + 1]
    intercepts = _contrasts(given[steps + 2], steps, scoring=False) @ given[steps + 3 :]
    if not np.allclose(weights, weights[0] * np.arange(1, steps + 1), atol=1e-6):
        raise InputError(f"this item follows {NOMINAL}")
    slope = given[steps + 1] * weights[0]
    return {"a": slope, "intercept0": 0, **_numbered("intercept", intercepts.tolist())}


def _numbered(stem: str, values: list[float]) -> dict[str, float]:
    return {f"{stem}{step}": value for step, value in enumerate(values, start=1)}


def _contrasts(kind: float, steps: int, scoring: bool) -> np.ndarray:
    """Return the matrix T of the nominal model, without its row of zeros for score 0."""
    scores = np.arange(1, steps + 1)
    if kind == _TREND:
        return np.column_stack([scores, np.sin(np.pi * np.outer(scores, scores[:-1]) / steps)])
    if kind != _IDENTITY:
        raise InputError("contrast matrices of your own are not read.")
    if not scoring:
        return np.eye(steps)
    return np.column_stack([steps * (scores == steps), np.eye(steps, steps - 1)])


def _population(label: str, values: list[float]) -> Iterator[str]:
    """Say where a group's abilities are not standard normal, as the default prior is."""
    if values[0] != 0:
        yield f"the bank's group {label[:60]} has a distribution of its own, which is not used."
    elif values[1:3] != [0, 1]:
        yield (
            f"the bank's group {label[:60]} has mean {values[1]:g} and SD "
            f"{abs(values[2]) ** 0.5:g}. To use them, give --prior-mean and --prior-sd."
        )
