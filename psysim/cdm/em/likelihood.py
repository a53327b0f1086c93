"""The marginal log-likelihood as a function of the item and population parameters in one vector."""

import numpy as np

from psysim.cdm.em.acceleration import Iterate
from psysim.cdm.em.e_step import EStep, ExpectedCounts
from psysim.cdm.em.m_step_items import AdditiveItems, FreeItems, MonotoneItems
from psysim.cdm.em.m_step_population import FreeProportions, TraitProportions
from psysim.cdm.em.prior import PriorCounts
from psysim.cdm.em.settings import EmOptions
from psysim.cdm.models.hierarchy import allowed_profiles
from psysim.cdm.models.items import GroupLayout
from psysim.cdm.models.links import LINKS


class Likelihood:
    """One E-step, joined to the M-steps that a model brings.

    With a `prior`, what is maximised is the log posterior, up to a constant.

    `smoothing` adds that many fictitious answers, half of them right, to each reduced group, and a
    few fictitious persons to each class. That keeps the optimiser away from the bounds, where poor
    local maxima lie. The estimates that are reported are always maximised without it.
    """

    def __init__(
        self,
        scores: np.ndarray,
        layout: GroupLayout,
        needs: np.ndarray,
        options: EmOptions,
        prior: PriorCounts | None = None,
    ) -> None:
        self.layout, self.persons, self.profiles = layout, len(scores), allowed_profiles(needs)
        self.e_step = EStep(scores, layout, self.profiles)
        self.items: AdditiveItems | MonotoneItems | FreeItems
        if layout.model in LINKS:
            self.items = AdditiveItems(layout, options.monotone)
        else:
            self.items = MonotoneItems(layout) if options.monotone else FreeItems()
        self.population = (
            FreeProportions(len(self.profiles))
            if options.structure == "saturated"
            else TraitProportions(self.profiles, needs, options.structure == "higher-order")
        )
        self.smoothing, self._prior, self._prerequisites = 0.0, prior, needs

    @property
    def swappable(self) -> np.ndarray:
        """The attributes whose two states can trade places without changing the model."""
        linked, rows = self._prerequisites | self._prerequisites.T, self.layout.q.needs
        gated = rows[rows.sum(axis=1) > 1].any(axis=0) & self.layout.has_gate
        return ~linked.any(axis=0) & ~gated

    def position(
        self, probability: np.ndarray, proportions: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a start with these pass probabilities, and with proportions near these."""
        population = self.population
        of_population = population.start if proportions is None else population.near(proportions)
        return np.concatenate([self.items.coordinates(probability), of_population])

    def proportions(self, position: np.ndarray) -> np.ndarray:
        return self.population.values(self.split(position)[1])

    def split(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boundary = len(position) - len(self.population.start)
        return position[:boundary], position[boundary:]

    def evaluate(self, position: np.ndarray) -> Iterate:
        of_items, of_population = self.split(position)
        probability = self.items.values(of_items)
        proportions = self.population.values(of_population)
        expected = self.e_step(probability, proportions)
        if self._prior:
            expected = _with_prior(expected, self._prior, probability, proportions)
        if self.smoothing:
            expected = _with_prior(expected, self._smoothing_counts(), probability, proportions)
        gradient, em_step, scale = self._m_step(position, probability, expected)
        trials = expected.passes + expected.failures
        return Iterate(position, expected.loglik, gradient, em_step, scale, probability, trials)

    def step_toward(
        self, position: np.ndarray, passes: np.ndarray, failures: np.ndarray, persons: np.ndarray
    ) -> np.ndarray:
        """Return the M-step for counts that are given, by group and by class."""
        gradient = persons / (self.proportions(position) + 1e-300)
        counts = ExpectedCounts(0.0, passes, failures, gradient, gradient)
        return self._m_step(position, self.items.values(self.split(position)[0]), counts)[1]

    def project(self, position: np.ndarray) -> np.ndarray:
        of_items, of_population = self.split(position)
        return np.concatenate(
            [self.items.project(of_items), self.population.project(of_population)]
        )

    def _m_step(
        self, position: np.ndarray, probability: np.ndarray, expected: ExpectedCounts
    ) -> np.ndarray:
        """Return the gradient, the EM step and its scale."""
        (of_items, of_population), out = self.split(position), np.ones((3, len(position)))
        self.items.m_step(of_items, probability, expected, out)
        self.population.m_step(of_population, expected, out)
        return out

    def _smoothing_counts(self) -> PriorCounts:
        answers = np.full(self.layout.size, self.smoothing / 2)
        persons = self.smoothing * min(1, self.persons / (8 * len(self.profiles)))
        return PriorCounts(answers, answers, persons)


def _with_prior(
    expected: ExpectedCounts, prior: PriorCounts, probability: np.ndarray, proportions: np.ndarray
) -> ExpectedCounts:
    proportions = proportions + 1e-100
    of_items = prior.passes @ np.log(probability) + prior.failures @ np.log1p(-probability)
    return ExpectedCounts(
        expected.loglik + of_items + prior.persons * np.log(proportions).sum(),
        expected.passes + prior.passes,
        expected.failures + prior.failures,
        expected.gradient + prior.persons / proportions,
        expected.curvature + prior.persons / proportions,
    )
