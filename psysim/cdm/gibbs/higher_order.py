"""The higher-order prior (de la Torre and Douglas, 2004): logit P(α_k = 1 | θ) = a_k θ + b_k."""

import math

import numpy as np

from psysim.cdm.gibbs.likelihood import Answers, Examinees, add_mastery, evidence
from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.gibbs.trait import (
    INTERCEPT,
    NODE,
    SLOPE,
    WEIGHT,
    draw_lines,
    draw_traits,
    log_prior,
    new_grid,
)
from psysim.cdm.gibbs.variates import new_stream, normal, uniform, uniform_lanes
from psysim.cdm.gibbs.words import WIDTH, exp, inline, lane_kernel, repeat, split
from psysim.cdm.links import logistic
from psysim.cdm.populations import mix_independent
from psysim.numerics.lanes import load, rows, store, total

_LEAPS = 4
_DECISIVE = 25.0  # stronger evidence makes no difference in float32, and could overflow


class HigherOrder:
    """One chain's traits, slopes and intercepts."""

    names = ("prevalence", "trait_slope", "trait_intercept")

    def __init__(
        self, answers: Answers, examinees: Examinees, sampling: Sampling, rng: np.random.Generator
    ) -> None:
        attributes, words = examinees.mastered.shape
        self.parameters = rng.uniform((0.0, 0.5, -1.0), (1, 2, 1), (attributes, 3)).T.copy()
        self.traits = rows(words, np.float32)
        self._answers, self._examinees = answers, examinees
        self._grid, self._sums = new_grid(attributes), np.zeros((2, attributes))
        self._prior = np.array([sampling.trait_slope_prior, sampling.trait_intercept_prior])
        self._below, self._node_sums = (
            rows(self._grid.shape[1], np.float32),
            rows(attributes, np.float32),
        )
        self._ratios = rows(words + 1, np.float32)
        self._stream = new_stream(rng)

    def update(self, settling: bool) -> None:
        """Draw the traits, then the slopes and intercepts."""
        draw_traits(
            self._answers.present,
            self._examinees,
            self.parameters,
            self._grid,
            self.traits,
            self._sums,
            self._below,
            self._node_sums,
        )
        draw_lines(self._grid, self._sums, self._prior, settling, self._stream, self.parameters)

    def sweep(self, log_chance: np.ndarray, kept: bool) -> None:
        _sweep(
            self._answers,
            self._examinees,
            log_chance,
            self.parameters,
            self.traits,
            self._prior,
            self._stream,
            self._ratios,
            kept,
        )

    def proportions(self) -> np.ndarray:
        """Return the probability of each of the 2^K profiles under the present parameters."""
        return mix_independent(logistic(self._logits(self._grid[NODE])), self._grid[WEIGHT])

    def new_profiles(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Draw profiles from the population that the present parameters describe."""
        logits = self._logits(rng.normal(size=size))
        return rng.logistic(size=logits.shape) < logits

    def _logits(self, traits: np.ndarray) -> np.ndarray:
        return traits[:, None] * self.parameters[SLOPE] + self.parameters[INTERCEPT]


@inline
def _log_marginal(ratios: np.ndarray, traits: np.ndarray, a: float, b: float) -> float:
    """Return Σ log(1 − p + p L) over examinees, for p = logistic(a θ + b) and ratios L.

    It is the log of a product, whose powers of two are set aside as it grows.
    """
    product, powers = repeat(1), repeat(0)
    for word in range(len(traits)):
        odds = exp(load(traits, word) * a + b)
        product, power = split(product * ((load(ratios, word) * odds + 1) / (odds + 1)))
        powers = powers + power
    spare, whole = len(traits), 1.0
    store(ratios, spare, product)
    for lane in range(WIDTH):
        whole *= ratios[spare, lane]
    return math.log(whole) + total(powers) * math.log(2)


@inline
def _leap(
    ratios: np.ndarray,
    traits: np.ndarray,
    prior: np.ndarray,
    stream: np.ndarray,
    a: float,
    b: float,
) -> tuple[float, float]:
    """Return (a, b) after random-walk Metropolis steps with the attribute summed out.

    Given the attribute, its line moves by about 1 / √N an iteration, however little the answers
    say about it. These steps come in all sizes from there to the prior's.
    """
    density = -math.inf
    for leap in range(_LEAPS + 1):
        size = (
            2 * float(len(traits)) ** (-uniform(stream) / 2) / 4 ** uniform(stream) if leap else 0
        )
        new_a, new_b = abs(a + size * normal(stream)), b + size * normal(stream)
        proposed = _log_marginal(ratios, traits, new_a, new_b) + log_prior(prior, new_a, new_b)
        if math.log(uniform(stream)) < proposed - density:
            a, b, density = new_a, new_b, proposed
    return a, b


@lane_kernel
def _sweep(
    answers: Answers,
    examinees: Examinees,
    log_chance: np.ndarray,
    parameters: np.ndarray,
    traits: np.ndarray,
    prior: np.ndarray,
    stream: np.ndarray,
    ratios: np.ndarray,
    kept: bool,
) -> None:
    """Draw each attribute given the others: logit P(α_k = 1 | rest) = a_k θ + b_k + evidence.

    One attribute, picked at random, has its line drawn along with it.
    """
    picked = int(uniform(stream) * len(examinees.mastered))
    for attribute in range(len(examinees.mastered)):
        slope, intercept = parameters[SLOPE, attribute], parameters[INTERCEPT, attribute]
        if attribute == picked:
            for word in range(len(traits)):
                logit = evidence(answers, examinees, log_chance, attribute, word)
                store(ratios, word, exp(max(min(logit, _DECISIVE), -_DECISIVE)))
            slope, intercept = _leap(ratios, traits, prior, stream, slope, intercept)
            parameters[SLOPE, attribute], parameters[INTERCEPT, attribute] = slope, intercept
        for word in range(len(traits)):
            logit = evidence(answers, examinees, log_chance, attribute, word)
            odds = exp(logit + (load(traits, word) * slope + intercept))
            chance = odds / (odds + 1)
            masters = uniform_lanes(examinees.streams) < chance
            examinees.mastered[attribute, word] = masters & answers.present[word]
            if kept:
                add_mastery(examinees, attribute, word, chance)
