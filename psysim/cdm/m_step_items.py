"""The M-steps of the item models, each in coordinates that suit extrapolation."""

from math import sin

import numpy as np

from psysim.cdm.e_step import Expected
from psysim.cdm.links import IDENTITY, LINKS
from psysim.cdm.models import HIGHEST, LOWEST, Layout
from psysim.cdm.profiles import all_profiles
from psysim.cdm.regression import Regressions
from psysim.numerics.jit import kernel

_RANGE = HIGHEST - LOWEST


class FreeItems:
    """A free probability for each group, as an angle: p = lowest + range × sin² x.

    A maximum at a bound is then a smooth one, and the information hardly depends on p.
    """

    def coordinates(self, probability: np.ndarray) -> np.ndarray:
        return np.arcsin(np.sqrt(np.clip((probability - LOWEST) / _RANGE, 0, 1)))

    def values(self, angles: np.ndarray) -> np.ndarray:
        return LOWEST + _RANGE * np.sin(angles) ** 2

    def improve(
        self, angles: np.ndarray, probability: np.ndarray, expected: Expected, slopes: np.ndarray
    ) -> None:
        """Put the gradient and the EM step into the first two rows of `slopes`."""
        _toward_pass_rates(angles, probability, expected.passes, expected.failures, slopes)

    def project(self, angles: np.ndarray) -> np.ndarray:
        return angles


@kernel
def _toward_pass_rates(
    angles: np.ndarray,
    probability: np.ndarray,
    passes: np.ndarray,
    failures: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """One step of Fisher scoring toward p = passes / trials: the information is 4 × trials."""
    for group in range(len(angles)):
        by_probability = passes[group] / probability[group] - failures[group] / (
            1 - probability[group]
        )
        slopes[0, group] = by_probability * _RANGE * sin(2 * angles[group])
        slopes[1, group] = slopes[0, group] / (4 * (passes[group] + failures[group]) + 1e-6)


class ConstrainedItems:
    """Additive or monotone models, as one set of regressions for each width of step."""

    def __init__(self, layout: Layout, monotone: bool) -> None:
        self._size = layout.size
        self._sets: list[tuple[Regressions, np.ndarray, slice]] = []
        span = slice(0, 0)
        for width in np.unique(layout.widths):
            regressions = _regressions(layout, width, monotone)
            groups = layout.offsets[:-1][layout.widths == width, None] + np.arange(1 << width)
            span = slice(span.stop, span.stop + len(groups) * regressions.design.shape[1])
            self._sets.append((regressions, groups, span))

    def coordinates(self, probability: np.ndarray) -> np.ndarray:
        parts = [
            regressions.link.forward(probability[groups]) @ np.linalg.pinv(regressions.design).T
            for regressions, groups, _ in self._sets
        ]
        return np.concatenate(parts, axis=None)

    def values(self, coefficients: np.ndarray) -> np.ndarray:
        probability = np.empty(self._size)
        for regressions, groups, span in self._sets:
            own = coefficients[span].reshape(len(groups), -1)
            probability[groups] = regressions.probabilities(own)
        return np.clip(probability, LOWEST, HIGHEST)

    def improve(
        self, coefficients: np.ndarray, _: np.ndarray, expected: Expected, slopes: np.ndarray
    ) -> None:
        for regressions, groups, span in self._sets:
            own = coefficients[span].reshape(len(groups), -1)
            found = regressions.improve(own, expected.passes[groups], expected.failures[groups])
            slopes[0, span], slopes[1, span] = map(np.ravel, found)

    def project(self, coefficients: np.ndarray) -> np.ndarray:
        parts = [
            regressions.project(coefficients[span].reshape(len(groups), -1))
            for regressions, groups, span in self._sets
        ]
        return np.concatenate(parts, axis=None)


def _regressions(layout: Layout, width: int, monotone: bool) -> Regressions:
    link, terms = LINKS.get(layout.model, IDENTITY), layout.design(width)
    bounds = link.forward(np.array([LOWEST, HIGHEST])) * [1, -1]
    if not monotone:
        return Regressions(terms, link, np.concatenate([terms, -terms]), bounds.repeat(len(terms)))
    group, bit = np.nonzero(all_profiles(width))
    rises = np.unique(terms[group] - terms[group - (1 << bit)], axis=0)
    constraints = np.vstack([terms[0], -terms[-1], rises])
    return Regressions(terms, link, constraints, np.pad(bounds, (0, len(rises))))
