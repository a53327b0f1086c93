"""Reading an item bank."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from psysim.io.banks.columns import BankColumns, expected_names
from psysim.io.banks.flexmirt import read_flexmirt
from psysim.io.banks.layouts import FIRESTAR, FLEXMIRT, MODEL_WORDS, OWN, PROMIS, BankLayout
from psysim.io.banks.other_columns import leave_out_other_columns
from psysim.io.banks.parameters import has_intercepts, read_items
from psysim.io.notes import first_few
from psysim.io.tables.items import item_names
from psysim.io.tables.sources import Source, path_of, read_table, remembered
from psysim.io.tables.table import Table, fold
from psysim.irt.bank import Bank, InvalidItem
from psysim.irt.item_models.registry import ITEM_MODELS
from psysim.support.errors import InputError

LARGEST_A = 100
LARGEST_B = 50  # the end of the ability scale; a threshold past it gets a note
LARGEST_INTERCEPT = 1_000_000

_IF_MISREAD = " If this column is something else, such as an intercept, say so with --columns."
_STEP_OF_AN_ITEM = re.compile(r".*Cat\d+|step\d+")


@remembered
def read_bank(
    source: Source,
    scaling: float | None = None,
    model: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Bank:
    """Read a bank: `item`, `a`, `b` or `b1`, `b2`, …, `c`, `d`, `D` and `content`.

    Only `b` is required. The layouts of other programs are recognised, and `columns` maps any
    other. An array has the columns b; a, b; a, b, c; or a, b, c, d; or, with `model` "grm" or
    "gpcm", a and then the thresholds.

    >>> read_bank([[1.2, -0.5], [0.8, 1.0]], scaling=1.7).b[:, 0]
    array([-0.5,  1. ])
    >>> read_bank({"s": [2.0], "i": [1.0]}, columns={"a": "s", "intercept": "i"}).b
    array([[-0.5]])
    """
    if scaling is not None and not 0 < scaling <= 10:
        raise InputError(f"scaling: should be a positive number such as 1 or 1.7; got {scaling!r}.")
    pairs = tuple((str(role), str(name)) for role, name in (columns or {}).items())
    model, path = model and fold(model), path_of(source)
    table = read_flexmirt(path, encoding) if path else None
    layout = FLEXMIRT if table else None
    table = table or read_table(source, "bank", expected_names(pairs), encoding)
    if table.header is None and not pairs:
        header, layout = _names_in_firestar(table) or (_names_in_an_array(table, model), None)
        table = replace(table, header=header)
    placed = BankColumns(table, dict(pairs), layout)
    leave_out_other_columns(placed)
    items = read_items(placed, model)
    item, content = placed.at.get("item"), placed.at.get("content")
    names = item_names(table, item, placed.at.values())
    constants = _scaling(placed, scaling)
    areas = None if content is None else _areas(table, content)
    try:
        models = items.models.tolist()
        bank = Bank(names, models, items.a, items.b, items.c, items.d, constants, areas)
    except InvalidItem as fault:
        raise _refusal(fault, placed) from None
    _check_limits(placed, bank)
    notes = *table.notes, *_reading(placed, bank), *placed.notes, *_odd_items(bank)
    return replace(bank, notes=notes)


def _names_in_firestar(table: Table) -> tuple[list[str], BankLayout] | None:
    """Firestar's files have no header, but show what they are by a column of models or of NCAT."""
    width = len(table.columns)
    if not table.worded or width < 3:
        return None
    # The models 1 and 2 could also be slopes, so they do not show it alone.
    models = {fold(word) for word in table.text(1)}
    if models <= MODEL_WORDS.keys() and not models <= {"1", "2"}:
        return ["item", "model", *(f"PAR{place}" for place in range(1, width - 1))], FIRESTAR
    last = table.values(width - 1)
    if width > 3 and np.isin(last, range(2, width)).all() and last.max() == width - 1:
        return ["a", *(f"cb{step}" for step in range(1, width - 1)), "NCAT"], PROMIS
    return None


def _names_in_an_array(table: Table, model: str | None) -> list[str]:
    width = len(table.columns)
    polytomous = model is not None and "b#" in ITEM_MODELS[model].parameters
    if table.worded or (width > 4 and not polytomous):
        raise table.fault(
            "a bank needs a header that names its columns, such as item,a,b,c,d. Or give the "
            "columns by their numbers, as in --columns item=1,a=2,b=3."
        )
    if polytomous:
        return ["a", *(f"b{step}" for step in range(1, width))]
    return ["b"] if width == 1 else list("abcd"[:width])


def _refusal(fault: InvalidItem, columns: BankColumns) -> InputError:
    """Return a bank's refusal of an item, at the item's row and the parameter's column."""
    cause = fault.cause
    if fault.parameter != "b":
        return columns.fault(cause + _IF_MISREAD, fault.row, fault.parameter)
    if has_intercepts(columns):  # they fall where thresholds are in order, whatever the slope
        cause = cause.replace("threshold", "intercept").replace("above", "below")
        cause = cause.replace(" if a < 0", "")
    return columns.threshold_fault(cause, fault.row, fault.threshold)


def _check_limits(columns: BankColumns, bank: Bank) -> None:
    """Refuse valid items whose values show that the file has been misread."""
    cause = f"a must lie within ±{LARGEST_A}.{_IF_MISREAD}"
    columns.refuse(np.abs(bank.a) > LARGEST_A, cause, "a")
    cause = f"D·a times threshold {{}} must lie within ±{LARGEST_INTERCEPT:,}."
    columns.refuse_thresholds(np.abs(bank.slopes[:, None] * bank.b) > LARGEST_INTERCEPT, cause)
    # A slope near 0 sends a few thresholds far out. If most are there, the scale is another.
    far = _far_out(bank) & (np.abs(bank.a) > 0.1)
    if far.sum() > max(len(far) / 2, 2):
        cause = f"most thresholds are not on the ability scale, which ends at ±{LARGEST_B}."
        columns.refuse_thresholds(far[:, None], cause)
    if "xsi" in columns.layout.roles.values():
        steps = np.array([bool(_STEP_OF_AN_ITEM.fullmatch(item)) for item in bank.items])
        columns.refuse(steps, "this row is one step of an item. Save TAM's fit$item instead.")


def _far_out(bank: Bank) -> np.ndarray:
    return (np.abs(bank.b) > LARGEST_B).any(axis=1) & ~bank.flat


def _reading(columns: BankColumns, bank: Bank) -> Iterator[str]:
    """Say how the bank was read, unless it has psysim's own columns."""
    layout, mapping = columns.layout, columns.renamed()
    if layout is not OWN or mapping:
        models = [bank.model] if isinstance(bank.model, str) else dict.fromkeys(bank.model)
        known = [f"the model{'s' * (len(models) > 1)} {', '.join(models)}"]
        known += ["D = 1"] * has_intercepts(columns)
        known += ["a = 1"] * (not any(map(columns.has, ("a", "weight#", "parameter#"))))
        yield (
            f"the bank is read as {layout.name}{f' ({mapping})' * bool(mapping)}, with "
            f"{' and '.join(known)}."
        )


def _odd_items(bank: Bank) -> Iterator[str]:
    remarks = {
        "a negative slope, so that higher scores mean lower ability": (bank.a < 0) & ~bank.flat,
        "a slope of 0, so that answers say nothing of ability": bank.flat,
        f"a threshold beyond ±{LARGEST_B}": _far_out(bank),
    }
    for remark, odd in remarks.items():
        if names := list(compress(bank.items, odd)):
            yield f"scored as the model says, with {remark}: item {first_few(names)}."


def _areas(table: Table, column: int) -> tuple[str, ...]:
    """Return each item's content area. Spellings that differ in case alone are one area."""
    areas = table.text(column)
    usual = {fold(area): area for area, _ in reversed(Counter(areas).most_common())}
    return tuple(usual[fold(area)] for area in areas)


def _scaling(columns: BankColumns, given: float | None) -> np.ndarray:
    table, column = columns.table, columns.at.get("D")
    if has_intercepts(columns):
        cause = "a bank of slopes and intercepts has D = 1"
        if given not in (None, 1):
            raise table.fault(f"{cause}, but scaling is {given:g}. Leave out --scaling.")
        columns.refuse(columns.numbers("D", 1) != 1, f"{cause}.", "D")
        given = 1
    if column is not None:
        scaling = table.numbers(column, empty=given)
        table.refuse((scaling <= 0) | (scaling > 10), column, "D is {}; expected 1 or 1.7.")
        if given is not None:
            table.refuse(scaling != given, column, f"D is {{}} here, but scaling is {given:g}.")
        return scaling
    if given is None:
        taken = " (Its column D is read as the upper asymptote.)" * ("D" in (table.header or []))
        raise table.fault(
            "the scaling constant D in exp(−D a (θ − b)) is not given, and a wrong guess would "
            "give wrong scores without a sign. Use 1 for parameters on the logistic metric (as in "
            "mirt, TAM, TestDesign and PROMIS, and by default in catR), or 1.7 for the normal "
            "metric: add a column D, or give --scaling (in Python or a study file, scaling)."
            + taken
        )
    return np.full(len(table.rows), float(given))
