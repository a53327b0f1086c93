"""Each sampler draws from the posterior that its settings describe."""

from itertools import product

import numpy as np
import pytest

from psysim.cdm.gibbs import dirichlet
from psysim.cdm.gibbs.chain import Chain
from psysim.cdm.gibbs.convergence import bulk_ess
from psysim.cdm.gibbs.sampler import prepare, sample
from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.gibbs.words import to_words
from psysim.cdm.models.items import GroupLayout
from psysim.cdm.models.qmatrix import QMatrix, step_outcomes
from tests.gibbs.plain import pooled_prior, population_prior, simulate, step_prior

# The last item has two steps, and one answer is missing.
Q = QMatrix.of([[1, 0, 0], [0, 1, 0], [1, 1, 1], [0, 0, 1], [1, 0, 1]], [0, 1, 2, 3, 3])
SCORES = np.array([[1, 1, 1, 2], [0, 1, 0, 0], [1, -1, 0, 1]], np.int8)
PRIORS = {
    "guess_prior": (1.5, 4),
    "slip_prior": (0.7, 3),
    "baseline_prior": (-0.8, 0.6),
    "main_effect_prior": (0.9, 0.8),
    "interaction_prior": (0.1, 0.5),
    "correlation_weight": (2, 30),
    "latent_mean_prior": (-0.3, 0.2),
    "latent_spread_prior": (4, 1),
}
CORRELATED, LONG = {"prior": "correlated"}, {"iterations": 6000, "chains": 10}
TRAIT = {"trait_slope_prior": (1, 1.2), "trait_intercept_prior": (-0.4, 1.1)}


def errors(draws):
    """Return the Monte Carlo standard errors of the means of chains × draws × parameters."""
    return draws.std((0, 1)) / np.sqrt(bulk_ess(draws))


def enumerate_posterior(model, sampling, hierarchy, rng):
    """Sum over every assignment of profiles to persons, averaging parameters over their prior."""
    layout, outcomes = GroupLayout(Q, model), step_outcomes(SCORES, Q)
    profiles, proportions, named = population_prior(rng, Q, sampling, hierarchy, 20_000)
    assignments = np.array(list(product(range(len(profiles)), repeat=len(SCORES))))
    groups = layout.index(profiles) - layout.offsets[:-1]

    def integrate(chances, classes, parameters):
        """Return each assignment's probability, and the parameters' means given it."""
        distinct, back = np.unique(classes, axis=0, return_inverse=True)
        joint = np.prod([own[rows] for own, rows in zip(chances, distinct.T, strict=True)], axis=0)
        return joint.mean(1)[back], (joint @ parameters / joint.sum(1, keepdims=True))[back]

    parts = [
        integrate([proportions.T] * len(SCORES), np.sort(assignments), np.hstack([*named.values()]))
    ]
    for step, width in enumerate(layout.widths):
        passing = step_prior(rng, model, width, sampling, 40_000)
        chances = [[1 - passing.T, passing.T, passing.T**0][y] for y in outcomes[:, step]]
        parts.append(integrate(chances, groups[assignments, step], passing))
    weights = np.prod([probability for probability, _ in parts], axis=0)
    weights /= weights.sum()
    mastery = np.tensordot(weights, profiles[assignments], 1)
    return mastery, np.concatenate([weights @ means for _, means in parts])


@pytest.mark.parametrize(
    "model, settings, hierarchy",
    [
        ("dina", LONG, None),
        ("dina", TRAIT, None),
        ("dina", {"delta": 0.3}, None),
        ("dina", CORRELATED, "convergent"),
        ("dina", TRAIT, "convergent"),
        ("dino", TRAIT | {"accelerate": False}, None),
        ("gdina", LONG, ((3, 1), (2, 1))),
        ("gdina", TRAIT, ((3, 1), (2, 1))),
        ("dino", CORRELATED | {"iterations": 30_000}, "divergent"),
        ("dino", TRAIT | {"iterations": 30_000}, "divergent"),
        ("dino", {"delta": 1, "iterations": 15_000}, "divergent"),
        ("gdina", TRAIT, None),
        ("gdina", {"delta": 1, "shrink_from": 2, "shrinkage_prior": (2, 0.3), **LONG}, None),
        ("gdina", {"delta": 0.3, "coefficient_prior": "truncated-normal"}, None),
        ("gdina", {"delta": 0.5, "coefficient_prior": "normal", **LONG}, "linear"),
    ],
)
def test_both_samplers_match_enumeration(model, settings, hierarchy):
    rng = np.random.default_rng(1)
    settings = {"iterations": 6000, **PRIORS, **settings}
    mastery, means = enumerate_posterior(model, Sampling(**settings), hierarchy, rng)
    both = "delta" in settings or not hierarchy
    for sampler in ["sequential", "simultaneous"][: 1 + both]:
        posterior = sample(SCORES, Q, model, Sampling(sampler=sampler, **settings), rng, hierarchy)
        draws = np.concatenate([*posterior.population_draws.values(), posterior.item_draws], 2)
        assert posterior.mastery == pytest.approx(mastery, abs=0.025)
        allowed = 4 * errors(draws) + 0.02 * draws.std((0, 1))  # the enumeration has error too
        assert (abs(draws.mean((0, 1)) - means) < allowed).all()


@pytest.mark.parametrize(
    "model, settings, hierarchy",
    [
        ("dina", {}, None),
        ("gdina", CORRELATED, ((3, 1), (3, 2))),
        ("dino", {"item_prior": "pooled", "delta": 2}, None),
        ("gdina", {"item_prior": "pooled", "delta": 2, "shrinkage_prior": (4, 1)}, None),
        ("dina", TRAIT, ((3, 1), (3, 2))),
        ("gdina", {"delta": 0.8, "shrink_from": 3, "shrinkage_prior": (1, 0.1)}, None),
        ("gdina", TRAIT | {"sampler": "simultaneous"}, None),
        ("dino", {"sampler": "simultaneous", "delta": 2}, None),
    ],
)
def test_joint_distribution(model, settings, hierarchy):
    """Geweke (2004): with new answers after each iteration, the chain draws from the prior."""
    rng, sampling = np.random.default_rng(2), Sampling(**PRIORS, **settings)
    q, persons = QMatrix.of(Q.needs), 70
    given = rng.random((len(q.items), persons)) < 0.15
    blank = np.full((persons, len(q.items)), -1, np.int8)
    chain = Chain(prepare(blank, q, model, sampling, hierarchy), rng)
    answers, layout, draws = chain.problem.answers, chain.problem.layout, []
    asked = to_words(given)
    for _ in range(25_000):
        chain.step()
        draws.append(np.concatenate([*chain.prior.variables().values(), chain.items.probabilities]))
        octets = chain.examinees.mastered.view(np.uint8)
        profiles = np.unpackbits(octets, axis=1, bitorder="little").view(bool).T
        passed = rng.random((128, len(given))) < chain.items.probabilities[layout.index(profiles)]
        right = np.packbits(passed.T.copy(), axis=1, bitorder="little").view(np.uint64)
        answers.right[:], answers.wrong[:] = right & asked, ~right & asked

    priors = [*population_prior(rng, q, sampling, hierarchy, 20_000)[2].values()]
    if sampling.item_prior == "pooled":
        priors.append(pooled_prior(rng, layout.widths, sampling, 30_000))
    else:
        priors += [step_prior(rng, model, width, sampling, 100_000) for width in layout.widths]
    for power in 1, 2:
        moments = np.array(draws)[None, 500:] ** power
        expected = np.concatenate([(prior**power).mean(0) for prior in priors])
        assert (abs(moments.mean((0, 1)) - expected) < 4.5 * errors(moments)).all()


@pytest.mark.parametrize("model, settings", [("dina", {"delta": 1}), ("gdina", {})])
def test_sequential_agrees_with_simultaneous(model, settings):
    items, _, scores = simulate(
        3, model, persons=300, attributes=4, items=16, structure="identifiable"
    )
    rng = np.random.default_rng(3)
    scores[rng.random(scores.shape) < 0.1] = -1
    one, other = (
        sample(scores, items.q, model, Sampling(sampler=name, iterations=3000, **settings), rng)
        for name in ("sequential", "simultaneous")
    )
    first, second = one.convergence.draws, other.convergence.draws
    difference = first.mean((0, 1)) - second.mean((0, 1))
    assert (abs(difference) < 4.5 * np.hypot(errors(first), errors(second))).all()
    assert one.item_summary.sd == pytest.approx(other.item_summary.sd, rel=0.12)
    assert abs(one.mastery - other.mastery).mean() < 0.01


def test_hashed_counts_give_the_same_chain_as_listed_ones(monkeypatch):
    items, _, scores = simulate(4, persons=200, attributes=9)
    sampling = Sampling(delta=0.05, iterations=150, chains=1)
    listed = sample(scores, items.q, "dina", sampling, np.random.default_rng(4))
    monkeypatch.setattr(dirichlet, "_COUNTS_A_PERSON", 0)
    hashed = sample(scores, items.q, "dina", sampling, np.random.default_rng(4))
    assert (listed.mastery == hashed.mastery).all()
