"""`psysim.irt`, as a user calls it."""

import pickle

import numpy as np
import pytest

from psysim import irt
from psysim.cat.ability_tests import run_tests
from psysim.cat.design import AbilityDesign
from psysim.cat.examinees import Simulated
from psysim.irt.bank import InvalidItem
from psysim.numerics.hashing import draw_key
from psysim.support.errors import InputError
from tests.irt import twins

NAN = np.nan
VALID = {
    "items": ["x", "y"],
    "model": ["logistic", "grm"],
    "a": 1,
    "b": [[0, NAN], [0, 1]],
    "scaling": 1,
}


def test_every_exported_name_exists():
    assert all(getattr(irt, name) is not None for name in irt.__all__)


def test_simulated_answers_are_those_of_a_study_and_recover_the_abilities():
    bank = twins.random_bank(np.random.default_rng(0), "mixed", 60)
    ability = irt.draw_abilities(1, 400)
    scores = irt.draw_scores(2, bank, ability)
    in_a_study = Simulated(bank, ability, draw_key(np.random.default_rng(2)))
    tests = run_tests(bank, in_a_study, AbilityDesign(max_items=20), np.random.default_rng(0))
    np.testing.assert_array_equal(np.take_along_axis(scores, tests.items, 1), tests.scores)
    theta, se, _ = irt.estimate(bank, scores)
    assert np.std((theta - ability) / se) == pytest.approx(1, abs=0.1)


def test_options_reach_the_estimator_and_nan_is_no_answer():
    bank = irt.draw_bank(0, "gpcm", items=3, categories=3)
    theta = irt.estimate(bank, [[2, NAN, 0], [NAN] * 3], prior_mean=1).theta
    assert theta[0] == pytest.approx(twins.eap(bank, np.array([2, -1, 0]), mean=1)[0], abs=1e-5)
    assert np.isnan(theta[1])


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"a": [1, np.inf]}, (1, "a", 1)),
        ({"b": [[0, 1], [0, 1]]}, (0, "b", 2)),
        ({"b": [[0, NAN], [1, 1]]}, (1, "b", 2)),
        ({"b": [[NAN, NAN], [0, 1]]}, (0, "b", 1)),
        ({"a": -1}, (1, "b", 2)),
        ({"c": 0.2}, (1, "c", 1)),
        ({"c": [NAN, 0]}, (0, "c", 1)),
        ({"d": [1.1, 1]}, (0, "d", 1)),
    ],
)
def test_a_bank_refuses_an_invalid_item_and_says_where(change, place):
    with pytest.raises(InvalidItem) as caught:
        irt.Bank(**VALID | change)
    fault = pickle.loads(pickle.dumps(caught.value))
    assert (fault.row, fault.parameter, fault.threshold) == place


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bank: irt.Bank(**VALID | {"model": "nominal"}), "'nominal' is unknown"),
        (lambda bank: irt.Bank(**VALID | {"a": [1, 2, 3]}), "does not fit 2 items"),
        (lambda bank: irt.Bank(**VALID | {"b": [[0], [0, 1]]}), "equal length"),
        (lambda bank: irt.Bank(**VALID | {"items": ["x", "x"]}), "name of its own"),
        (lambda bank: irt.Bank(["x"], "logistic", 1, 0), "give the constant D"),
        (lambda bank: irt.draw_bank(0, "2pl", c=0.2), "3pl or 4pl"),
        (lambda bank: irt.draw_bank(0, "5pl"), "unknown"),
        (lambda bank: irt.draw_abilities(0, 5, "gamma"), "unknown"),
        (lambda bank: irt.draw_scores(0, bank, [NAN]), "finite"),
        (lambda bank: irt.information(bank, [[0, 1]]), "list of abilities"),
        (lambda bank: irt.estimate(bank, [[2, 2]]), r"scores\[0, 0\].*item 'x'"),
        (lambda bank: irt.estimate(bank, [[0, 0.5]]), "0.5 is not a possible score"),
        (lambda bank: irt.estimate(bank, [[0, 1, 1]]), "persons × 2 items"),
        (lambda bank: irt.estimate(bank, [[0, 1]], prior_ds=2), "prior_sd"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call(irt.Bank(**VALID))
