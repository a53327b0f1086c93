"""Guessing and slipping of DINA and DINO, under Beta priors held to g < 1 − s."""

from math import exp, log, log1p

import numpy as np

from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.gibbs.variates import log_gamma, new_stream, uniform
from psysim.cdm.gibbs.words import inline, lane_kernel
from psysim.cdm.models.items import GroupLayout


class GuessSlip:
    """One chain's item parameters. Each step has two cells, whose chances are g and 1 − s."""

    def __init__(self, layout: GroupLayout, sampling: Sampling, rng: np.random.Generator) -> None:
        self.probabilities = rng.uniform(0.05, 0.4, layout.size) + 0.55 * layout.group_of
        self.log_chance = np.log([1 - self.probabilities, self.probabilities])
        self._prior = np.array([sampling.guess_prior[::-1], sampling.slip_prior]).T.copy()
        self._stream = new_stream(rng)

    def update(self, counts: np.ndarray, reflected: bool) -> None:
        move = _reflect if reflected else _draw
        move(counts, self._prior, self._stream, self.probabilities, self.log_chance)


@lane_kernel
def _draw(
    counts: np.ndarray,
    prior: np.ndarray,
    stream: np.ndarray,
    probabilities: np.ndarray,
    log_chance: np.ndarray,
) -> None:
    """Draw g ~ Beta(a, b) and 1 − s ~ Beta(c, d) given g < 1 − s, exactly, by rejection.

    Where the answers go against the constraint, as on a miskeyed item, plain rejection would never
    end. The proposal is then tilted by exp(τ · gap), with gap = logit(1 − s) − logit(g), until both
    means are equal, and a draw with gap > 0 is accepted with probability exp(−τ · gap).
    """
    for cell in range(0, len(probabilities), 2):
        a, b = prior[1, 0] + counts[1, cell], prior[0, 0] + counts[0, cell]
        c, d = prior[1, 1] + counts[1, cell + 1], prior[0, 1] + counts[0, cell + 1]
        tilt = max(0.0, (a * d - c * b) / (a + b + c + d))
        while True:
            low = log_gamma(stream, a - tilt) - log_gamma(stream, b + tilt)
            high = log_gamma(stream, c + tilt) - log_gamma(stream, d - tilt)
            if low < high and (tilt == 0 or log(uniform(stream)) < tilt * (low - high)):
                break
        _set(cell, low, probabilities, log_chance)
        _set(cell + 1, high, probabilities, log_chance)


@lane_kernel
def _reflect(
    counts: np.ndarray,
    prior: np.ndarray,
    stream: np.ndarray,
    probabilities: np.ndarray,
    log_chance: np.ndarray,
) -> None:
    """Propose each logit's mirror image in the mode of its conditional, for a Metropolis step."""
    for cell in range(len(probabilities)):
        wrong, right = prior[0, cell & 1] + counts[0, cell], prior[1, cell & 1] + counts[1, cell]
        old = log_chance[1, cell] - log_chance[0, cell]
        new = 2 * log(right / wrong) - old
        gap = new - (log_chance[1, cell ^ 1] - log_chance[0, cell ^ 1])
        gain = (wrong + right) * (_log_logistic(new) - log_chance[1, cell]) - wrong * (new - old)
        if (gap > 0 if cell & 1 else gap < 0) and log(uniform(stream)) < gain:
            _set(cell, new, probabilities, log_chance)


@inline
def _log_logistic(logit: float) -> float:
    return min(logit, 0.0) - log1p(exp(-abs(logit)))


@inline
def _set(cell: int, logit: float, probabilities: np.ndarray, log_chance: np.ndarray) -> None:
    log_chance[1, cell] = _log_logistic(logit)
    log_chance[0, cell] = log_chance[1, cell] - logit
    probabilities[cell] = exp(log_chance[1, cell])
