"""Labels which show that a row is no person's, or that a code is no score."""

import math
import re
from collections.abc import Sequence

from psysim.io.tables.layout import SUMMARIES
from psysim.io.tables.table import Table, fold, to_number, to_text
from psysim.support.errors import InputError

_ROWS_AT_EACH_END = 10
_SHORT_NAMES = {"max", "min", "n", "p", "sd"}  # which a person may have too
_WORDS_ABOUT_ITEMS = {
    *("maximum", "minimum", "points", "pts", "marks", "possible", "available", "out", "of", "full"),
    *("score", "scores", "weight", "weights", "item", "class", "grand", "overall", "avg", "median"),
    *("std", "dev", "count", "percent", "correct", "value", "difficulty", "满分", "分值", "难度"),
    *("omit", "omitted", "not", "presented", "npkey", "nfkey", "okey"),  # BILOG's further keys
    *SUMMARIES,
    *_SHORT_NAMES,
}
# Patterns of value labels, from the worst answer to the best.
_CREDITS = (
    r"incorrect|not correct|wrong|fail(ed)?|no credit|falsch|错误?|不正确",
    r"partial(ly)?( credit| correct)?|partly correct",
    r"correct|right|pass(ed)?|full credit|richtig|正确|对",
)


def refuse_rows_that_are_no_persons(table: Table, id_column: int) -> None:
    """Refuse a row near the top or the bottom with an id such as `Points possible`."""
    rows = range(len(table.rows))
    ids = {
        row: fold(table.shown(row, id_column))
        for row in (*rows[:_ROWS_AT_EACH_END], *rows[-_ROWS_AT_EACH_END:])
    }
    are_codes = 2 * sum(bool(re.search(r"\d", label)) for label in ids.values()) > len(ids)
    for row, label in ids.items():
        words = set(re.findall(r"\w+", label))
        if words and words <= _WORDS_ABOUT_ITEMS and (are_codes or not words <= _SHORT_NAMES):
            cause = (
                f"{table.cell(row, id_column)} looks like a row about the items, and not a person. "
                "Remove the row, or change the id. Name codes for no answer with --missing."
            )
            raise table.fault(cause, row, id_column)


def check_value_labels(
    table: Table, columns: list[int], highest: int, lowest: int | None, missing: Sequence[float]
) -> None:
    """Note the labels of the scores. Refuse labels that contradict them."""
    examples = []
    faults: dict[float, InputError] = {}  # by how far a label that is a number lies above its code
    for column in columns if table.value_labels else ():
        title = table.title(column)
        given = table.value_labels.get(title, {})
        labels = {to_number(to_text(code)): label for code, label in given.items()}
        codes = [code for code in range(highest + 2) if code in labels and code not in missing]
        if not codes:
            continue
        shown = ", ".join(f"{code} = {labels[code][:30]!r}" for code in codes)
        credits = [
            credit
            for code in codes
            for credit, pattern in enumerate(_CREDITS)
            if re.fullmatch(rf"[\W\d]*({pattern})( answer| response)?\W*", fold(labels[code]))
        ]
        cause = f"the labels contradict the codes: {shown}. Save the scores as plain numbers."
        if credits != sorted(credits):
            raise table.fault(cause, None, column)
        for shift in filter(math.isfinite, (to_number(labels[code]) - code for code in codes)):
            faults.setdefault(shift, table.fault(cause, None, column))
        examples.append(f"{title} has {shown}.")
    if set(faults) == {1} and lowest is None:
        raise InputError(f"{faults[1]} If the codes are the scores, give --lowest 0.")
    # Labels from 0 on codes from 1, as R's factors are saved, give the same scores either way.
    if len(faults) > 1 or not set(faults) <= {-1, 0, 1}:
        raise faults[max(faults, key=abs)]
    if examples:
        table.note(f"codes were read, not their labels. {examples[0]}")
