"""The higher-order prior (de la Torre and Douglas, 2004): logit P(α_k = 1 | θ) = a_k θ + b_k.

Under a hierarchy, this is the chance for those who have the attribute's prerequisites. The others
never master it.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from psysim.cdm.data.populations import mix_independent
from psysim.cdm.gibbs.hierarchy import (
    NEEDS,
    ONE,
    OPENS,
    constraints_on,
    first_of,
    having_all,
    pack_links,
)
from psysim.cdm.gibbs.likelihood import PackedAnswers, PackedProfiles, add_mastery, log_ratio
from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.gibbs.trait import (
    INTERCEPT,
    NODE,
    PREVALENCE,
    SLOPE,
    WEIGHT,
    draw_coefficients,
    draw_traits,
    log_prior,
    new_grid,
)
from psysim.cdm.gibbs.variates import new_stream, normal, odds_factor, uniform, uniform_lanes
from psysim.cdm.gibbs.words import WIDTH, exp, inline, lane_kernel, repeat, split, where
from psysim.cdm.models.hierarchy import supported
from psysim.cdm.models.links import logistic
from psysim.numerics.lanes import Lanes, load, rows, store, total

_WALK_STEPS = 4
_GREATEST_ODDS = math.exp(25)  # greater odds make no difference in float32, and could overflow


class HigherOrder:
    """One chain's traits, slopes and intercepts."""

    def __init__(
        self,
        answers: PackedAnswers,
        examinees: PackedProfiles,
        prerequisites: np.ndarray,
        sampling: Sampling,
        rng: np.random.Generator,
    ) -> None:
        attributes, words = examinees.mastered.shape
        self.parameters = rng.uniform((0.0, 0.5, -1.0), (1, 2, 1), (attributes, 3)).T.copy()
        self.traits = rows(words, np.float32)
        self._answers, self._examinees = answers, examinees
        self._grid, self._sums = new_grid(attributes), np.zeros((2, attributes))
        self._prior = np.array([sampling.trait_slope_prior, sampling.trait_intercept_prior])
        self._below = rows(self._grid.shape[1], np.float32)
        self._node_sums = rows(attributes, np.float32)
        self._ratios = rows(words + 1, np.float32)
        self._stream = new_stream(rng)
        self._prerequisites, self._links = prerequisites, pack_links(prerequisites)
        self._linked = prerequisites.any()
        # The profiles as they would be if nobody were held back by a prerequisite.
        self._unconstrained = (
            examinees._replace(mastered=examinees.mastered.copy()) if self._linked else examinees
        )

    def update(self, warming_up: bool, reflected: bool) -> None:
        """Draw the traits, then the slopes and intercepts."""
        present = self._answers.present
        if self._linked:
            _draw_unconstrained(
                present,
                self._examinees,
                self._links,
                self.parameters,
                self.traits,
                self._unconstrained.mastered,
            )
        draw_traits(
            present,
            self._unconstrained,
            self.parameters,
            self._grid,
            self.traits,
            self._sums,
            self._below,
            self._node_sums,
        )
        draw_coefficients(
            self._grid, self._sums, self._prior, warming_up, self._stream, self.parameters
        )
        if self._linked:
            own = -np.logaddexp(0, -self._logits(self._grid[NODE]))
            chances = np.exp(own + own @ self._prerequisites.T)
            self.parameters[PREVALENCE] = self._grid[WEIGHT] @ chances

    def sweep(self, log_chance: np.ndarray, kept: bool, reflected: bool) -> None:
        _sweep(
            self._answers,
            self._examinees,
            log_chance,
            self._links,
            self.parameters,
            self.traits,
            self._prior,
            self._stream,
            self._ratios,
            kept,
            reflected,
        )

    @contextmanager
    def as_logits(self, out: np.ndarray) -> Iterator[None]:
        """Give the logits under which attributes are independent, while profiles are redrawn."""
        _, slopes, intercepts = self.parameters[..., None].astype(np.float32)
        out[:] = (self.traits[:, None] * slopes + intercepts).reshape(out.shape)
        yield

    def variables(self) -> dict[str, np.ndarray]:
        names = "prevalence", "trait_slope", "trait_intercept"
        return dict(zip(names, self.parameters.copy(), strict=True))

    def proportions(self) -> np.ndarray:
        """Return the probability of each of the 2^K profiles, before any hierarchy."""
        return mix_independent(logistic(self._logits(self._grid[NODE])), self._grid[WEIGHT])

    def new_profiles(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Draw profiles from the population that the present parameters describe."""
        logits = self._logits(rng.normal(size=size))
        return supported(rng.logistic(size=logits.shape) < logits, self._prerequisites)

    def _logits(self, traits: np.ndarray) -> np.ndarray:
        return traits[:, None] * self.parameters[SLOPE] + self.parameters[INTERCEPT]


@inline
def _logit(parameters: np.ndarray, traits: np.ndarray, attribute: int, word: int) -> Lanes:
    return load(traits, word) * parameters[SLOPE, attribute] + parameters[INTERCEPT, attribute]


@lane_kernel
def _draw_unconstrained(
    present: np.ndarray,
    examinees: PackedProfiles,
    links: np.ndarray,
    parameters: np.ndarray,
    traits: np.ndarray,
    out: np.ndarray,
) -> None:
    """Copy the profiles, but draw from its prior each attribute whose prerequisites are lacking.

    With these latent values, θ, a and b have the same conditionals as without a hierarchy.
    """
    for attribute in range(len(out)):
        for word in range(len(traits)):
            odds = exp(_logit(parameters, traits, attribute, word))
            drawn = uniform_lanes(examinees.streams) < odds / (odds + 1)
            unready = present[word] & ~having_all(examinees.mastered, links[NEEDS, attribute], word)
            out[attribute, word] = examinees.mastered[attribute, word] | drawn & unready


@inline
def _under_hierarchy(
    odds: Lanes,
    mastered: np.ndarray,
    links: np.ndarray,
    parameters: np.ndarray,
    traits: np.ndarray,
    attribute: int,
    word: int,
) -> tuple[Lanes, np.uint64]:
    """Return an attribute's odds under the hierarchy, and who has its prerequisites.

    Mastering it may open later attributes, which the examinee then has to have failed.
    """
    ready, bound = constraints_on(mastered, links, attribute, word)
    later, others = links[OPENS, attribute], ~(ONE << np.uint64(attribute))
    while later:
        opened = having_all(mastered, links[NEEDS, first_of(later)] & others, word)
        odds = where(
            opened, odds / (exp(_logit(parameters, traits, first_of(later), word)) + 1), odds
        )
        later &= later - ONE
    return where(bound, _GREATEST_ODDS, odds), ready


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
def _random_walk(
    ratios: np.ndarray,
    traits: np.ndarray,
    prior: np.ndarray,
    stream: np.ndarray,
    a: float,
    b: float,
) -> tuple[float, float]:
    """Return (a, b) after random-walk Metropolis steps with the attribute summed out.

    Given the attribute, (a, b) moves by about 1 / √N an iteration, however little the answers
    say about it. These steps come in all sizes from there to the prior's.
    """
    density = -math.inf
    for step in range(_WALK_STEPS + 1):
        size = (
            2 * float(len(traits)) ** (-uniform(stream) / 2) / 4 ** uniform(stream) if step else 0
        )
        new_a, new_b = abs(a + size * normal(stream)), b + size * normal(stream)
        proposed = _log_marginal(ratios, traits, new_a, new_b) + log_prior(prior, new_a, new_b)
        if math.log(uniform(stream)) < proposed - density:
            a, b, density = new_a, new_b, proposed
    return a, b


@lane_kernel
def _sweep(
    answers: PackedAnswers,
    examinees: PackedProfiles,
    log_chance: np.ndarray,
    links: np.ndarray,
    parameters: np.ndarray,
    traits: np.ndarray,
    prior: np.ndarray,
    stream: np.ndarray,
    ratios: np.ndarray,
    kept: bool,
    reflected: bool,
) -> None:
    """Draw each attribute given the others: logit P(α_k = 1 | rest) = a_k θ + b_k + log ratio.

    One attribute, picked at random, has its slope and intercept drawn along with it.
    """
    mastered = examinees.mastered
    picked = int(uniform(stream) * len(mastered))
    for attribute in range(len(mastered)):
        slope, intercept = parameters[SLOPE, attribute], parameters[INTERCEPT, attribute]
        linked = links[NEEDS, attribute] | links[OPENS, attribute]
        if attribute == picked:
            for word in range(len(traits)):
                ratio = exp(log_ratio(answers, examinees, log_chance, attribute, word))
                ratio, ready = _under_hierarchy(
                    ratio, mastered, links, parameters, traits, attribute, word
                )
                ratio = max(min(ratio, _GREATEST_ODDS), 1 / _GREATEST_ODDS)
                store(ratios, word, where(ready & answers.present[word], ratio, 1))
            slope, intercept = _random_walk(ratios, traits, prior, stream, slope, intercept)
            parameters[SLOPE, attribute], parameters[INTERCEPT, attribute] = slope, intercept
        for word in range(len(traits)):
            was = mastered[attribute, word]
            logit = log_ratio(answers, examinees, log_chance, attribute, word)
            odds = exp(logit + (load(traits, word) * slope + intercept))
            if linked:
                odds, ready = _under_hierarchy(
                    odds, mastered, links, parameters, traits, attribute, word
                )
                odds = where(ready, odds, 0)
            chance = odds / (odds + 1)
            reflects = reflected and attribute != picked
            masters = odds * odds_factor(examinees.streams, was, reflects) > 1
            mastered[attribute, word] = masters & answers.present[word]
            if kept:
                add_mastery(examinees, attribute, word, chance)
