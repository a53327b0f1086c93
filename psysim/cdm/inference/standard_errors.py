"""Standard errors from the outer product of the persons' gradients.

The population's parameters are part of the information matrix: without them the errors are too
small (Philipp, Strobl, de la Torre and Zeileis, 2018).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from psysim.cdm.models.items import on_bound
from psysim.cdm.models.links import LINKS
from psysim.cdm.models.posterior import LEAST_PERSONS, FittedModel, Parameters, posteriors
from psysim.cdm.models.qmatrix import step_outcomes

if TYPE_CHECKING:
    from psysim.cdm.em.prior import PriorCounts

MAX_PARAMETERS = 4096
_MOST_FREE_CLASSES = 1024


@dataclass(eq=False)
class LikelihoodFit(FittedModel):
    """A model at the maximum of its likelihood, with the answers from which its errors follow."""

    scores: np.ndarray
    persons: int  # with at least one answer
    population_terms: np.ndarray | None  # d log π / d parameters, unless saturated
    prior: "PriorCounts | None"  # if this is the mode of a posterior

    def standard_errors(self) -> np.ndarray:
        """Return the standard error of each pass probability, without the whole matrix.

        It is NaN where the data do not determine the probability, and where that lies on a bound.
        With more than MAX_PARAMETERS item parameters all are NaN.
        """
        groups, derivatives, covariance = _parameter_covariance(self)
        variance = np.full(self.items.layout.size, np.inf)
        if derivatives is None:
            variance[groups] = covariance.diagonal()
        else:
            variance[groups] = (derivatives @ covariance * derivatives).sum(axis=1)
        known = ~on_bound(self.items.probability) & (variance > 0) & (variance < 1)
        return np.sqrt(np.where(known, variance, np.nan))

    def covariance(self) -> np.ndarray:
        groups, derivatives, covariance = _parameter_covariance(self)
        matrix, unknown = super().covariance(), np.isnan(self.standard_errors())
        if derivatives is not None:
            covariance = derivatives @ covariance @ derivatives.T
        matrix[np.ix_(groups, groups)] = covariance
        matrix[unknown] = matrix[:, unknown] = np.nan
        return matrix


def _parameter_covariance(fit: LikelihoodFit) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Return the groups that have estimates, their derivatives, and the parameters' covariance.

    Without derivatives, the parameters are the groups' pass probabilities themselves.
    """
    layout = fit.items.layout
    additive = layout.model in LINKS
    groups = np.flatnonzero(fit.estimated & (~on_bound(fit.items.probability) | additive))
    if ((layout.widths + 1).sum() if additive else len(groups)) > MAX_PARAMETERS:
        return groups[:0], None, np.empty((0, 0))
    derivatives = _additive_derivatives(fit)[groups] if additive else None
    information = _information(fit, groups, derivatives)

    # The ridge lets a singular matrix be inverted, and gives what is not identified a huge error.
    scale = 1 / np.sqrt(np.maximum(information.diagonal(), 1e-12))
    scaled = information * scale * scale[:, None] + 1e-11 * np.eye(len(scale))
    count = len(groups) if derivatives is None else derivatives.shape[1]
    inverse = np.linalg.solve(scaled, np.eye(len(scale), count))[:count]
    return groups, derivatives, inverse * scale[:count] * scale[:count, None]


def _additive_derivatives(fit: FittedModel) -> np.ndarray:
    """Return groups × coefficients: how each pass probability moves with each coefficient."""
    from scipy.linalg import block_diag

    layout = fit.items.layout
    slope = LINKS[layout.model].slope(fit.items.probability)
    return slope[:, None] * block_diag(*map(layout.design, layout.widths))


def _information(
    fit: LikelihoodFit, groups: np.ndarray, derivatives: np.ndarray | None
) -> np.ndarray:
    """Return Σ_i g_i g_iᵀ, over the items' parameters and then the population's."""
    layout, probability = fit.items.layout, fit.items.probability[groups]
    steps = layout.step_of[groups]
    # Empty classes lie on a bound, and are held there.
    occupied = np.flatnonzero(fit.proportions * fit.persons > 1e-9)
    model = Parameters(fit.items, fit.profiles[occupied], fit.proportions[occupied])
    membership = (layout.index(model.profiles)[:, steps] == groups) / (
        probability * (1 - probability)
    )
    free = np.argsort(-model.proportions, kind="stable")[:_MOST_FREE_CLASSES]
    free = free[model.proportions[free] * fit.persons > LEAST_PERSONS]
    if len(free) == len(occupied):
        free = free[1:]  # the proportions sum to 1

    information, done = np.zeros(()), 0
    for posterior, _ in posteriors(fit.scores, model):
        block = fit.scores[done : (done := done + len(posterior))]
        outcomes = step_outcomes(block, layout.q).take(steps, axis=1)
        of_items = posterior @ membership
        of_items *= outcomes - probability
        if outcomes.min(initial=0) < 0:
            of_items *= outcomes >= 0
        if derivatives is not None:
            of_items = of_items @ derivatives
        if fit.population_terms is None:
            of_population = posterior[:, free] - model.proportions[free]
        else:
            of_population = posterior @ fit.population_terms[occupied]
        gradients = np.hstack([of_items, of_population])
        information = information + gradients.T @ gradients
    if prior := fit.prior:  # its curvature is information too
        curvature = np.diag(
            prior.passes[groups] / probability**2 + prior.failures[groups] / (1 - probability) ** 2
        )
        if derivatives is not None:
            curvature = derivatives.T @ curvature @ derivatives
        count, shares = len(curvature), model.proportions[free]
        information[:count, :count] += curvature
        if fit.population_terms is not None:
            terms = fit.population_terms
            information[count:, count:] += prior.persons * terms.T @ terms
        elif prior.persons:
            spread = np.diag(shares) - np.outer(shares, shares)
            information[count:, count:] += prior.persons * len(fit.profiles) * spread
    return information
