"""Each item's model, and its parameters as a, thresholds, c and d, however they were written."""

from dataclasses import dataclass

import numpy as np

from psysim.io.banks.columns import BankColumns
from psysim.io.banks.layouts import MODEL_WORDS, NOMINAL, NOMINAL_WORDS
from psysim.io.tables.table import fold
from psysim.irt.bank import FLAT_SLOPE
from psysim.irt.item_models.registry import ITEM_MODELS

_MISSING_CODES = (99, 999, 9999, 99999)
_DICHOTOMOUS = [name for name, model in ITEM_MODELS.items() if "b#" not in model.parameters]
_EXTENDING_2PL = [name for name, model in ITEM_MODELS.items() if model.extends_2pl]


@dataclass
class BankRows:
    """Arrays with a row for each item, which may differ in their models."""

    models: np.ndarray
    a: np.ndarray
    b: np.ndarray  # NaN past an item's last threshold
    c: np.ndarray
    d: np.ndarray


def has_intercepts(columns: BankColumns) -> bool:
    return columns.has("intercept") or columns.has("intercept#")


def read_items(columns: BankColumns, model: str | None) -> BankRows:
    """`model` is the user's choice for the items whose model the file leaves open."""
    table = columns.table
    if "model" in columns.at:
        words = np.array([fold(cell) for cell in table.text(columns.at["model"])])
        columns.refuse(np.isin(words, NOMINAL_WORDS), f"this item follows {NOMINAL}", "model")
    else:
        words = np.full(len(table.rows), "")
    a = columns.numbers("a", np.nan if "a" in columns.at else 1)
    c, d = columns.numbers("c", 0), columns.numbers("d", 1)
    items = BankRows(words, a, np.empty(0), c, d)
    if columns.has("parameter#"):
        _spread_parameters(columns, words, items)
    else:
        # Elsewhere a digit could be another program's code.
        words = np.where(np.char.isdigit(words), "", words)
        items.b = _locations(columns, "intercept" if has_intercepts(columns) else "b")
    columns.refuse(np.isnan(items.a), "a number is needed here, for the slope a.", "a")
    _drop_fillers(columns, items.b)
    _check_steps(columns, items.b)
    items.b = items.b[:, : np.isfinite(items.b).any(axis=0).nonzero()[0].max() + 1]
    steps = np.isfinite(items.b).sum(axis=1)
    items.models = _models(columns, words, steps, model)
    if unknown := sorted(set(words.tolist()) - {"", *MODEL_WORDS}):
        shown = ", ".join(repr(word[:30]) for word in unknown[:5])
        columns.notes.append(f"the bank names models that are unknown, and not heeded: {shown}.")
    if columns.has("weight#"):
        items.a = items.a * _weight_of_a_step(columns, steps)
    if has_intercepts(columns):
        _convert_intercepts(items)
    _prefer_one_model(items, model)
    return items


def _matrix(columns: BankColumns, stem: str) -> np.ndarray:
    """Return items × steps for the roles such as b1, b2, …, with at least one step."""
    return np.column_stack([columns.numbers(role) for role in columns.series(stem) or [f"{stem}1"]])


def _locations(columns: BankColumns, stem: str) -> np.ndarray:
    """Return thresholds or intercepts. A mixed test has one column for its dichotomous items."""
    values, single = _matrix(columns, stem), columns.numbers(stem)
    both = np.isfinite(single) & np.isfinite(values).any(axis=1)
    cause = (
        f"an item has either {stem} or {stem}1, {stem}2, …, not both. With --columns, leave one "
        "out (NAME=ignore), or say that the numbered ones are added to b (offset#=NAME#)."
    )
    columns.refuse(both, cause, stem)
    values[:, 0] = np.where(np.isnan(single), values[:, 0], single)
    if columns.has("offset#"):
        if stem != "b" or values.shape[1] > 1:
            raise columns.table.fault("offsets need one column b.", None, columns.at["offset1"])
        offsets = _matrix(columns, "offset")
        offsets[np.isnan(offsets).all(axis=1), 0] = 0
        values = values + offsets
    return values - columns.numbers("intercept0", 0)[:, None]


def _spread_parameters(columns: BankColumns, words: np.ndarray, items: BankRows) -> None:
    """Fill in a, b, c and d from columns whose meaning depends on each item's model."""
    cause = "the parameters are numbered, so this item needs a model: 1PL, 2PL, 3PL, PC, GPC or GR."
    columns.refuse(~np.isin(words, list(MODEL_WORDS)), cause, "model")
    values = _matrix(columns, "parameter")
    width = values.shape[1]
    values = np.pad(values, ((0, 0), (0, 4)), constant_values=np.nan)
    items.b = np.full((len(words), width), np.nan)
    single = {"a": items.a, "c": items.c, "d": items.d}
    for word in np.unique(words):
        rows, roles = words == word, MODEL_WORDS[word][1]
        for place, role in enumerate(roles):
            if role in ("b", "b#"):
                count = 1 if role == "b" else width
                items.b[rows, :count] = values[rows, place : place + count]
            else:
                given = rows & (np.isfinite(values[:, place]) | (role == "a"))
                single[role][given] = values[given, place]
        for place in range(len(roles), width * (roles[-1] != "b#")):
            cause = f"a {word.upper()} item has no parameter {place + 1}."
            extra = rows & (np.nan_to_num(values[:, place]) != 0)
            columns.refuse(extra, cause, f"parameter{place + 1}")


def _drop_fillers(columns: BankColumns, b: np.ndarray) -> None:
    """Hold the thresholds to the number of categories, where the bank gives one."""
    if "categories" not in columns.at:
        return
    steps = columns.numbers("categories")[:, None] - 1
    unused = np.arange(b.shape[1]) >= steps
    fillers = unused & np.isin(np.abs(b), (0, *_MISSING_CODES))
    b[fillers] = np.nan
    if fillers.any():
        note = "thresholds of 0 or 99… past an item's number of categories are read as empty."
        columns.notes.append(note)
    columns.refuse(
        np.isfinite(steps[:, 0]) & (np.isfinite(b).sum(axis=1) != steps[:, 0]),
        "the number of categories should be one more than the item's thresholds. If this column "
        "means something else, leave it out with --columns NAME=ignore.",
        "categories",
    )


def _check_steps(columns: BankColumns, b: np.ndarray) -> None:
    columns.refuse_thresholds(np.isnan(b).all(axis=1, keepdims=True), "a number is needed here.")
    cause = "threshold {} looks like a code for a missing value. Leave the cell empty."
    columns.refuse_thresholds(np.isin(np.abs(b), _MISSING_CODES)[:, 1:], cause, first=2)


def _models(
    columns: BankColumns, words: np.ndarray, steps: np.ndarray, given: str | None
) -> np.ndarray:
    layout, stepped = columns.layout, steps > 1
    # In mirt and TAM, a Rasch item with several steps is a partial credit item.
    words = np.where(stepped & (words == "rasch"), "pcm", words)
    models = np.array([MODEL_WORDS.get(word, ("",))[0] for word in words], object)
    cause = "this model has one threshold, but the item has several."
    columns.refuse(stepped & np.isin(models, _DICHOTOMOUS), cause, "model")
    if columns.has("weight#") or "intercept0" in columns.at:  # graded items leave these empty
        credit = np.isfinite(columns.numbers("weight1")) | np.isfinite(
            columns.numbers("intercept0")
        )
        models = np.where(models == "", np.where(credit, "gpcm", "grm"), models)
    fallback = layout.model if layout.model and (layout.model_is_certain or not given) else given
    stated = set(models[stepped].tolist()) - {""}
    models[models == ""] = fallback or ""
    if len(stated) == 1:  # an empty cell continues the others' model, but an unknown word does not
        models[(models == "") & (words == "")] = stated.pop()
    if (stepped & np.isin(models, ("", *_DICHOTOMOUS))).any():
        raise columns.table.fault(
            "thresholds b1, b2, … mean different things in the graded response and the "
            "generalized partial credit model. Say which: --model grm or --model gpcm "
            "(in Python or a study file, the option of that name)."
        )
    if given and (other := stepped & (models != given)).any():
        row = other.argmax()
        what = (
            repr(str(words[row])) if words[row] in MODEL_WORDS else f"{models[row]} ({layout.name})"
        )
        columns.refuse(other, f"this item is {what}, but the model given is {given}.", "model")
    return np.where(~stepped & np.isin(models, ("", *_EXTENDING_2PL)), "logistic", models)


def _prefer_one_model(items: BankRows, given: str | None) -> None:
    """Count 2PL items as polytomous items with one threshold, if the bank then has one model."""
    logistic = items.models == "logistic"
    others = set(items.models[~logistic]) or {given}
    beside_asymptotes = not logistic.all() and ((items.c != 0) | (items.d != 1)).any()
    if len(others) == 1 and others <= {*_EXTENDING_2PL} and not beside_asymptotes:
        items.models[:] = others.pop()


def _weight_of_a_step(columns: BankColumns, steps: np.ndarray) -> np.ndarray:
    """Return w, where score k has the weight k·w. Any other weights make a nominal item."""
    weights = _matrix(columns, "weight") - columns.numbers("weight0", 0)[:, None]
    scores = np.arange(1, weights.shape[1] + 1)
    weights[scores > steps[:, None]] = np.nan
    known = np.nan_to_num(weights)
    unit = known.sum(axis=1) / np.maximum(np.isfinite(weights) @ scores, 1)
    # Allow for the rounding of a printed table.
    decimals = next((n for n in range(2, 6) if np.allclose(known, known.round(n), 0, 1e-9)), 6)
    uneven = np.abs(weights - unit[:, None] * scores) > 1.5 * 10.0**-decimals
    cause = f"this item's scores are not equally spaced, so it follows {NOMINAL}"
    columns.refuse(uneven.any(axis=1), cause, "weight1")
    return np.where(np.isnan(weights[:, 0]), 1, unit)


def _convert_intercepts(items: BankRows) -> None:
    """Turn a·θ + intercept into a·(θ − b). Partial credit intercepts add up over the steps."""
    summed = np.array([ITEM_MODELS[name].sums_intercepts for name in items.models])
    items.b[summed, 1:] -= np.nan_to_num(items.b[summed, :-1])
    items.a = np.where(np.abs(items.a) < FLAT_SLOPE, FLAT_SLOPE, items.a)
    items.b = -items.b / items.a[:, None]
