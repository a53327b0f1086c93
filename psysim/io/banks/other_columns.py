"""The columns of a bank that have no role. None that holds numbers is left out in silence."""

import re
import shlex

import numpy as np

from psysim.io.banks.columns import IGNORE, BankColumns
from psysim.io.banks.layouts import ROLES
from psysim.io.notes import first_few
from psysim.io.tables.table import fold, to_number

_STATISTIC = re.compile(r"(^|[\W_])(se[abcdgu]?\d*|s\.e|std)($|[\W_])|error|fit$|zstd|mnsq")
_SERIES = re.compile(r"(b|c|d|t|cb|tau|step|cat|thr|thresh|threshold|beta|delta)(cat|j)?\d+")
_LOCATION = re.compile(r"^loc|location|difficulty|measure|^(threshold|beta|delta)$")
# A number with more in its cell, such as 1.2 (0.12), 1.2** or 20%. A date or 1.2.3 is none.
_DECORATED = re.compile(r"[^\w.+-]*([+-]?(?:\d*[.,]\d+|\d+(?= ?[%(\[±*])))(?![.,:-]?\d) ?(%?)")
# An unknown column may be a parameter if its name has these letters, or its values this range.
_SIGNS_OF = {
    "c": ("guess|chance", 0, 0.5),
    "a": ("disc|slope", -np.inf, np.inf),
    "d": ("slip", 0.75, 1),
}


def leave_out_other_columns(columns: BankColumns) -> None:
    """Name them in a note. Refuse one that may be a parameter which the bank lacks."""
    lacking, left_out = _lacking(columns), []
    for column, name in columns.free.items():
        cells = columns.table.values(column).astype(float)
        words = np.isinf(cells)
        cells[words] = [_number_within(cell) for cell in columns.table.text(column)[words]]
        values, decorated = cells[np.isfinite(cells)], np.isfinite(cells[words]).any()
        counts_rows = not name and (np.diff(values) == 1).all()
        if len(values) < max(np.isinf(cells).sum(), 1) or counts_rows:
            continue
        left_out.append(columns.title(column))
        handle = _quoted(columns.title(column)) if name else str(column + 1)
        # Above cells such as 1.2 (0.12), the header a (SE) names a parameter and not its error.
        name, subject = (
            re.split(r"[(\[±/,]", text)[0] if decorated else text
            for text in (name, columns.table.names[column])
        )
        if _STATISTIC.search(subject) or _is_mean_of_thresholds(columns, cells):
            continue
        if _LOCATION.search(name):
            cure = _cure_for_location(columns, handle) if (values % 1).any() else None
        else:
            cure = _cure(name, handle, values, lacking)
        if cure:
            plain = ", with a plain number in each cell (0.2 for 20%)" * bool(decorated)
            cause = (
                f"unknown column. {cure}{plain}. To leave it out, give --columns {handle}={IGNORE}."
            )
            raise columns.table.fault(cause, None, column)
    if left_out:
        columns.notes.append(
            f"these numeric columns of the bank are left out: {first_few(left_out, most=50)}. "
            "If one is a parameter, say so with --columns."
        )


def _quoted(title: str) -> str:
    """Return a column's name as it must be typed in a shell."""
    return title if re.fullmatch(r"[\w#.-]+", title) else shlex.quote(title)


def _number_within(cell: str) -> float:
    match = _DECORATED.match(fold(cell).replace("−", "-"))
    return to_number(match[1]) / (100 if match[2] else 1) if match else np.inf


def _is_mean_of_thresholds(columns: BankColumns, cells: np.ndarray) -> bool:
    """Say whether a column only sums up the thresholds, as eRm's Location does."""
    if "b2" not in columns.at:
        return False
    thresholds = np.ma.masked_invalid([columns.numbers(role) for role in columns.series("b")])
    return bool((np.abs(thresholds.mean(axis=0).filled(np.nan) - cells) < 0.011).all())


def _cure_for_location(columns: BankColumns, handle: str) -> str | None:
    """Say how to read thresholds that count from the item's location, if there are thresholds."""
    if "b2" not in columns.at:
        return None
    series = _quoted(re.sub(r"1(?=\D*$)", "#", columns.title(columns.at["b1"])))
    return (
        f"If the thresholds are added to it, give --columns b={handle},offset#={series}; if they "
        f"are subtracted, offset#=-{series}"
    )


def _lacking(columns: BankColumns) -> list[str]:
    """Return the parameters that the items could have, and that would go to their defaults."""
    if columns.has("parameter#") or columns.has("weight#"):
        return []
    seconds = (role for role in ("b2", "offset2", "intercept2") if role in columns.at)
    polytomous = any(np.isfinite(columns.numbers(role)).all() for role in seconds)
    return [role for role in (["a"] if polytomous else _SIGNS_OF) if role not in columns.at]


def _cure(name: str, handle: str, values: np.ndarray, lacking: list[str]) -> str | None:
    """Say how to read a column as the parameter that it may be, if there is one."""
    fractions = (values % 1).any()
    roles = [role for role, names in ROLES.items() if name in names]
    if not set(roles) <= set(lacking):  # a second column for a role, such as a1 beside a
        return None
    if fractions and _SERIES.fullmatch(name):
        series = re.sub(r"\d+", "#", handle, count=1)
        return (
            f"If it is one of an item's thresholds, give --columns b#={series}; if those are b "
            f"plus or minus these, offset#={series} or offset#=-{series}"
        )
    roles += [role for role in lacking if re.search(_SIGNS_OF[role][0], name)]
    roles += [
        role for role in lacking if fractions and _mostly_within(values, *_SIGNS_OF[role][1:])
    ]
    if not roles:
        return None
    if "slip" in name:
        return "If it is the chance of a slip, put 1 minus it in a column d"
    return f"If it is the parameter {roles[0]}, give --columns {roles[0]}={handle}"


def _mostly_within(values: np.ndarray, low: float, high: float) -> bool:
    odd = ((values < low) | (values > high)).sum()
    return bool(odd <= max(len(values) // 5, len(values) > 2))
