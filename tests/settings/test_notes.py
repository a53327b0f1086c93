"""Options that do nothing on users' data get a note."""

import re

import pytest

from psysim.applied.diagnosis.method_choice import unused_in_fit
from psysim.applied.diagnosis.options import FitOptions
from psysim.applied.options import ScoreOptions, parse
from psysim.applied.posthoc import PosthocOptions, unused_in_posthoc
from psysim.applied.score import unused_in_score
from psysim.cdm.models.qmatrix import QMatrix


def named(notes):
    return {name for note in notes for name in re.search(r": (.*?)\.", note)[1].split(", ")}


def test_score():
    options = parse(ScoreOptions, {"estimator": "mle", "prior_sd": 2, "bounds": "-4,4"})
    assert unused_in_score(options) == ["not used: prior_sd. It needs estimator: map or eap."]


@pytest.mark.parametrize(
    ("options", "unused"),
    [
        ({"confidence": 0.9, "min_items": 3, "prior_sd": 2}, {"confidence", "min_items"}),
        ({"confidence": 0.9, "stop_classification": "interval", "cut_score": 0}, set()),
        ({"estimator": "mle", "prior_sd": 2, "exposure": "sympson-hetter"}, set()),
        ({"estimator": "mle", "prior_sd": 2, "strata": 2}, {"prior_sd", "strata"}),
        ({"selection": "random", "interim_estimator": "mle", "bounds": "-4,4"}, set()),
    ],
)
def test_posthoc(options, unused):
    assert named(unused_in_posthoc(parse(PosthocOptions, options))) == unused


@pytest.mark.parametrize(
    ("method", "options", "unused"),
    [
        ("em", {"chains": 2, "pvaf": 0.8, "starts": 2}, {"chains", "pvaf"}),
        ("em", {"scoring": "sequential", "model": "dina"}, {"scoring"}),
        ("npc", {"starts": 2, "model": "acdm"}, {"starts", "model"}),
        ("npc", {"starts": 2, "model": "dino", "validate_q": True, "pvaf": 0.8}, set()),
        (
            "gibbs",
            {"guess_prior": "2,2", "monotone": True, "start": "random"},
            {"guess_prior", "start"},
        ),
        ("gibbs", {"structure": "saturated", "trait_slope_prior": "1,1"}, {"trait_slope_prior"}),
        ("gibbs", {"shrinkage_prior": "1,1", "interaction_prior": "0,2"}, {"shrinkage_prior"}),
    ],
)
def test_fit(method, options, unused):
    q = QMatrix.of([[1, 0], [0, 1], [1, 1]])
    assert named(unused_in_fit(parse(FitOptions, options), method, q, 100)) == unused
