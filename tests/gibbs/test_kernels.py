"""Each kernel beside a plain NumPy statement of the same thing."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import digamma, expit, logsumexp, polygamma, softmax

from psysim.cdm.gibbs import normal, trait, variates, words
from psysim.cdm.gibbs.chain import Chain
from psysim.cdm.gibbs.guess_slip import GuessSlip
from psysim.cdm.gibbs.higher_order import _log_marginal
from psysim.cdm.gibbs.likelihood import count_answers, log_ratio, new_examinees, pack_answers
from psysim.cdm.gibbs.probit import Probit
from psysim.cdm.gibbs.sampler import prepare
from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.models.items import GroupLayout
from psysim.cdm.models.profiles import all_profiles
from psysim.cdm.models.qmatrix import QMatrix, step_outcomes
from psysim.numerics import lanes


@st.composite
def cases(draw, most_attributes=64):
    """Return a layout, scores with steps and gaps, profiles and pass probabilities."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    attributes, persons = draw(st.integers(1, most_attributes)), draw(st.integers(1, 200))
    needs = rng.random((12, attributes)) < min(0.6, 2 / attributes)
    needs[range(12), rng.integers(attributes, size=12)] = True
    q = QMatrix.of(needs, [0, 1, 1, 2, 3, 3, 3, 4, 5, 6, 7, 8])
    layout = GroupLayout(q, draw(st.sampled_from(["dina", "dino", "gdina"])))
    scores = rng.integers(-1, q.highest_scores + 1, (persons, 9)).astype(np.int8)
    return layout, scores, rng.random((persons, attributes)) < 0.6, rng.random(layout.size)


def log_likelihood(layout, scores, profiles, passing):
    outcomes, chances = step_outcomes(scores, layout.q), passing[layout.index(profiles)]
    return np.log(np.select([outcomes == 1, outcomes == 0], [chances, 1 - chances], 1)).sum(1)


@numba.njit
def all_evidence(answers, examinees, log_chance, attribute, out):
    for word in range(len(out)):
        lanes.store(out, word, log_ratio(answers, examinees, log_chance, attribute, word))


@given(cases(), st.integers(0, 63))
def test_evidence(case, attribute):
    layout, scores, profiles, passing = case
    attribute %= profiles.shape[1]
    answers = pack_answers(scores, layout)
    examinees = new_examinees(profiles, layout, np.random.default_rng(0))
    out = lanes.rows(len(answers.present), np.float32)
    all_evidence(answers, examinees, np.log([1 - passing, passing]), attribute, out)
    own = np.arange(profiles.shape[1]) == attribute
    on, off = (
        log_likelihood(layout, scores, p, passing) for p in (profiles | own, profiles & ~own)
    )
    assert out.ravel()[: len(scores)] == pytest.approx(on - off, abs=1e-5)


@given(cases())
def test_tally(case):
    layout, scores, profiles, _ = case
    counts = np.full((2, layout.size), -1)
    examinees = new_examinees(profiles, layout, np.random.default_rng(0))
    count_answers(pack_answers(scores, layout), examinees, counts)
    cells, outcomes = layout.index(profiles), step_outcomes(scores, layout.q)
    for outcome in 0, 1:
        assert (counts[outcome] == np.bincount(cells[outcomes == outcome], None, layout.size)).all()


@given(cases(most_attributes=10))
def test_simultaneous_weights(case):
    layout, scores, _, passing = case
    sampling = Sampling(sampler="simultaneous", prior="higher-order")
    chain = Chain(prepare(scores[:1], layout.q, layout.model, sampling), np.random.default_rng(0))
    chain.prior.traits[:] = 0.7
    chain.sweeper.sweep(np.log([1 - passing, passing]), False, False)
    profiles = all_profiles(len(layout.q.attributes))
    _, slopes, intercepts = chain.prior.parameters
    logs = log_likelihood(layout, scores[[0] * len(profiles)], profiles, passing)
    expected = softmax(logs + profiles @ (0.7 * slopes + intercepts)).cumsum()
    running = chain.sweeper._weights[:, 0]
    assert running / running[-1] == pytest.approx(expected, abs=1e-5)


@numba.njit(boundscheck=True)
def checked_total(values, row):
    return lanes.total(lanes.load(values, row))


@numba.njit
def exponentiate(values):
    for row in range(len(values)):
        lanes.store(values, row, words.exp(lanes.load(values, row)))


@pytest.mark.parametrize("row", [-1, 2])
def test_lanes_check_bounds_on_request(row):
    values = lanes.rows(2, np.float32) + 1
    assert checked_total(values, 1) == 64
    with pytest.raises(IndexError):
        checked_total(values, row)


def test_exp():
    values = np.linspace(-70, 70, 6400, dtype=np.float32).reshape(-1, 64)
    values[0, 0] = -np.inf
    expected = np.exp(values.clip(-60, 60).astype(float))
    exponentiate(values)
    assert values / expected == pytest.approx(1, abs=6e-6)


@numba.njit
def normal_functions(points, masses):
    for row in range(len(points)):
        lanes.store(points, row, normal.tails(lanes.load(points, row))[0])
        lanes.store(masses, row, normal.quantiles(lanes.load(masses, row)))


def test_normal_tails_and_quantiles():
    points = np.linspace(-9, 9, 6400, dtype=np.float32).reshape(-1, 64)
    masses = expit(np.linspace(-60, 15, 6400)).astype(np.float32).reshape(-1, 64)
    below, quantiles = stats.norm.cdf(points.astype(float)), stats.norm.ppf(masses.astype(float))
    normal_functions(points, masses)
    assert points / below == pytest.approx(1, abs=1e-5)
    assert masses == pytest.approx(quantiles, abs=1e-5)


log_marginal = numba.njit(lambda *arguments: _log_marginal(*arguments))


@given(st.integers(1, 300), st.floats(0, 12), st.floats(-10, 10))
def test_log_marginal(size, a, b):
    rng = np.random.default_rng(size)
    log_ratios, traits = rng.uniform(-25, 25, (size + 1, 64)), rng.uniform(-4, 4, (size, 64))
    logits = a * traits + b
    expected = (np.logaddexp(0, logits + log_ratios[:-1]) - np.logaddexp(0, logits)).sum()
    ratios, traits = np.exp(log_ratios).astype("f4"), traits.astype("f4")
    assert log_marginal(ratios, traits, a, b) == pytest.approx(expected, abs=0.005)


@given(st.integers(1, 64), st.floats(0.01, 12), st.floats(0, 1))
def test_traits_follow_their_conditional(attributes, steepest, share):
    rng, persons = np.random.default_rng(attributes), 20_001
    q = QMatrix.of(np.eye(attributes))
    scores, sampling = np.zeros((persons, attributes), np.int8), Sampling(prior="higher-order")
    chain = Chain(prepare(scores, q, "dina", sampling), rng)
    profile = rng.random(attributes) < share
    chain.examinees.mastered[:] = words.to_words(np.tile(profile[:, None], persons))
    slopes, intercepts = rng.uniform(0, steepest, attributes), rng.normal(0, 2, attributes)
    chain.prior.parameters[1:] = slopes, intercepts
    chain.prior.update(False, False)

    nodes = trait.new_grid(attributes)[trait.NODE]
    logits = nodes[:, None] * slopes + intercepts
    expected = softmax(logits @ profile - np.logaddexp(0, logits).sum(1) - nodes**2 / 2)
    drawn = chain.prior.traits.ravel()[:persons].astype(float)
    below = (drawn[:, None] < nodes + 0.01).mean(0)
    assert below == pytest.approx(expected.cumsum(), abs=0.015)
    sums = np.outer([persons, drawn.sum()], profile)
    assert chain.prior._sums == pytest.approx(sums, abs=0.05)


@pytest.mark.parametrize("attributes", [1, 5, 15, 50, 64])
def test_the_grid_stands_for_a_normal_trait(attributes):
    """With all attributes steep and alike, each number mastered still has its right chance."""
    mastered = np.arange(attributes + 1)[:, None]
    grid, fine = trait.new_grid(attributes), np.linspace(-8, 8, 4001)
    ours = stats.binom.pmf(mastered, attributes, expit(2.5 * grid[trait.NODE])) @ grid[trait.WEIGHT]
    exact = stats.binom.pmf(mastered, attributes, expit(2.5 * fine)) @ softmax(-(fine**2) / 2)
    assert ours == pytest.approx(exact, rel=0.001)


@numba.njit
def draw_variates(stream, states, shape, singles, blocks):
    for place in range(singles.shape[1]):
        singles[0, place] = variates.normal(stream)
        singles[1, place] = variates.log_gamma(stream, shape)
    for row in range(len(blocks)):
        lanes.store(blocks, row, variates.uniform_lanes(states))


@pytest.mark.parametrize("shape", [1e-9, 0.3, 1.0, 7.5, 1e6])
def test_variates(shape):
    rng, singles, blocks = (
        np.random.default_rng(5),
        np.empty((2, 50_000)),
        lanes.rows(4000, np.float32),
    )
    draw_variates(variates.new_stream(rng), variates.new_lane_streams(rng), shape, singles, blocks)
    assert stats.kstest(singles[0], "norm").pvalue > 0.001
    assert abs(singles[1].mean() - digamma(shape)) < 4 * np.sqrt(polygamma(1, shape) / 50_000)
    assert singles[1].var() == pytest.approx(polygamma(1, shape), rel=0.05)
    assert blocks.min() > 0 and blocks.max() < 1
    assert stats.kstest(blocks.ravel(), "uniform").pvalue > 0.001
    neighbours = np.corrcoef(np.hstack([blocks[1:], blocks[:-1]]).T) - np.eye(128)
    assert abs(neighbours).max() < 5 / np.sqrt(len(blocks))


@pytest.mark.parametrize(
    "counts",
    [[[80, 20], [20, 80]], [[10, 12], [12, 10]], [[200, 900], [800, 100]], [[0, 0], [0, 0]]],
)
@pytest.mark.parametrize("kind", [GuessSlip, Probit])
def test_item_draws_match_quadrature_even_against_the_constraint(kind, counts):
    counts, layout = np.array(counts), GroupLayout(QMatrix.of([[1]]), "dina")
    sampling = Sampling(baseline_prior=(0, 1), main_effect_prior=(0, 1.5))
    persons = [counts.sum()] if kind is Probit else []
    items, draws = kind(layout, sampling, np.random.default_rng(6), *persons), []
    for turn in range(20_000):
        items.update(counts, reflected=turn % 4 > 0)
        draws.append(items.probabilities.copy())
    draws = np.array(draws[200:])
    assert (draws[:, 0] <= draws[:, 1]).all()

    # A fine grid of the lower probit and of the log of the gap to the higher one.
    low, gap = np.meshgrid(np.linspace(-5, 5, 1001), np.geomspace(1e-6, 9, 300))
    eta = np.array([low, low + gap])
    prior = -(low**2 + (eta[1] ** 2 if kind is GuessSlip else (gap / 1.5) ** 2)) / 2
    chances = stats.norm.logcdf([-eta, eta])
    density = np.tensordot(counts, chances, 2) + prior + np.log(gap)
    weights, passing = np.exp(density - logsumexp(density)), np.exp(chances[1])
    mean, square = np.tensordot([passing, passing**2], weights, 2)
    sd = np.sqrt(square - mean**2)
    assert (abs(draws.mean(0) - mean) < 0.08 * sd).all()
    assert draws.std(0) == pytest.approx(sd, rel=0.06)
