"""Small multiples: which factor goes on the axis, which makes lines, and which make panels."""

from collections import defaultdict
from dataclasses import dataclass
from math import prod

from psysim.report.canvas import Panel, Sheet, draw
from psysim.report.entries import Entries, Entry, gather, key_of
from psysim.report.names import MEASURE
from psysim.report.results import Absent, Results
from psysim.report.selection import condition
from psysim.report.spec import Figure

MOST_LINES = 8  # that are placed unasked
_LINES_LIMIT = 40
_PANELS_LIMIT = 100
_ACROSS = 4  # panels in a line of a figure that wraps


@dataclass
class Picture:
    name: str
    caption: str
    notes: list[str]
    width: float  # inches
    files: dict[str, bytes]  # by extension


def x_and_lines(
    results: Results, sizes: dict[str, int], numeric: set[str]
) -> tuple[str | None, list[str]]:
    """Choose among factors, given in order of preference: numbers along x, methods as lines."""
    few = [dim for dim in sizes if sizes[dim] <= MOST_LINES]
    lines = (
        sorted(few, key=lambda dim: (dim in numeric, dim not in results.compared))[:1]
        if len(sizes) > 1
        else []
    )
    rest = [dim for dim in sizes if dim not in lines]
    x = max(
        rest,
        key=lambda dim: (sizes[dim] > MOST_LINES, dim in numeric, min(sizes[dim], 4)),
        default=None,
    )
    return x, lines


def make_figure(results: Results, figure: Figure) -> Picture:
    entries = gather(results, figure)
    x, lines, rows, columns, wrapped = _places(results, figure, entries)
    if x and any(x not in entry.levels for entry in entries.rows):
        raise Absent(f"not all of its measures have the dimension {x}.")
    series = entries.combinations(lines)
    spots = _spots(entries, rows, columns, wrapped)
    if len(series) > _LINES_LIMIT or len(spots) > _PANELS_LIMIT:
        raise Absent(
            f"it has {len(series)} lines and {len(spots)} panels, and the limits are "
            f"{_LINES_LIMIT} and {_PANELS_LIMIT}. Use `subset` or `average`."
        )

    faceted, numbers = rows + columns + wrapped, {key: at for at, key in enumerate(series)}
    points: dict[tuple[str, ...], dict[int, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries.rows:
        points[key_of(entry, faceted)][numbers[key_of(entry, lines)]].append(entry)
    measures = ", ".join(map(results.label, entries.levels[MEASURE]))
    panels = []
    for key, spot in spots.items():
        levels = {dim: level for dim, level in zip(faceted, key, strict=True) if level}
        measure = levels.pop(MEASURE, None)
        own = tuple(level for dim, level in levels.items() if dim not in results.factors)
        panels.append(
            Panel(
                *spot,
                title=condition(results, levels, "\n"),
                y_label=results.label(measure) if measure else measures,
                y_scale=(measure, own),
                x_levels=_x_levels(results, entries, x, points[key]),
                series=dict(sorted(points[key].items())),
            )
        )
    sheet = Sheet(
        panels,
        x,
        results.label(x) if x else "",
        x in entries.numeric,
        ", ".join(results.label(dim) for dim in lines if dim != MEASURE),
        [
            ", ".join(
                results.label(level) if dim == MEASURE else level
                for dim, level in zip(lines, key, strict=True)
            )
            for key in series
            if lines
        ],
        figure,
    )
    placed = [dim for dim in (x, *lines, *faceted) if dim]
    by = ", ".join(results.label(dim) for dim in placed if dim != MEASURE)
    caption = figure.caption.strip() or f"{measures}{f' by {by}' if by else ''}."
    notes = [*_what_is_shown(results, entries), *entries.scope_notes(results, placed)]
    return Picture(figure.name, caption, notes, *draw(sheet))


def _places(
    results: Results, figure: Figure, entries: Entries
) -> tuple[str | None, list[str], list[str], list[str], list[str]]:
    """Return the dimensions of x, lines, rows, columns and wrapped panels."""
    along, lines, rows, columns, wrapped = (
        [dim for dim in dims if dim in entries.levels] for dims in figure.places().values()
    )
    taken = (*along, *lines, *rows, *columns, *wrapped)
    sizes = {
        dim: len(entries.levels[dim]) for dim in entries.varying() if dim not in (*taken, MEASURE)
    }
    if not along:
        x, suggested = x_and_lines(results, sizes, entries.numeric)
        along, lines = [x] if x else [], lines or suggested
    elif not lines:
        few = [dim for dim in sizes if sizes[dim] <= MOST_LINES]
        lines = sorted(few, key=lambda dim: dim not in results.compared)[:1]
    free = [dim for dim in entries.varying() if dim not in (*taken, *along, *lines)]
    free.sort(key=lambda dim: (dim != MEASURE, len(entries.levels[dim])))
    if not (rows or columns or wrapped) and free[1:] and len(entries.levels[free[-1]]) <= _ACROSS:
        columns = [free.pop()]
    if wrapped or not (rows or columns):
        rows, columns, wrapped = [], [], rows + wrapped + free + columns
    elif columns or prod(len(entries.levels[dim]) for dim in free) > _ACROSS:
        rows = free + rows
    else:
        columns = free
    return along[0] if along else None, lines, rows, columns, wrapped


def _spots(
    entries: Entries, rows: list[str], columns: list[str], wrapped: list[str]
) -> dict[tuple[str, ...], tuple[int, int]]:
    """Return the row and column of each panel."""
    keys = entries.combinations(rows + columns + wrapped)
    if wrapped:
        across = (
            len(keys)
            if len(keys) <= 3
            else 2
            if len(keys) == 4
            else 3
            if len(keys) <= 12
            else _ACROSS
        )
        inner = len(entries.combinations(wrapped[-1:]))
        if wrapped[1:] and 1 < inner <= _ACROSS and len(keys) % inner == 0:
            across = inner
        return {key: divmod(place, across) for place, key in enumerate(keys)}
    down, along = (
        {key: at for at, key in enumerate(entries.combinations(dims))} for dims in (rows, columns)
    )
    return {key: (down[key[: len(rows)]], along[key[len(rows) :]]) for key in keys}


def _x_levels(
    results: Results, entries: Entries, x: str | None, series: dict[int, list[Entry]]
) -> list[str]:
    if x is None:
        return [""]
    if x in results.factors or x in entries.numeric:
        return entries.levels[x]
    # Such as items, which differ between data sets.
    found = {entry.levels.get(x) for points in series.values() for entry in points}
    return [level for level in entries.levels[x] if level in found]


def _what_is_shown(results: Results, entries: Entries) -> list[str]:
    def bars(name: str) -> str:
        if ends := results.spec.intervals.get(name):
            return f"Bars: from {' to '.join(map(results.label, ends))}."
        if error := results.spec.errors.get(name):
            return f"Bars: ±1.96 × {results.label(error)}."
        return "Means with 95% Monte Carlo intervals, which a marker may hide."

    barred = (entry.levels[MEASURE] for entry in entries.rows if entry.high > entry.low)
    notes = list(dict.fromkeys(map(bars, dict.fromkeys(barred))))
    if any(entry.failed for entry in entries.rows):
        notes.append("Some replications failed, and are not in the means.")
    if any(entry.unconverged for entry in entries.rows):
        notes.append("Some results have not converged, as marked.")
    return notes
