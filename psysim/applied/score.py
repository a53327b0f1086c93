"""Ability estimates from recorded answers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from psysim.applied.idle_options import unused
from psysim.applied.options import BankReading, ScoreOptions, parse
from psysim.io.banks.reader import read_bank
from psysim.io.notes import listed, tell
from psysim.io.responses.reader import Responses
from psysim.io.tables.sources import Source
from psysim.irt.bank import Bank
from psysim.irt.estimators import FLAGS, estimate_abilities
from psysim.protocol.conditions import declared
from psysim.protocol.keywords import with_keywords
from psysim.support.errors import InputError

_FLAG_WORDS = pd.CategoricalDtype(FLAGS)


@with_keywords(ScoreOptions)
def score(
    responses: Source, bank: "Source | Bank", estimator: str = "eap", **options: Any
) -> pd.DataFrame:
    """Estimate each person's ability from their answers.

    Parameters
    ----------
    responses, bank : path, data frame, mapping or array
        The persons' answers, and the items' parameters. The bank may also be a `psysim.irt.Bank`.
    estimator : str
        mle, map, eap, wle or nmle; or your own, as file.py:function.

    Returns
    -------
    pandas.DataFrame
        A row for each person: `id`, `theta`, `se` and `flag`. The flag marks an estimate at a bound
        or beyond a virtual item, and a person with no answers, who gets no estimate.

    Examples
    --------
    >>> import psysim
    >>> bank = {"item": ["x", "y", "z"], "a": [1.0, 1.5, 0.8], "b": [-1.0, 0.0, 1.0]}
    >>> answers = {"id": ["007", "008"], "x": [1, 1], "y": [0, 1], "z": [None, 1]}
    >>> result = psysim.score(answers, bank, "mle", scaling=1.7)
    >>> result.round(2)  # doctest: +NORMALIZE_WHITESPACE
        id  theta    se         flag
    0  007  -0.53  0.77
    1  008   3.50  4.08  upper bound
    """
    settings = parse(ScoreOptions, {"estimator": estimator, **options})
    items, answers = read_test(responses, bank, settings)
    theta, se, flag = estimate_abilities(items, answers.scores, settings.estimation())
    flags = pd.Categorical.from_codes(flag, dtype=_FLAG_WORDS)
    columns = {"id": answers.ids.copy(), "theta": theta, "se": se, "flag": flags}
    result = pd.DataFrame(columns, copy=False)
    result.attrs["notes"] = tell([*scoring_notes(items, answers, flag), *unused_in_score(settings)])
    return result


def unused_in_score(options: ScoreOptions) -> list[str]:
    return unused("not used", options, declared(ScoreOptions), {})


def read_test(
    responses: Source, bank: "Source | Bank", settings: BankReading
) -> tuple[Bank, Responses]:
    if not isinstance(bank, Bank):
        bank = read_bank(
            bank, settings.scaling, settings.model, settings.encoding, settings.columns
        )
    elif settings.scaling or settings.model or settings.columns:
        raise InputError("scaling, model and columns are for tables. A Bank has its own.")
    return bank, settings.read_responses(responses, bank)


def scoring_notes(bank: Bank, answers: Responses, flags: np.ndarray) -> Iterator[str]:
    yield from bank.notes
    yield from answers.notes
    if not answers.present.all():
        absent = listed(np.array(answers.items)[~answers.present], "item")
        yield f"the responses have no column for {absent} of the bank."
    ids, silent = answers.ids, flags == FLAGS.index("no answers")
    if silent.any():
        yield f"no answers, and so no estimate, for {listed(ids[silent], 'person')}."
    flagged = (flags > 0) & ~silent
    if flagged.any():
        yield (
            f"the estimate is at a bound or beyond a virtual item for "
            f"{listed(ids[flagged], 'person')}: see the column flag."
        )
