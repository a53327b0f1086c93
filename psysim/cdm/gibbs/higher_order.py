"""The higher-order prior (de la Torre and Douglas, 2004): logit P(α_k = 1 | θ) = a_k θ + b_k.

θ is standard normal, on a grid that is fine beside its posterior SD. It can then be drawn
exactly, and the slopes and intercepts depend on the examinees only through a few sums.
"""

import math

import numpy as np

from psysim.cdm.gibbs.lanes import WIDTH, count, exp, inline, lane_kernel, load, rows, store, where
from psysim.cdm.gibbs.likelihood import Answers, Examinees, add_mastery, evidence
from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.gibbs.variates import cumulate, new_stream, normal, uniform, uniform_lanes
from psysim.cdm.links import logistic
from psysim.cdm.populations import mix_independent, trait_grid
from psysim.numerics.jit import helper

PREVALENCE, SLOPE, INTERCEPT = range(3)  # the rows of `parameters`
_NODE, _WEIGHT, _LOG_WEIGHT, _SIZE = range(4)  # the rows of the grid; _SIZE counts examinees
_MASTERS, _MASTERS_TRAITS = range(2)  # the rows of the sums: Σ α_k and Σ α_k θ


def nodes_and_weights(attributes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of θ, within ±4.5 and at most 0.4 and 1 / √K apart, and their weights."""
    nodes, weights = trait_grid(2 * math.ceil(6 * max(2.5, attributes**0.5)) + 1)
    near = abs(nodes) <= 4.5
    return nodes[near], weights[near] / weights[near].sum()


class HigherOrder:
    """One chain's traits, slopes and intercepts."""

    names = ("prevalence", "trait_slope", "trait_intercept")

    def __init__(
        self, answers: Answers, examinees: Examinees, sampling: Sampling, rng: np.random.Generator
    ) -> None:
        attributes, words = examinees.mastered.shape
        nodes, weights = nodes_and_weights(attributes)
        self.parameters = rng.uniform([[0], [0.5], [-1]], [[1], [2], [1]], (3, attributes))
        self.traits = rows(words)
        self._answers, self._examinees = answers, examinees
        self._grid = np.array([nodes, weights, np.log(weights), 0 * nodes])
        self._prior = np.array([sampling.trait_slope_prior, sampling.trait_intercept_prior])
        # 1 + odds, for each attribute and node; the last row is for a proposal.
        self._one_plus_odds = np.ones((attributes + 1, len(nodes)))
        self._one_plus_odds[:-1] += np.exp(_logits(self.parameters, nodes).T)
        self._sums = np.zeros((2, attributes))
        self._scratch = rows(len(nodes)), rows(attributes)
        self._stream = new_stream(rng)

    def update(self, settling: bool) -> None:
        """Draw the traits, then the slopes and intercepts."""
        _draw_traits(
            self._answers.present,
            self._examinees,
            self.parameters,
            self._one_plus_odds,
            self._grid,
            self.traits,
            self._sums,
            *self._scratch,
        )
        _draw_lines(
            self._grid,
            self._sums,
            self._prior,
            settling,
            self._stream,
            self.parameters,
            self._one_plus_odds,
        )

    def sweep(self, log_chance: np.ndarray, kept: bool) -> None:
        _sweep(self._answers, self._examinees, log_chance, self.parameters, self.traits, kept)

    def proportions(self) -> np.ndarray:
        """Return the probability of each of the 2^K profiles under the present parameters."""
        chances = logistic(_logits(self.parameters, self._grid[_NODE]))
        return mix_independent(chances, self._grid[_WEIGHT])

    def new_profiles(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Draw profiles from the population that the present parameters describe."""
        logits = _logits(self.parameters, rng.normal(size=size))
        return rng.logistic(size=logits.shape) < logits


def _logits(parameters: np.ndarray, traits: np.ndarray) -> np.ndarray:
    return traits[:, None] * parameters[SLOPE] + parameters[INTERCEPT]


@lane_kernel
def _sweep(
    answers: Answers,
    examinees: Examinees,
    log_chance: np.ndarray,
    parameters: np.ndarray,
    traits: np.ndarray,
    kept: bool,
) -> None:
    """Draw each attribute given the others: logit P(α_k = 1 | rest) = a_k θ + b_k + evidence."""
    for attribute in range(len(examinees.mastered)):
        slope, intercept = parameters[SLOPE, attribute], parameters[INTERCEPT, attribute]
        for word in range(len(traits)):
            logit = evidence(answers, examinees, log_chance, attribute, word)
            odds = exp(logit + (load(traits, word) * slope + intercept))
            chance = odds / (odds + 1)
            masters = uniform_lanes(examinees.streams) < chance
            examinees.mastered[attribute, word] = masters & answers.present[word]
            if kept:
                add_mastery(examinees, attribute, word, chance)


@lane_kernel
def _draw_traits(
    present: np.ndarray,
    examinees: Examinees,
    parameters: np.ndarray,
    one_plus_odds: np.ndarray,
    grid: np.ndarray,
    traits: np.ndarray,
    sums: np.ndarray,
    weights: np.ndarray,
    node_sums: np.ndarray,
) -> None:
    """Draw θ from P(θ = t | α) ∝ w_t exp(t Σ a_k α_k) / Π (1 + odds_kt), and take the sums."""
    attributes, nodes = len(examinees.mastered), len(weights)
    lowest, spacing = grid[_NODE, 0], grid[_NODE, 1] - grid[_NODE, 0]
    for node in range(nodes):
        log_weight, product = 0.0, 1 / grid[_WEIGHT, node]
        for attribute in range(attributes):
            product *= one_plus_odds[attribute, node]
            if product > 1e100 or attribute == attributes - 1:
                log_weight, product = log_weight - math.log(product), 1.0
        grid[_LOG_WEIGHT, node], grid[_SIZE, node] = log_weight, 0
    for attribute in range(attributes):
        sums[_MASTERS, attribute] = 0
        store(node_sums, attribute, where(0, 0, 0))

    for word in range(len(traits)):
        score = where(0, 0, 0)
        for attribute in range(attributes):
            masters = examinees.mastered[attribute, word]
            score = where(masters, score + parameters[SLOPE, attribute], score)
        largest = where(0, 0, -math.inf)
        for node in range(nodes):
            log_weights = score * grid[_NODE, node] + grid[_LOG_WEIGHT, node]
            store(weights, node, log_weights)
            largest = max(largest, log_weights)
        target = cumulate(weights, largest) * uniform_lanes(examinees.streams)
        drawn, reached = where(0, 0, 0), present[word]
        for node in range(nodes):
            beyond = (load(weights, node) < target) & present[word]
            grid[_SIZE, node] += count(reached ^ beyond)
            drawn, reached = where(beyond, drawn + 1, drawn), beyond
        store(traits, word, drawn * spacing + lowest)
        for attribute in range(attributes):
            masters, so_far = examinees.mastered[attribute, word], load(node_sums, attribute)
            sums[_MASTERS, attribute] += count(masters)
            store(node_sums, attribute, where(masters, so_far + drawn, so_far))

    for attribute in range(attributes):
        total = 0  # whole node numbers, which float32 adds without error
        for lane in range(WIDTH):
            total += np.int32(node_sums[attribute, lane])
        sums[_MASTERS_TRAITS, attribute] = total * spacing + lowest * sums[_MASTERS, attribute]


@helper(_nrt=False)
def _newton(
    grid: np.ndarray,
    sums: np.ndarray,
    prior: np.ndarray,
    attribute: int,
    a: float,
    b: float,
    one_plus_odds: np.ndarray,
    row: int,
) -> tuple[float, float, float, float, float, float]:
    """Return the local shape of the conditional density of (a, b), and fill a row of 1 + odds.

    That is L⁻¹ gradient, the lower Cholesky factor L of the information, and the prevalence.
    """
    aa, ab, bb = 1 / (prior[0, 1] * prior[0, 1]), 0.0, 1 / (prior[1, 1] * prior[1, 1])
    along_a = sums[_MASTERS_TRAITS, attribute] - aa * (a - prior[0, 0])
    along_b = sums[_MASTERS, attribute] - bb * (b - prior[1, 0])
    odds, growth = math.exp(a * grid[_NODE, 0] + b), math.exp(a * (grid[_NODE, 1] - grid[_NODE, 0]))
    prevalence = 0.0
    for node in range(grid.shape[1]):
        trait, chance = grid[_NODE, node], odds / (1 + odds)
        expected = grid[_SIZE, node] * chance
        variance = expected * (1 - chance)
        along_a, along_b = along_a - expected * trait, along_b - expected
        aa, ab, bb = aa + variance * trait * trait, ab + variance * trait, bb + variance
        prevalence += grid[_WEIGHT, node] * chance
        one_plus_odds[row, node] = 1 + odds
        odds *= growth
    l_aa = math.sqrt(aa)
    l_ab = ab / l_aa
    l_bb = math.sqrt(bb - l_ab * l_ab)
    return along_a / l_aa, (along_b - l_ab * along_a / l_aa) / l_bb, l_aa, l_ab, l_bb, prevalence


@inline
def _log_prior(prior: np.ndarray, a: float, b: float) -> float:
    z_a, z_b = (a - prior[0, 0]) / prior[0, 1], (b - prior[1, 0]) / prior[1, 1]
    return -(z_a * z_a + z_b * z_b) / 2


@lane_kernel
def _draw_lines(
    grid: np.ndarray,
    sums: np.ndarray,
    prior: np.ndarray,
    settling: bool,
    stream: np.ndarray,
    parameters: np.ndarray,
    one_plus_odds: np.ndarray,
) -> None:
    """Update each (a_k, b_k) by Metropolis-Hastings, proposing a share γ of a Newton step.

    The proposal is N(x + γ H⁻¹ gradient, γ (2 − γ) H⁻¹), which leaves a normal density unchanged
    for any γ in (0, 2). A random γ gives both short steps, accepted anywhere, and steps past the
    mode, which quicken the chain. Far from the mode of large data nothing would be accepted, so
    while the warm-up is `settling`, every step is taken, cut short.
    """
    spare = len(one_plus_odds) - 1
    for k in range(spare):
        a, b = parameters[SLOPE, k], parameters[INTERCEPT, k]
        z_a, z_b, l_aa, l_ab, l_bb, prevalence = _newton(
            grid, sums, prior, k, a, b, one_plus_odds, k
        )
        parameters[PREVALENCE, k] = prevalence
        share = 1.0 if settling else 2 * math.sqrt(uniform(stream))
        spread = math.sqrt(share * (2 - share))
        noise_a, noise_b = normal(stream), normal(stream)
        step_b = (share * z_b + spread * noise_b) / l_bb
        step_a = (share * z_a + spread * noise_a - l_ab * step_b) / l_aa
        if settling:
            step_a, step_b = min(max(step_a, -a / 2), 0.5), min(max(step_b, -0.5), 0.5)
        if a + step_a <= 0:
            continue

        z_a, z_b, m_aa, m_ab, m_bb, prevalence = _newton(
            grid, sums, prior, k, a + step_a, b + step_b, one_plus_odds, spare
        )
        back_a = (m_aa * step_a + m_ab * step_b + share * z_a) / spread
        back_b = (m_bb * step_b + share * z_b) / spread
        log_ratio = math.log(m_aa * m_bb / (l_aa * l_bb))
        log_ratio += (noise_a * noise_a + noise_b * noise_b - back_a * back_a - back_b * back_b) / 2
        log_ratio += _log_prior(prior, a + step_a, b + step_b) - _log_prior(prior, a, b)
        log_ratio += step_a * sums[_MASTERS_TRAITS, k] + step_b * sums[_MASTERS, k]
        for node in range(grid.shape[1]):
            if grid[_SIZE, node]:
                growth = one_plus_odds[spare, node] / one_plus_odds[k, node]
                log_ratio -= grid[_SIZE, node] * math.log(growth)
        if settling or math.log(uniform(stream)) < log_ratio:
            parameters[SLOPE, k], parameters[INTERCEPT, k] = a + step_a, b + step_b
            parameters[PREVALENCE, k] = prevalence
            for node in range(grid.shape[1]):
                one_plus_odds[k, node] = one_plus_odds[spare, node]
