"""The default estimator, the accuracy that a fit reports, and the decision rules."""

import numpy as np
import pytest

import psysim
from psysim import cat, cdm
from psysim.cdm.choice import choose_method
from psysim.cdm.em.settings import EmOptions
from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.method import Specification
from psysim.cdm.models.posterior import Parameters
from psysim.cdm.models.profiles import all_profiles, pack
from psysim.support.errors import InputError
from tests.cdm import twins
from tests.cdm.test_experiment import run

GOOD, WEAK = {"p0": (0.05, 0.2), "p1": (0.8, 0.95)}, {"p0": (0.2, 0.4), "p1": (0.6, 0.8)}


@pytest.mark.parametrize(
    ("truth", "em", "method"),
    [
        ({}, {}, "em"),
        (WEAK, {}, "gibbs"),
        ({"missing": 0.6}, {}, "gibbs"),
        ({"examinees": 300}, {}, "gibbs"),
        ({"examinees": 300}, {"structure": "higher-order", "monotone": True}, "gibbs"),
        ({"examinees": 300}, {"structure": "independent"}, "bayes-modal"),
        ({"examinees": 300}, {"p0_prior": (2, 5)}, "bayes-modal"),
        ({"examinees": 300, "model": "rrum"}, {}, "bayes-modal"),
        ({"q": {"attributes": 13}}, {"starts": 2}, "gibbs"),
        ({"q": {"attributes": 13}, "model": "acdm"}, {}, "bayes-modal"),
        ({"q": {"attributes": 13, "items": 52}, "model": "dina", "hierarchy": "linear"}, {}, "em"),
        ({"q": {"attributes": 40, "items": 50}, "hierarchy": "linear"}, {}, "gibbs"),
    ],
)
def test_the_choice_follows_from_what_the_data_can_bear(truth, em, method):
    data = twins.simulate(**GOOD | {"model": "gdina", "examinees": 2000} | truth)
    model, hierarchy = data.settings.model, data.settings.hierarchy
    spec = Specification(data.q, model, "sequential", hierarchy, EmOptions(**em), Sampling(), False)
    assert choose_method(data.scores, spec, np.random.default_rng(0)).method == method


def test_an_attribute_that_everybody_has_is_not_made_up_from_noise():
    rng = np.random.default_rng(3)
    q = cdm.draw_q(rng, attributes=3, items=18, structure="identifiable")
    profiles = rng.random((3000, 3)) < [1, 0.5, 0.5]
    scores = cdm.draw_items(rng, q, "gdina", 0.15, 0.85).draw(rng, profiles)
    result = psysim.fit(scores, q.needs * 1, iterations=1500, chains=1)
    assert result.summary["method_reason"] == "since the likelihood has several maxima"
    assert (result["A1"] > 0.5).mean() > 0.98


def test_the_default_for_a_sparse_additive_model_keeps_the_prevalences():
    truth = {"q": {"attributes": 8}, "examinees": 200, "correlation": 0.6, "prevalence": 0.8}
    data = twins.simulate(model="acdm", **GOOD | truth)
    result = psysim.fit(data.scores, data.q.needs * 1, "acdm")
    assert result.summary["population"] == result.summary["settings"]["structure"] == "higher-order"
    assert result.tables["attributes"]["prevalence"].mean() == pytest.approx(0.8, abs=0.06)


def test_pooling_hides_neither_a_useless_item_nor_a_miskeyed_one():
    data = twins.simulate(model="dina", q={"attributes": 3}, examinees=150, p0=0.1, p1=0.9)
    scores = data.scores.copy()
    scores[:, 4], scores[:, 5] = np.random.default_rng(0).random(150) < 0.5, 1 - scores[:, 5]
    result = psysim.fit(scores, data.q.needs * 1, "dina", "gibbs", iterations=1500, chains=1)
    useless = result.tables["items"].iloc[4]
    assert useless["guess_upper"] + useless["slip_upper"] > 1
    assert sum("worse than others on 1 item (6)" in note for note in result.summary["notes"]) == 1


def test_a_rejected_trial_fit_leaves_the_sampler_its_random_numbers():
    data = twins.simulate(model="dina", q={"attributes": 3, "items": 9}, examinees=120, **WEAK)
    chosen, asked = (
        cdm.diagnose(data.scores, data.q, "dina", method, iterations=12)
        for method in ("auto", "gibbs")
    )
    assert (chosen.mastery == asked.mastery).all()


def test_a_study_can_run_the_default():
    settings = {"q": {"attributes": 3}, "model": "dina", "method": "auto", "iterations": 12} | GOOD
    ample, sparse = (run(examinees=count, **settings) for count in (1000, 50))
    assert (ample["chose_em"], sparse["chose_em"]) == (1, 0)
    assert "loglik" in ample and "rhat" in sparse


def claimed(replications, method, **truth):
    """Return the mean of `map_probability` over the data sets that `run` makes."""
    samples = (twins.simulate(seed, **truth) for seed in range(replications))
    results = (cdm.diagnose(data.scores, data.q, truth["model"], method) for data in samples)
    return np.mean([result.person_columns["map_probability"] for result in results])


@pytest.mark.parametrize(
    ("method", "truth", "replications", "raw_error", "error"),
    [
        ("em", GOOD | {"model": "dina", "examinees": 300}, 40, 0.02, 0.012),
        ("bayes-modal", WEAK | {"model": "acdm", "examinees": 150}, 6, 0.2, 0.1),
    ],
)
def test_the_reported_accuracy_is_near_the_real_one(method, truth, replications, raw_error, error):
    truth = truth | {"q": {"attributes": 4, "items": 20}}
    found = run(replications, method=method, reported_accuracy=True, **truth)
    assert claimed(replications, method, **truth) - found["pmr"] > raw_error
    assert abs(found["pmr_overstated"]) < error and abs(found["aamr_overstated"]) < error / 2


def test_maximum_likelihood_gives_no_accuracy_that_it_cannot_correct():
    truth = WEAK | {"model": "gdina", "q": {"attributes": 4, "items": 20}, "examinees": 300}
    found = run(3, reported_accuracy=True, starts=1, **truth)
    assert found["accuracy_given"] == 0 and "reported_pmr" not in found


def true_model(attributes, **truth):
    data = twins.simulate(model="gdina", q={"attributes": attributes}, **WEAK | truth)
    shares = np.random.default_rng(0).dirichlet(np.ones(2**attributes))
    model = Parameters(data.items, all_profiles(attributes), shares)
    passing = data.items.passing(model.profiles)
    return data, model, twins.posterior(data.scores, data.q, passing, shares)[0]


@pytest.mark.parametrize(
    ("attributes", "asked", "rule"),
    [
        (4, "marginal", "marginal"),
        (12, None, "joint"),
        (13, None, "marginal"),
        (13, "joint", "joint"),
    ],
)
def test_each_rule_gives_its_profile_and_that_profiles_probability(attributes, asked, rule):
    data, model, posterior = true_model(attributes, examinees=40)
    by_rule = {
        "joint": model.profiles[posterior.argmax(axis=1)],
        "marginal": posterior @ model.profiles > 0.5,
    }
    assert (by_rule["joint"] != by_rule["marginal"]).any()
    found = cdm.classify(data.scores, model, decision=asked)
    assert (found.profile == by_rule[rule]).all()
    assert found.probability == pytest.approx(posterior[np.arange(40), pack(by_rule[rule])])

    whole_test = {"max_items": 30, "selection": "random", "decision": asked}
    tests = cat.give_diagnostic_tests(
        data.items, scores=data.scores, prior=model.proportions, **whole_test
    )
    assert (tests.profiles == by_rule[rule]).all()


def test_a_marginal_profile_respects_a_hierarchy_even_in_a_tie():
    items = cdm.draw_items(np.random.default_rng(0), cdm.QMatrix.of(np.eye(2)))
    model = Parameters(items, np.array([[0, 0], [1, 0], [1, 1]], bool), np.array([0.5, 0, 0.5]))
    found = cdm.classify(np.full((50, 2), -1), model, np.random.default_rng(0), "marginal")
    assert set(pack(found.profile).tolist()) == {0, 3}
    with pytest.raises(InputError, match="Did you mean 'marginal'"):
        cdm.classify([[1, 1]], model, decision="margnal")


def test_each_rule_is_the_oracles_best_for_its_own_measure():
    truth = WEAK | {"model": "dina", "examinees": 20_000, "correlation": 0.5, "method": "oracle"}
    joint, marginal = (run(**truth, decision=rule) for rule in ("joint", "marginal"))
    assert joint["pmr"] > marginal["pmr"] and joint["aamr"] < marginal["aamr"]
