"""Whether chains have converged, by the rule of Vehtari et al. (2021), from arviz-stats."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

RHAT_LIMIT = 1.01
LEAST_ESS = 400
_SUSPECTS = 6
_LONG = 20_000  # iterations


def _by_parameter(statistic: Callable[..., Any], draws: np.ndarray, **options: Any) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return statistic(np.ascontiguousarray(draws.transpose(2, 0, 1)), **options)


def rhat(draws: np.ndarray) -> np.ndarray:
    """Return rank-normalised split R-hat from chains × draws × parameters.

    A single chain is cut in two, and its halves are compared.
    """
    if len(draws) == 1:
        draws = draws[0, draws.shape[1] % 2 :].reshape(2, -1, draws.shape[2])
    return _by_parameter(array_stats.rhat, draws)


def bulk_ess(draws: np.ndarray) -> np.ndarray:
    return _by_parameter(array_stats.ess, draws, method="bulk")


def tail_ess(draws: np.ndarray) -> np.ndarray:
    return _by_parameter(array_stats.ess, draws, method="tail", prob=(0.05, 0.95))


@dataclass(frozen=True, eq=False)
class Convergence:
    """R-hat and effective sample sizes of the item parameters and prevalences."""

    draws: np.ndarray  # chains × draws × parameters
    iterations: int

    @cached_property
    def rhats(self) -> np.ndarray:
        return rhat(self.draws)

    @cached_property
    def sample_sizes(self) -> np.ndarray:
        """The lesser of each parameter's bulk and tail effective sample sizes."""
        return np.fmin(bulk_ess(self.draws), tail_ess(self.draws))

    @property
    def rhat(self) -> float:
        return float(np.nanmax(self.rhats))

    @property
    def ess(self) -> float:
        return float(np.nanmin(self.sample_sizes))

    @cached_property
    def converged(self) -> bool:
        """Ranking every parameter's draws is slow, so the likeliest to fail are judged first."""
        if self.draws.shape[2] > _SUSPECTS:
            parts = np.array_split(self.draws, 4, axis=1)
            drift = np.var([part.mean(axis=1) for part in parts], axis=(0, 1))
            suspects = np.argsort(drift / (self.draws.var(axis=(0, 1)) + 1e-300))[-_SUSPECTS:]
            if not Convergence(self.draws[..., suspects], self.iterations).converged:
                return False
        return self.rhat <= RHAT_LIMIT and self.ess >= LEAST_ESS

    @property
    def is_far_off(self) -> bool:
        """Whether long chains would have to be many times longer."""
        return self.iterations >= _LONG and self.ess < LEAST_ESS / 10

    @property
    def sentence(self) -> str:
        chains = f"{len(self.draws)} chain{'s' * (len(self.draws) > 1)}"
        evidence = (
            f"after {chains} of {self.iterations:,} iterations: the largest R-hat is "
            f"{self.rhat:.3f} and the least effective sample size {self.ess:,.0f}"
        )
        if self.converged:
            return f"Converged {evidence}."
        return (
            f"NOT converged {evidence} (wanted: at most {RHAT_LIMIT} and at least {LEAST_ESS}). "
            + (
                "Ask for more iterations before you rely on these results."
                if not self.is_far_off
                else "More iterations are unlikely to help: the data leave some parameters open. "
                "Merge or drop attributes that few items measure, or fit a simpler model."
            )
        )
