import numpy as np
import pytest

from psysim.cat.ability_tests import replay
from psysim.cat.design import AbilityDesign
from tests.irt import twins


@pytest.fixture(scope="session")
def give():
    """Give tests to persons drawn from the model, or replay the scores given."""

    def run(bank, persons, seed=0, **settings):
        rng = np.random.default_rng(seed)
        if isinstance(persons, int):
            persons = twins.simulate(rng, bank, rng.normal(size=persons))
        return replay(bank, np.asarray(persons, np.int8), AbilityDesign(**settings), rng)

    return run


@pytest.fixture(scope="session")
def bank():
    return twins.random_bank(np.random.default_rng(7), "3pl", 120)
