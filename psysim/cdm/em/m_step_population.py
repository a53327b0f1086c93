"""The M-steps of the population models, each in coordinates that suit extrapolation."""

from math import sqrt

import numpy as np

from psysim.cdm.data.populations import trait_grid
from psysim.cdm.em.e_step import ExpectedCounts
from psysim.cdm.em.regression import Regressions
from psysim.cdm.models.hierarchy import ready
from psysim.cdm.models.links import LOGIT
from psysim.numerics.jit import VECTORISE, kernel

_GREATEST_SCALE = 50
_TRAIT_POINTS = 49
_GREATEST_SLOPE, _GREATEST_INTERCEPT = 8.0, 16.0


class FreeProportions:
    """A free proportion for each class, as π = x² / Σx², so that 0 is a smooth maximum."""

    def __init__(self, classes: int) -> None:
        self.start = np.full(classes, classes**-0.5)

    def near(self, proportions: np.ndarray) -> np.ndarray:
        return np.sqrt(proportions)

    def values(self, roots: np.ndarray) -> np.ndarray:
        return roots * roots / (roots @ roots)

    def m_step(self, roots: np.ndarray, expected: ExpectedCounts, out: np.ndarray) -> None:
        """Put the gradient, the EM step and its scale into the last columns of `out`."""
        _step_proportions(roots, expected.gradient, expected.curvature, out)

    def log_derivatives(self, roots: np.ndarray) -> None:
        """The parameters are the proportions themselves."""

    def project(self, roots: np.ndarray) -> np.ndarray:
        return roots


@kernel
def _step_proportions(
    roots: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, out: np.ndarray
) -> None:
    """Step toward π = persons / N.

    EM moves a class slowly where the answers say little about it. The scale is half the ratio of
    the complete data's curvature to that of the observed data.
    """
    length = persons = 0.0
    for entry in range(len(roots)):
        length += roots[entry] * roots[entry]
        persons += roots[entry] * roots[entry] * gradient[entry]
    persons /= length
    for entry in range(len(roots)):
        excess, column = gradient[entry] - persons, out.shape[1] - len(roots) + entry
        out[0, column] = roots[entry] * excess * 2 / length
        out[1, column] = roots[entry] * (sqrt(gradient[entry] / persons) - 1)
        out[2, column] = persons / (2 * curvature[entry] + abs(excess) + persons / _GREATEST_SCALE)


class TraitProportions:
    """Attributes that are independent given a normal trait (de la Torre and Douglas, 2004).

    logit P(α_k = 1 | θ) = slope_k θ + intercept_k once the prerequisites of k are mastered.
    Without the trait, the attributes are simply independent.
    """

    def __init__(self, profiles: np.ndarray, needs: np.ndarray, with_trait: bool) -> None:
        traits, self._weights = trait_grid(_TRAIT_POINTS if with_trait else 1)
        terms = slice(0 if with_trait else 1, 2)
        design = np.column_stack([traits, np.ones_like(traits)])[:, terms]
        limits = np.array([_GREATEST_SLOPE, _GREATEST_INTERCEPT])[terms]
        sides = np.concatenate([np.eye(len(limits)), -np.eye(len(limits))])
        self._regressions = Regressions(design, LOGIT, sides, -np.tile(limits, 2))
        self._outcomes = np.hstack([profiles, ready(profiles, needs) & ~profiles]).astype(float)
        self._joint = np.empty((len(profiles), len(traits)))
        self._shape = len(needs), len(limits)
        self.start = np.tile([1.0, 0.0][terms], len(needs))

    def near(self, _proportions: np.ndarray) -> np.ndarray:
        """A few cycles find these few coefficients again from the usual start."""
        return self.start

    def values(self, coefficients: np.ndarray) -> np.ndarray:
        logits = coefficients.reshape(self._shape) @ self._regressions.design.T
        chances = 1 / (1 + np.exp(np.concatenate([-logits, logits])))
        proportions = np.empty(len(self._joint))
        _multiply_chances(self._outcomes, chances, self._weights, self._joint, proportions)
        return proportions

    def m_step(self, coefficients: np.ndarray, expected: ExpectedCounts, out: np.ndarray) -> None:
        """Like `FreeProportions.m_step`, at the coefficients last given to `values`."""
        counts = (self._outcomes.T * expected.gradient) @ self._joint
        own = coefficients.reshape(self._shape)
        found = self._regressions.m_step(own, counts[: len(own)], counts[len(own) :])
        out[:2, -own.size :] = found.reshape(2, -1)

    def log_derivatives(self, coefficients: np.ndarray) -> np.ndarray:
        """Return classes × coefficients: the derivatives of log π."""
        proportions = np.maximum(self.values(coefficients), np.finfo(float).tiny)
        chances = self._regressions.probabilities(coefficients.reshape(self._shape))
        mastered, lacking = np.hsplit(self._outcomes, 2)
        columns = [
            mastered * (weights @ (1 - chances.T)) - lacking * (weights @ chances.T)
            for weights in (self._joint * term for term in self._regressions.design.T)
        ]
        return np.hstack(columns) / proportions[:, None]

    def project(self, coefficients: np.ndarray) -> np.ndarray:
        return self._regressions.project(coefficients.reshape(self._shape)).ravel()


@kernel(fastmath=VECTORISE)
def _multiply_chances(
    outcomes: np.ndarray,
    chances: np.ndarray,
    weights: np.ndarray,
    joint: np.ndarray,
    proportions: np.ndarray,
) -> None:
    """Fill P(class, θ) = weight(θ) × Π chances of the class's outcomes, and its sum over θ."""
    for profile in range(len(joint)):
        row = joint[profile]
        for node in range(len(row)):
            row[node] = weights[node]
        for outcome in range(len(chances)):
            if outcomes[profile, outcome]:
                for node in range(len(row)):
                    row[node] *= chances[outcome, node]
        total = 0.0
        for node in range(len(row)):
            total += row[node]
        proportions[profile] = total
