"""The normal priors on the probit coefficients λ of the items, and the parts of them that learn.

Under the pooled prior, the probits of the steps' lowest groups are normal around a mean, with a
precision, that all steps share. So are those of the highest groups. Each step has a Gamma weight on
both precisions, which makes the normals Student's t and lets an odd item stand apart. The groups
between follow zero-mean priors on λ, whose scale is left free for each step, so that they say only
how the rise is shared out.

Fixed SDs fail on a step with many attributes: its coefficients add up to groups that lie far
apart, and the chain escapes that by emptying them. There, each SD is divided by the number of
coefficients of its order, and the main effects and the interactions each share an unknown factor.
"""

from math import comb, exp

import numpy as np

from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.gibbs.variates import draw_normal_family, log_gamma
from psysim.cdm.gibbs.words import count, lane_kernel
from psysim.cdm.models.items import GroupLayout

# The rows of the table of cells: η, λ less its prior mean, and the precision shrunk and unshrunk.
ETA, OFFSET, PRECISION, _BASE_PRECISION = range(4)
LOWEST, HIGHEST = range(2)  # the rows of the pool, each a mean and a precision
POOL_FREEDOM = 2  # degrees of freedom
POOL_MEANS = (-0.8, 0.5), (0.8, 0.5)  # the mean and SD of the prior on each: P is near 0.2 and 0.8


class ItemPriors:
    """One chain's table of cells, which starts at these intercepts and main effects."""

    def __init__(
        self,
        layout: GroupLayout,
        sampling: Sampling,
        persons: int,
        baseline: np.ndarray,
        main_effect: np.ndarray,
    ) -> None:
        order, self._pools = np.bitwise_count(layout.group_of), sampling.item_prior == "pooled"
        priors = [sampling.baseline_prior, sampling.main_effect_prior, sampling.interaction_prior]
        mean, sd = np.array([(0.0, 1.0)] * 3 if self._pools else priors)[np.minimum(order, 2)].T
        self._wide = np.flatnonzero(layout.widths >= sampling.shrinks_from(persons))
        for cell in np.flatnonzero(np.isin(layout.step_of, self._wide)):
            sd[cell] /= comb(layout.widths[layout.step_of[cell]], order[cell])
        coefficients = np.select([order == 0, order == 1], [baseline, main_effect])
        self.cells = np.array([baseline + order * main_effect, coefficients - mean, sd**-2, sd**-2])
        self.pool = np.array([[mean, self._pools] for mean, _ in POOL_MEANS], float)
        self._pool_priors = np.array([[each, sampling.item_spread_prior] for each in POOL_MEANS])
        self._ends, self.weights = np.empty((2, len(layout.widths))), np.ones(len(layout.widths))
        self._cell_start, self._shrinkage_prior = layout.offsets, sampling.shrinkage_prior

    def update(self, stream: np.ndarray, reflected: bool) -> None:
        start, cells = self._cell_start, self.cells
        if self._pools:
            _pool(
                start,
                self._pool_priors,
                stream,
                self._ends,
                self.weights,
                self.pool,
                cells,
                reflected,
            )
        if len(self._wide):
            _shrink(self._wide, start, *self._shrinkage_prior, stream, cells)


@lane_kernel
def _pool(
    cell_start: np.ndarray,
    priors: np.ndarray,
    stream: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    pool: np.ndarray,
    cells: np.ndarray,
    reflected: bool,
) -> None:
    """Update the pool, the weights, and a factor on the precisions p of each step's d effects.

    That factor is Gamma((d − 1) / 2, Σ p λ² / 2). Summed out, it leaves the density
    (Σ p λ²)^((1 − d) / 2), which gives every size of the rise the same mass.
    """
    for side in range(2):
        for step in range(len(weights)):
            ends[side, step] = cells[ETA, cell_start[step + side] - side]
        draw_normal_family(ends[side], weights, priors[side], stream, pool[side], reflected)
    for step in range(len(weights)):
        if not reflected:
            squares = float(POOL_FREEDOM)
            for side in range(2):
                squares += pool[side, 1] * (ends[side, step] - pool[side, 0]) ** 2
            weights[step] = 2 * exp(log_gamma(stream, POOL_FREEDOM / 2 + 1)) / squares
        first, end = cell_start[step], cell_start[step + 1]
        cells[OFFSET, first] = cells[ETA, first] - pool[LOWEST, 0]
        cells[PRECISION, first] = pool[LOWEST, 1] * weights[step]
        if end - first == 2:
            cells[PRECISION, first + 1] = 0
        elif not reflected:
            squares = 0.0
            for cell in range(first + 1, end):
                squares += cells[PRECISION, cell] * cells[OFFSET, cell] ** 2
            change = 2 * exp(log_gamma(stream, (end - first - 2) / 2)) / squares
            for cell in range(first + 1, end):
                cells[PRECISION, cell] *= change
                cells[_BASE_PRECISION, cell] *= change


@lane_kernel
def _shrink(
    steps: np.ndarray,
    cell_start: np.ndarray,
    shape: float,
    rate: float,
    stream: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Draw each factor on n precisions p from Gamma(shape + n / 2, rate + Σ p (λ − mean)² / 2).

    The intercept and the last interaction, which are all that DINA needs, are never shrunk.
    """
    for step in steps:
        first, last = cell_start[step], cell_start[step + 1] - 1
        for interactions in range(2):
            number, squares = 0, 0.0
            for cell in range(first + 1, last):
                if (count(cell - first) > 1) == interactions:
                    number += 1
                    squares += cells[_BASE_PRECISION, cell] * cells[OFFSET, cell] ** 2
            factor = exp(log_gamma(stream, shape + number / 2)) / (rate + squares / 2)
            for cell in range(first + 1, last):
                if (count(cell - first) > 1) == interactions:
                    cells[PRECISION, cell] = factor * cells[_BASE_PRECISION, cell]
