"""Item parameters of probit G-DINA: P(group g) = Φ(η_g), with η_g = Σ λ_S over the subsets S of g.

The priors of `item_priors` are cut to the region that `coefficient_prior` names. Answers enter
through each group's counts, so there is no latent normal for each answer. Pooled DINA and DINO
items are the case of two groups.
"""

from math import erfc, exp, inf, log, nan, pi, sqrt

import numpy as np

from psysim.cdm.gibbs.item_priors import ETA, HIGHEST, OFFSET, PRECISION, ItemPriors
from psysim.cdm.gibbs.normal import quantile
from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.gibbs.variates import new_stream, uniform
from psysim.cdm.gibbs.words import count, inline, lane_kernel
from psysim.cdm.models.items import GroupLayout

# A group with fewer attributes than this lies below each group that adds one attribute to it.
_ORDERED_BELOW = {"normal": 0, "truncated-normal": 1, "monotone": 64}


class Probit:
    """One chain's item parameters."""

    def __init__(
        self, layout: GroupLayout, sampling: Sampling, rng: np.random.Generator, persons: int
    ) -> None:
        steps = len(layout.widths)
        baseline = rng.uniform(-1.5, -0.25, steps)[layout.step_of]
        main_effect = (rng.uniform(1.5, 2.5, steps) / layout.widths)[layout.step_of]
        self._priors = ItemPriors(layout, sampling, persons, baseline, main_effect)
        self._cells = self._priors.cells
        self._cell_start = layout.offsets
        self._ordered_below = _ORDERED_BELOW[
            "monotone" if sampling.item_prior == "pooled" else sampling.coefficient_prior
        ]
        self._stream = new_stream(rng)
        self.probabilities = np.array([erfc(-eta / sqrt(2)) / 2 for eta in self._cells[ETA]])
        self.log_chance = np.log([1 - self.probabilities, self.probabilities])

    def update(self, counts: np.ndarray, reflected: bool) -> None:
        _draw(
            counts,
            self._cell_start,
            self._ordered_below,
            self._stream,
            self._cells,
            self._priors.pool[HIGHEST],
            self._priors.weights,
            self.probabilities,
            self.log_chance,
            reflected,
        )
        self._priors.update(self._stream, reflected)


@lane_kernel
def _draw(
    counts: np.ndarray,
    cell_start: np.ndarray,
    ordered_below: int,
    stream: np.ndarray,
    cells: np.ndarray,
    highest: np.ndarray,
    weights: np.ndarray,
    probabilities: np.ndarray,
    log_chance: np.ndarray,
    reflected: bool,
) -> None:
    """Move each η_g alone, then a few λ_S picked at random, each with all the η that hold it.

    The first kind suits groups with many examinees, whose η are almost independent. The second
    suits empty groups, and groups that the constraints press together.
    """
    for step in range(len(cell_start) - 1):
        first, groups = cell_start[step], cell_start[step + 1] - cell_start[step]
        together = groups // 16 if reflected else 1 + groups // 8
        for move in range(groups + together):
            alone = move < groups
            group = move if alone else _low_order(stream, groups)
            # Groups that add `free` attributes move too; those that add `held` ones do not.
            free, held = (0, groups - 1 - group) if alone else (groups - 1 - group, 0)
            low, high = _shift_limits(cells, first, group, free, held, ordered_below)
            cell, eta = first + group, cells[ETA, first + group]
            prior = _prior_along(cells, cell, held)
            if not held:  # the highest group moves, and it has a mean and precision of its own
                gap, pull = cells[ETA, first + groups - 1] - highest[0], highest[1] * weights[step]
                prior = prior[0] + pull, prior[1] + pull * gap
            shift = _mirror_shift(counts, cell, eta, prior) if reflected and alone else nan
            if low < shift < high:
                shift = _metropolis(
                    counts, cell, eta, shift, prior, stream, probabilities, log_chance
                )
            else:
                # Without an allowed mirror image, stay among the values that have none.
                if shift >= high:
                    high = min(high, shift - high)
                elif shift <= low:
                    low = max(low, shift - low)
                shift = _slice(
                    counts, cells, cell, free, (low, high), prior, stream, probabilities, log_chance
                )
            extra = free
            for _ in range(1 << count(free)):
                extra = _next_subset(extra, free)
                cells[ETA, cell + extra] += shift
            extra = held
            for _ in range(1 << count(held)):
                extra = _next_subset(extra, held)
                cells[OFFSET, cell + extra] += _sign(extra) * shift


@inline
def _mirror_shift(counts: np.ndarray, cell: int, eta: float, prior: tuple[float, float]) -> float:
    """Return the shift to η's mirror image in the mode of its conditional.

    The mode is that of a normal approximation, which does not depend on the present η.
    """
    answers = counts[0, cell] + counts[1, cell]
    share = (counts[1, cell] + 0.5) / (answers + 1)
    observed = quantile(share)
    information = answers * exp(-(observed**2)) / (2 * pi * share * (1 - share))
    return 2 * (information * (observed - eta) - prior[1]) / (information + prior[0])


@inline
def _metropolis(
    counts: np.ndarray,
    cell: int,
    eta: float,
    shift: float,
    prior: tuple[float, float],
    stream: np.ndarray,
    probabilities: np.ndarray,
    log_chance: np.ndarray,
) -> float:
    """Return the shift, with the chances set to match, or 0 if it is rejected."""
    chance, if_wrong, if_right = _chances(eta + shift)
    gain = counts[0, cell] * (if_wrong - log_chance[0, cell])
    gain += counts[1, cell] * (if_right - log_chance[1, cell])
    if log(uniform(stream)) > gain - shift * (prior[0] * shift / 2 + prior[1]):
        return 0.0
    probabilities[cell], log_chance[0, cell], log_chance[1, cell] = chance, if_wrong, if_right
    return shift


@inline
def _chances(eta: float) -> tuple[float, float, float]:
    """Return Φ(η), and the logarithms of 1 − Φ(η) and Φ(η)."""
    tail = max(erfc(abs(eta) / sqrt(2)) / 2, 1e-300)
    return (1 - tail, log(tail), log(1 - tail)) if eta > 0 else (tail, log(1 - tail), log(tail))


@inline
def _low_order(stream: np.ndarray, groups: int) -> int:
    """Pick each attribute with chance 1/4: coefficients of low order have the most room to move."""
    return int(uniform(stream) * groups) & int(uniform(stream) * groups)


@inline
def _next_subset(subset: int, whole: int) -> int:
    """Step through the subsets of a set of bits. The empty one follows the whole."""
    return (subset - whole) & whole


@inline
def _sign(subset: int) -> int:
    return 1 - 2 * (count(subset) & 1)


@inline
def _shift_limits(
    cells: np.ndarray, first: int, group: int, free: int, held: int, ordered_below: int
) -> tuple[float, float]:
    """Return the least and the greatest shift that keep the groups in order."""
    low, high, extra = -inf, inf, free
    for _ in range(1 << count(free)):
        extra = _next_subset(extra, free)
        moving, others = group + extra, group | held
        while others:
            bit = others & -others
            others -= bit
            if count(moving & ~bit) < ordered_below:
                gap = cells[ETA, first + (moving ^ bit)] - cells[ETA, first + moving]
                low, high = (max(low, gap), high) if moving & bit else (low, min(high, gap))
    return min(low, 0.0), max(high, 0.0)  # rounding may leave tied groups slightly out of order


@inline
def _prior_along(cells: np.ndarray, cell: int, held: int) -> tuple[float, float]:
    """Return p and b such that a shift x adds −p x² / 2 − b x to the log prior.

    To hold the larger groups still, their coefficients move by ±x, by inclusion and exclusion.
    """
    precision, linear, extra = 0.0, 0.0, held
    for _ in range(1 << count(held)):
        extra = _next_subset(extra, held)
        precision += cells[PRECISION, cell + extra]
        linear += cells[PRECISION, cell + extra] * cells[OFFSET, cell + extra] * _sign(extra)
    return precision, linear


@inline
def _slice(
    counts: np.ndarray,
    cells: np.ndarray,
    cell: int,
    free: int,
    limits: tuple[float, float],
    prior: tuple[float, float],
    stream: np.ndarray,
    probabilities: np.ndarray,
    log_chance: np.ndarray,
) -> float:
    """Draw a shift by slice sampling with shrinkage (Neal, 2003), and set the chances to match."""
    precision, linear = prior
    level, information, extra = log(uniform(stream)), precision, free
    for _ in range(1 << count(free)):
        extra = _next_subset(extra, free)
        wrong, right = counts[0, cell + extra], counts[1, cell + extra]
        level += wrong * log_chance[0, cell + extra] + right * log_chance[1, cell + extra]
        information += (wrong + right) / 2
    # On large data the interval is many SDs wide, since the chain starts many SDs away.
    width = 3.5 * information ** (-1 / 3)
    start = -width * uniform(stream)
    low, high = max(start, limits[0]), min(start + width, limits[1])
    while True:
        shift = low + (high - low) * uniform(stream)
        density = -shift * (precision * shift / 2 + linear)
        for _ in range(1 << count(free)):
            extra = _next_subset(extra, free)
            place = cell + extra
            chances = _chances(cells[ETA, place] + shift)
            probabilities[place], log_chance[0, place], log_chance[1, place] = chances
            density += counts[0, place] * log_chance[0, place]
            density += counts[1, place] * log_chance[1, place]
        if density > level or high - low < 1e-12:
            return shift
        low, high = (shift, high) if shift < 0 else (low, shift)
