"""One Markov chain: the profiles, the items and the population's parameters, in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from psysim.cdm.gibbs.correlated import Correlated
from psysim.cdm.gibbs.dirichlet import Dirichlet
from psysim.cdm.gibbs.guess_slip import GuessSlip
from psysim.cdm.gibbs.higher_order import HigherOrder
from psysim.cdm.gibbs.likelihood import PackedAnswers, count_answers, new_examinees
from psysim.cdm.gibbs.probit import Probit
from psysim.cdm.gibbs.settings import SMALL_SAMPLE, Sampling
from psysim.cdm.gibbs.simultaneous import Simultaneous
from psysim.cdm.models.hierarchy import AllowedProfiles
from psysim.cdm.models.items import GroupLayout
from psysim.cdm.models.profiles import unpack

MOST_DRAWS = 1000  # kept from one chain: a longer one is thinned
_TEMPERED = 100  # the iterations over which the likelihood gets its full weight
_FIRST_ANSWERS = 20  # at the start, an attribute's answers weigh as much as so many at most
_POPULATION_DRAWS = 100  # those that describe the population
_NEW_PROFILES = 50  # drawn at each of them, where profiles are not listed
_PROFILE_BYTES, _LEAST_PROFILE_DRAWS = 1 << 23, 16  # for the draws of everybody's profile


@dataclass(frozen=True)
class Problem:
    """What all chains share. `sampling` names both priors, and `delta` is only the Dirichlet's."""

    answers: PackedAnswers
    persons: int
    layout: GroupLayout
    prerequisites: np.ndarray
    sampling: Sampling
    delta: float | None
    lists_profiles: bool

    @property
    def plain_share(self) -> float:
        """The share of an accelerated chain's iterations that are not reflections.

        Small samples need more, since the priors' variances move only in those.
        """
        return 1 / 3 if self.persons < SMALL_SAMPLE else 1 / 8

    @cached_property
    def first_weight(self) -> float:
        """The power of the likelihood at which chains start. Tempering then raises it to 1.

        On a long test, the first sweep would fix each profile for good, under item parameters
        that are mere guesses, and every chain would stay in a false mode.
        """
        answered = np.bitwise_count(self.answers.right | self.answers.wrong).sum(axis=1)
        for_an_attribute = (answered @ self.layout.q.needs).mean() / self.persons
        return _FIRST_ANSWERS / max(for_an_attribute, _FIRST_ANSWERS)


class Thinned(dict[int, Any]):
    """At most so many evenly spaced draws, by iteration, from a stretch that may move on."""

    def __init__(self, most: int) -> None:
        self._most, self._stride, self._start = most, 0, 0

    def cover(self, start: int, end: int) -> None:
        self._start, self._stride = start, self._stride or ceil((end - start) / self._most)
        while end - start > self._most * self._stride:
            self._stride *= 2
        for iteration in [each for each in self if not self.wants(each)]:
            del self[iteration]

    def wants(self, iteration: int) -> bool:
        return iteration > self._start and iteration % self._stride == 0


class Chain:
    """A chain from a random start, and what it keeps of its iterations."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        answers, layout, sampling = problem.answers, problem.layout, problem.sampling
        if problem.prerequisites.any():  # coin tosses would leave the late attributes to nobody
            profiles = AllowedProfiles(problem.prerequisites).draw(rng, problem.persons)
        else:
            codes = rng.integers(2**64, size=problem.persons, dtype=np.uint64)
            profiles = unpack(codes, len(problem.prerequisites))
        self.problem, self.rng, self.iterations = problem, rng, 0
        self.examinees = examinees = new_examinees(profiles, layout, rng)
        self.items = (
            GuessSlip(layout, sampling, rng)
            if layout.has_gate and sampling.item_prior == "fixed"
            else Probit(layout, sampling, rng, problem.persons)
        )
        links = problem.prerequisites
        self.prior: Correlated | HigherOrder | Dirichlet
        if problem.delta is not None:
            self.prior = Dirichlet(answers, examinees, profiles, links, problem.delta, rng)
        elif sampling.prior == "higher-order":
            self.prior = HigherOrder(answers, examinees, links, sampling, rng)
        else:
            self.prior = Correlated(answers, examinees, problem.persons, links, sampling, rng)
        self.sweeper = (
            self.prior
            if sampling.sampler == "sequential"
            else Simultaneous(answers, examinees, layout, self.prior, rng)
        )
        self._counts = np.zeros((2, layout.size), np.int64)
        self.draws = Thinned(MOST_DRAWS)  # the items' probabilities, and the prior's variables
        self.populations = Thinned(_POPULATION_DRAWS)  # all profiles' proportions, or new profiles
        fitting = _PROFILE_BYTES // examinees.mastered.nbytes
        self.profiles = Thinned(min(max(fitting, _LEAST_PROFILE_DRAWS), MOST_DRAWS))
        self._mastery_weight = 0.0

    def step(self, tempering: float = 0, kept: bool = False) -> None:
        """Take one iteration. It is exact once `tempering` has fallen from 1 to 0."""
        log_chance = self.items.log_chance
        if tempering:
            log_chance = log_chance * self.problem.first_weight**tempering
        accelerated = self.problem.sampling.accelerate and not tempering
        reflected = accelerated and self.rng.random() > self.problem.plain_share
        self.sweeper.sweep(log_chance, kept, reflected)
        count_answers(self.problem.answers, self.examinees, self._counts)
        self.items.update(self._counts, reflected)
        self.prior.update(tempering > 0, reflected)
        self.iterations += 1

    def run(self, length: int, go_on: Callable[[], bool]) -> None:
        """Go on to `length` iterations in all. `go_on` is asked before each."""
        discarded = length // (3 if self.problem.sampling.iterations else 5)
        for record in self.draws, self.populations, self.profiles:
            record.cover(discarded, length)
        # A sum cannot shed its first draws, so their weight falls as the chain grows.
        fading = (self.iterations / length) ** 2
        self.examinees.mastery[:] *= fading
        self._mastery_weight *= fading
        tempered = min(_TEMPERED, discarded)
        while self.iterations < length and go_on():
            now = self.iterations + 1
            self.step(max(0, 1 - self.iterations / tempered), kept := self.draws.wants(now))
            if kept:
                self.draws[now] = self.items.probabilities.copy(), self.prior.variables()
                self._mastery_weight += 1
            if self.populations.wants(now):
                self.populations[now] = (
                    self.prior.proportions()
                    if self.problem.lists_profiles
                    else self.prior.new_profiles(_NEW_PROFILES, self.rng)
                )
            if self.profiles.wants(now):
                self.profiles[now] = self.examinees.mastered.copy()

    def judged_draws(self) -> np.ndarray:
        """Return draws × (the items' probabilities, then the prevalences)."""
        items, variables = zip(*self.draws.values(), strict=True)
        return np.hstack([items, [each["prevalence"] for each in variables]])

    def mastery(self) -> np.ndarray:
        """Return persons × attributes: the mean conditional chances of mastery."""
        sums = self.examinees.mastery.reshape(len(self.problem.prerequisites), -1)
        return sums[:, : self.problem.persons].T / self._mastery_weight
