"""Beta and Dirichlet priors, as the fictitious answers and persons that they add to the data."""

from typing import NamedTuple

import numpy as np

from psysim.cdm.em.settings import EmOptions
from psysim.cdm.models.items import GroupLayout

_FICTITIOUS_PERSONS = 16  # at most by default: more would pull the prevalences toward 0.5


class PriorCounts(NamedTuple):
    """Each shape of the prior less 1: Beta(a, b) has its mode at (a − 1) / (a + b − 2)."""

    passes: np.ndarray  # for each reduced group
    failures: np.ndarray
    persons: float  # in each class


def prior_counts(
    layout: GroupLayout, options: EmOptions, classes: int, persons: int
) -> PriorCounts:
    """Return the priors of Bayes-modal EM.

    The groups in between get one under G-DINA only: an additive model has no parameter for them.
    """
    shapes = np.tile(
        options.partial_prior if layout.model == "gdina" else (1.0, 1.0), (layout.size, 1)
    )
    shapes[layout.offsets[:-1]], shapes[layout.offsets[1:] - 1] = options.p0_prior, options.p1_prior
    delta = (
        options.proportion_prior or 1 + min(classes, _FICTITIOUS_PERSONS, persons / 10) / classes
    )
    return PriorCounts(shapes[:, 0] - 1, shapes[:, 1] - 1, delta - 1)
