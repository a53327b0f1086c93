"""A study file and seed give the data that they gave in psysim 0.1, whose exports these are.

Seeds follow from the names of settings, and data from the order of the draws. A change to either
would alter every study that users have run.
"""

import numpy as np
import pandas as pd
import pytest

from psysim.engine.exporting import export
from tests.study.conftest import Project

TEST = "examinees: 4, q: {attributes: 3, items: 10}"
DIAGNOSES = {
    "cd-cat": {
        "q": "100 010 001 011 101 110 011 111 111 111",
        "responses": "1111111111 1010000001 1100011000 0101001101",
        "truth": "111 100 110 010",
    },
    "diagnosis": {
        "q": "100 010 001 110 011 101 101 111 111 111",
        "responses": "1000000001 0000010010 0101111010 0110001000",
        "truth": "100 100 010 001",
    },
    "gibbs-timing": {
        "q": "100 010 001 110 011 101 101 111 111 111",
        "responses": "1101000000 0100000100 1110101010 0010000100",
        "truth": "110 010 011 001",
    },
}


def first_data_set(folder, experiment, settings):
    study = f"experiment: {experiment}\nseed: 11\nreplications: 1\nsettings: {{{settings}}}"
    export(Project(folder, None).write(study).load(), [], [0], folder / "out")
    files = folder.glob("out/data-*/replication-0/*.csv")
    return {file.stem: pd.read_csv(file, index_col=0) for file in files}


def digits(table):
    return " ".join("".join(map(str, row)) for row in table.to_numpy())


def test_the_first_bank_abilities_and_answers(tmp_path):
    data = first_data_set(tmp_path, "cat", "examinees: 3, bank: {items: 4}, max_items: 2")
    bank = {
        "a": [0.9050067937036202, 2.332918310391231, 1.6706345885963, 0.676795241387157],
        "b": [-1.9146575856843753, -1.6562127355465723, 0.38149551843520846, 0.7627488256969002],
        "c": [0.14894444590318812, 0.12129337094461272, 0.14883281812330537, 0.24565704038891947],
    }
    abilities = [-0.5899802715026513, 0.49660859922267875, 1.0737173931518968]
    np.testing.assert_allclose(data["bank"][list(bank)], pd.DataFrame(bank), rtol=1e-12)
    np.testing.assert_allclose(data["truth"]["theta"], abilities, rtol=1e-12)
    assert digits(data["responses"]) == "1101 1111 1110"


@pytest.mark.parametrize(
    ("experiment", "more"),
    [("cd-cat", ", max_items: 2"), ("diagnosis", ""), ("gibbs-timing", ", iterations: 12")],
)
def test_the_first_q_matrix_profiles_and_answers(tmp_path, experiment, more):
    data = first_data_set(tmp_path, experiment, TEST + more)
    assert {name: digits(table) for name, table in data.items()} == DIAGNOSES[experiment]
