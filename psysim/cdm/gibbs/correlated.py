"""The correlated prior: attribute k is mastered where z_k > 0, for z ~ N(μ, Σ) (Templin, 2004).

Under a hierarchy, an attribute also needs its prerequisites.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from psysim.cdm.data.populations import mix_independent, normal_mixture
from psysim.cdm.gibbs.covariance import LatentNormal, draw_latent_normal, new_latent_normal
from psysim.cdm.gibbs.hierarchy import NEEDS, ONE, OPENS, first_of, having_all, pack_links
from psysim.cdm.gibbs.likelihood import PackedAnswers, PackedProfiles, add_mastery, log_ratio
from psysim.cdm.gibbs.normal import quantiles, tails
from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.gibbs.variates import uniform_lanes
from psysim.cdm.gibbs.words import (
    NO_ONE,
    WIDTH,
    exp,
    from_words,
    inline,
    lane_kernel,
    repeat,
    where,
)
from psysim.cdm.models.hierarchy import supported
from psysim.numerics.lanes import load, rows, store, total

_GREATEST_LOG_RATIO = 25  # more makes no difference in float32, and could overflow
_EDGE = 2.0**-24  # keeps a reflected uniform variate inside (0, 1)
_WORDS_IN_CACHE = 32


class Correlated:
    """One chain's latent variables z, with their mean and covariance."""

    def __init__(
        self,
        answers: PackedAnswers,
        examinees: PackedProfiles,
        persons: int,
        prerequisites: np.ndarray,
        sampling: Sampling,
        rng: np.random.Generator,
    ) -> None:
        self._persons, attributes = persons, len(prerequisites)
        self._answers, self._examinees, self._rng = answers, examinees, rng
        self._prerequisites, self._links = prerequisites, pack_links(prerequisites)
        self.normal = new_latent_normal(attributes, self._persons, sampling, rng)
        self._latent = rows(examinees.mastered.size, np.float32)  # by word, then attribute
        self._positive = examinees.mastered.copy() if prerequisites.any() else examinees.mastered
        self._weights = np.zeros((attributes, attributes + 2), np.float32)
        self._by_word = self._latent.reshape(-1, attributes, WIDTH)
        self._present = from_words(answers.present[:, None, None])
        self._by_word[:] = np.float32(1.6) * self._is_positive()
        self._by_word -= np.float32(0.8) * self._present

    def sweep(self, log_chance: np.ndarray, kept: bool, reflected: bool) -> None:
        _sweep(
            self._answers,
            self._examinees,
            log_chance,
            self._links,
            self.normal,
            self._latent,
            self._positive,
            self._weights,
            kept,
            reflected,
        )

    def update(self, warming_up: bool, reflected: bool) -> None:
        _take_sums(self._answers.present, self._latent, self.normal)
        draw_latent_normal(self.normal, reflected)

    @contextmanager
    def as_logits(self, out: np.ndarray) -> Iterator[None]:
        """Give the logits under which attributes are independent, while profiles are redrawn.

        They come from z = w + noise, with as much independent noise as Σ can spare. First w is
        drawn given z, and afterwards z given w and the new profiles.
        """
        from scipy.special import log_ndtr, ndtri_exp

        normal, rng = self.normal, self._rng
        values, vectors = np.linalg.eigh(normal.precision)
        noise, latent = values[-1] ** -0.5, self._by_word * normal.scales[:, None]
        spread = vectors * np.sqrt(1 - values / values[-1])
        common = latent / noise - noise * normal.precision @ (latent - normal.mean[:, None])
        common += spread @ rng.normal(size=latent.shape)
        above, below = log_ndtr(common), log_ndtr(-common)
        out[:] = (above - below).reshape(out.shape)
        yield
        positive = self._is_positive()
        distance = ndtri_exp(np.where(positive, above, below) - rng.exponential(size=latent.shape))
        self._by_word[:] = (
            noise * (common + np.where(positive, -distance, distance)) * self._present
        )
        normal.scales[:] = 1

    def variables(self) -> dict[str, np.ndarray]:
        thresholds, correlations = self._standardised()
        if self._prerequisites.any():
            prevalence = self._profiles(self._even_points).mean(axis=0)
        else:
            prevalence = np.array([math.erfc(-each / math.sqrt(2)) / 2 for each in thresholds])
        return {"prevalence": prevalence, "correlation": correlations[self._pairs]}

    def proportions(self) -> np.ndarray:
        """Return an unbiased estimate of the probability of each profile, before any hierarchy."""
        chances, factors = normal_mixture(*self._standardised())
        half = self._rng.normal(size=(min(max(self._persons // 4, 128), 4096), factors))
        points = np.concatenate([half, -half])
        return mix_independent(chances(points), np.full(len(points), 1 / len(points)))

    def new_profiles(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Draw profiles from the population that the present parameters describe."""
        return self._profiles(rng.normal(size=(size, len(self._prerequisites))))

    def _is_positive(self) -> np.ndarray:
        return from_words(self._positive.T[..., None])

    def _standardised(self) -> tuple[np.ndarray, np.ndarray]:
        covariance = np.linalg.inv(self.normal.precision)
        sd = np.sqrt(covariance.diagonal())
        return self.normal.mean / sd, covariance / sd / sd[:, None]

    def _profiles(self, points: np.ndarray) -> np.ndarray:
        latent = points @ np.linalg.inv(self.normal.root).T + self.normal.mean
        return supported(latent > 0, self._prerequisites)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(len(self._prerequisites), 1)

    @cached_property
    def _even_points(self) -> np.ndarray:
        """Sobol points, the same in every chain, since prevalences then have no closed form."""
        from scipy.stats import qmc

        count = 1 << min(max(self._persons.bit_length() + 1, 11), 16)
        return qmc.MultivariateNormalQMC(np.zeros(len(self._prerequisites)), rng=0).random(count)


@inline
def _fill_weights(normal: LatentNormal, weights: np.ndarray) -> None:
    """Give each z_k's conditional mean, in units of its conditional SD, as weights on the others.

    The last two columns hold the constant term and that SD.
    """
    attributes = len(weights)
    for k in range(attributes):
        sd, constant = normal.precision[k, k] ** -0.5, 0.0
        for j in range(attributes):
            weights[k, j] = 0 if j == k else -normal.precision[k, j] * sd
            constant += normal.precision[k, j] * sd * normal.mean[j]
        weights[k, attributes], weights[k, attributes + 1] = constant, sd


@inline
def _held(
    mastered: np.ndarray, positive: np.ndarray, links: np.ndarray, attribute: int, word: int
) -> np.uint64:
    """Return for whom a change of this attribute would change one that needs it as well."""
    held, later, others = NO_ONE, links[OPENS, attribute], ~(ONE << np.uint64(attribute))
    while later:
        opened = having_all(mastered, links[NEEDS, first_of(later)] & others, word)
        held |= opened & positive[first_of(later), word]
        later &= later - ONE
    return held


@lane_kernel
def _sweep(
    answers: PackedAnswers,
    examinees: PackedProfiles,
    log_chance: np.ndarray,
    links: np.ndarray,
    normal: LatentNormal,
    latent: np.ndarray,
    positive: np.ndarray,
    weights: np.ndarray,
    kept: bool,
    reflected: bool,
) -> None:
    """Update each z_k given the others, and with it the attribute, by inverting its conditional.

    That is a normal density, times the likelihood ratio where z_k > 0. A reflection takes the
    value with as much mass above it as the old one had below.
    """
    mastered, attributes = examinees.mastered, len(weights)
    _fill_weights(normal, weights)
    for word in range(len(answers.present)):
        first, present = word * attributes, answers.present[word]
        for k in range(attributes):
            store(latent, first + k, load(latent, first + k) * normal.scales[k])
        for k in range(attributes):
            mean, sd = repeat(weights[k, attributes]), weights[k, attributes + 1]
            for j in range(attributes):
                mean = load(latent, first + j) * weights[k, j] + mean
            was, ready = positive[k, word], having_all(mastered, links[NEEDS, k], word)
            held = _held(mastered, positive, links, k, word)
            evidence = log_ratio(answers, examinees, log_chance, k, word)
            ratio = exp(max(min(evidence, _GREATEST_LOG_RATIO), -_GREATEST_LOG_RATIO))
            if_above = where(held & ~was, 0, where(ready, ratio, 1))
            if_below = where(held & was, 0, 1)
            above, below = tails(mean)
            above, below = above * if_above, below * if_below
            whole = above + below
            share = 1 / whole
            if reflected:
                lower, upper = tails(load(latent, first + k) * (1 / sd) - mean)
                place = where(was, upper * if_above * share, 1 - lower * share)
                place = max(min(place, 1 - _EDGE), _EDGE)
            else:
                place = uniform_lanes(examinees.streams)
            now = below < place * whole
            distance = quantiles(where(now, (1 - place) / if_above, place) * whole)
            drawn = (where(now, 0 - distance, distance) + mean) * sd
            store(latent, first + k, where(present, drawn, 0))
            positive[k, word] = now & present
            mastered[k, word] = now & present & ready
            if kept:
                add_mastery(examinees, k, word, where(ready, above * share, 0))
    for k in range(attributes):
        normal.scales[k] = 1


@lane_kernel
def _take_sums(present: np.ndarray, latent: np.ndarray, normal: LatentNormal) -> None:
    """Sum z − μ and its products over examinees. The filling of the last word has z = 0."""
    attributes, mean, sums, scatter = len(normal.mean), normal.mean, normal.sums, normal.scatter
    for k in range(attributes):
        sums[k] = -normal.persons * mean[k]
        for j in range(k + 1):
            scatter[k, j] = 0
    for start in range(0, len(present), _WORDS_IN_CACHE):
        words = range(start, min(start + _WORDS_IN_CACHE, len(present)))
        for k in range(attributes):
            own = repeat(0)
            for word in words:
                own = own + load(latent, word * attributes + k)
            sums[k] += total(own)
            for j in range(k + 1):
                products = repeat(0)
                for word in words:
                    row = word * attributes
                    products = load(latent, row + k) * load(latent, row + j) + products
                scatter[k, j] += total(products)
    for k in range(attributes):
        for j in range(k + 1):
            scatter[k, j] -= (sums[k] + normal.persons * mean[k]) * mean[j] + mean[k] * sums[j]
