"""Adaptive tests replayed on recorded answers."""

from typing import Any

import numpy as np
import pandas as pd

from psysim.applied.idle_options import unused
from psysim.applied.options import ScoreOptions, Seeded, parse
from psysim.applied.score import read_test, scoring_notes
from psysim.cat.ability_tests import replay
from psysim.cat.design import USES_PRIOR, AbilityDesign
from psysim.cat.results import REASONS
from psysim.io.notes import listed, tell
from psysim.io.tables.sources import Source
from psysim.irt.bank import Bank
from psysim.irt.estimators import FLAGS
from psysim.protocol.conditions import Conditions, When, declared
from psysim.protocol.keywords import with_keywords


class PosthocOptions(Seeded, AbilityDesign, ScoreOptions):
    """The options of `posthoc`."""


# A replay shows every interim estimate, measures no coverage, and knows no true population.
_POSTHOC: Conditions = {
    **declared(PosthocOptions),
    **{name: [USES_PRIOR | When(exposure="sympson-hetter")] for name in ("prior_mean", "prior_sd")},
    "interim_estimator": [],
    "confidence": [When(stop_classification="interval")],
}


def unused_in_posthoc(options: PosthocOptions) -> list[str]:
    return unused("not used", options, _POSTHOC, {})


@with_keywords(PosthocOptions)
def posthoc(
    responses: Source, bank: "Source | Bank", estimator: str = "eap", **options: Any
) -> pd.DataFrame:
    """Replay an adaptive test for each person, from the items that the person answered.

    Parameters
    ----------
    responses, bank, estimator
        As for `score`.

    Returns
    -------
    pandas.DataFrame
        A row for each item given: `id`, `position` (from 1), `item`, `response`, and `theta`, `se`
        and `flag` after that answer. A test's last row says in `stop` why it ended and, with a
        `cut_score`, gives the `decision`.

    Examples
    --------
    >>> import psysim
    >>> bank = {"item": ["x", "y", "z"], "a": [1.0, 1.5, 0.8], "b": [-1.0, 0.0, 1.0]}
    >>> answers = {"id": ["007"], "x": [1], "y": [0], "z": [0]}
    >>> result = psysim.posthoc(answers, bank, "eap", scaling=1.7, max_items=2)
    >>> result.round(2)  # doctest: +NORMALIZE_WHITESPACE
        id  position item  response  theta    se flag    stop
    0  007         1    y         0  -0.66  0.75
    1  007         2    x         1  -0.37  0.63       length
    """
    settings = parse(PosthocOptions, {"estimator": estimator, **options})
    items, answers = read_test(responses, bank, settings)
    tests = replay(items, answers.scores, settings, np.random.default_rng(settings.seed))
    assert tests.path
    given, tested = tests.items >= 0, tests.length > 0
    last_rows = np.cumsum(tests.length)[tested] - 1

    def at_the_end(codes: np.ndarray, words: tuple[str, ...]) -> pd.Categorical:
        column = np.zeros(tests.length.sum(), np.int8)
        column[last_rows] = 1 + codes[tested]
        return pd.Categorical.from_codes(column, ("", *words))

    ids = answers.ids
    if ids.dtype == object:
        ids = pd.Categorical.from_codes(np.arange(len(ids)), ids)
    positions = np.arange(1, given.shape[1] + 1, dtype=np.int32)
    columns = {
        "id": ids.repeat(tests.length),
        "position": np.broadcast_to(positions, given.shape)[given],
        "item": pd.Categorical.from_codes(tests.items[given], answers.items),
        "response": tests.scores[given],
        "theta": tests.path.theta[given],
        "se": tests.path.se[given],
        "flag": pd.Categorical.from_codes(tests.path.flag[given], FLAGS),
        "stop": at_the_end(tests.reason, REASONS),
    }
    if tests.passed is not None:
        columns["decision"] = at_the_end(tests.passed, ("fail", "pass"))
    notes = [*scoring_notes(items, answers, tests.final.flag), *unused_in_posthoc(settings)]
    cut_short = tested & (tests.reason == REASONS.index("no items left"))
    if cut_short.any():
        persons = listed(answers.ids[cut_short], "person")
        notes.append(f"the test ended with no answered item left to give for {persons}.")
    result = pd.DataFrame(columns, copy=False)
    result.attrs["notes"] = tell(notes)
    return result
