"""The posterior distribution of a model's parameters, as the chains have sampled it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from psysim.cdm.gibbs.chain import Chain
from psysim.cdm.gibbs.convergence import Convergence, bulk_ess, rhat, tail_ess
from psysim.cdm.gibbs.words import from_words, to_words
from psysim.cdm.models.hierarchy import allowed_profiles, supported
from psysim.cdm.models.items import DiagnosticItems
from psysim.cdm.models.posterior import FittedModel
from psysim.cdm.models.profiles import all_profiles, pack

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_DRAWS_AT_ONCE = 32


class Summary(NamedTuple):
    """Posterior means, SDs and central 95% intervals."""

    mean: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def summarize(draws: np.ndarray) -> Summary:
    """Summarize chains × draws × parameters."""
    pooled = draws.reshape(-1, draws.shape[2])
    lower, upper = np.quantile(pooled, [0.025, 0.975], axis=0)
    return Summary(pooled.mean(axis=0), pooled.std(axis=0, ddof=1), lower, upper)


class Posterior(FittedModel):
    """The kept draws of all chains.

    The parameters are posterior means. Unless it `lists_profiles`, `profiles` are not all that
    are allowed, but a sample from the fitted population. `mastery` has a row for each person.
    """

    def __init__(self, chains: list[Chain], convergence: Convergence) -> None:
        problem = chains[0].problem
        self.layout, self.convergence, self.group_sizes = problem.layout, convergence, None
        self.delta = problem.delta
        self.prior, self.lists_profiles = problem.sampling.prior, problem.lists_profiles
        self.chains, self.iterations = len(chains), chains[0].iterations
        self.item_draws = convergence.draws[..., : self.layout.size]
        self.items = DiagnosticItems(self.layout, self.item_draws.mean(axis=(0, 1)))
        variables = [[each for _, each in chain.draws.values()] for chain in chains]
        self.population_draws = {
            name: np.array([[each[name] for each in chain] for chain in variables])
            for name, first in variables[0][0].items()
            if len(first)
        }
        means = {name: draws.mean(axis=(0, 1)) for name, draws in self.population_draws.items()}
        self.prevalence, self.trait = means["prevalence"], None
        if self.prior == "higher-order":
            self.trait = np.column_stack([means["trait_slope"], means["trait_intercept"]])

        links = problem.prerequisites
        described = [part for chain in chains for part in chain.populations.values()]
        if self.lists_profiles:
            self.profiles, shares = allowed_profiles(links), sum(described) / len(described)
            shown_as = pack(supported(all_profiles(len(links)), links)).astype(int)
            self.proportions = np.bincount(shown_as, shares)[pack(self.profiles)]
        else:
            self.profiles = np.concatenate(described)
            self.proportions = np.full(len(self.profiles), 1 / len(self.profiles))

        self._profile_draws = [words for chain in chains for words in chain.profiles.values()]
        self.mastery = np.zeros((problem.persons, len(links)))
        for chain in chains:
            self.mastery += chain.mastery() / self.chains

    def probability_of(self, profiles: np.ndarray) -> np.ndarray:
        """Return the share of draws in which each person has this profile, or a look-alike."""
        needs, model, chosen = self.layout.q.needs, self.layout.model, to_words(profiles.T)
        if not self.layout.has_gate:
            needs = np.eye(len(chosen), dtype=bool)[needs.any(axis=0)]
        gate = np.bitwise_or if model == "dino" else np.bitwise_and
        misses = np.zeros(len(profiles))
        for start in range(0, len(self._profile_draws), _DRAWS_AT_ONCE):
            draws = np.stack(self._profile_draws[start : start + _DRAWS_AT_ONCE], axis=1)
            differs = np.zeros_like(draws[0])
            for row in np.unique(needs, axis=0):
                differs |= gate.reduce(draws[row]) ^ gate.reduce(chosen[row])
            misses += from_words(differs).sum(axis=0, dtype=np.uint8)[: len(profiles)]
        return 1 - misses / len(self._profile_draws)

    @cached_property
    def item_summary(self) -> Summary:
        return summarize(self.item_draws)

    def summary_of(self, name: str) -> Summary:
        return summarize(self.population_draws[name])

    def covariance(self) -> np.ndarray:
        return np.cov(np.concatenate(self.item_draws), rowvar=False)

    def standard_errors(self) -> np.ndarray:
        return self.item_summary.sd

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        return self.item_summary.lower, self.item_summary.upper

    def draws(self) -> "xr.Dataset":
        """Return the parameters over `chain` and `draw`, which is the form that ArviZ reads.

        G-DINA has a `probability` for each group; its `guess` and `slip` are P(0) and 1 − P(1).
        """
        import xarray as xr

        def variable(dimension: str, labels: Sequence[str], draws: np.ndarray) -> xr.DataArray:
            indices = {"chain": range(len(draws)), "draw": range(draws.shape[1])}
            return xr.DataArray(draws, {**indices, dimension: np.array(labels, object)})

        q, offsets = self.layout.q, self.layout.offsets
        steps = [
            f"{q.items[item]} step {number}" if q.has_steps else q.items[item]
            for item, number in zip(q.step_item, q.step_numbers, strict=True)
        ]
        variables = {
            "guess": variable("item", steps, self.item_draws[..., offsets[:-1]]),
            "slip": variable("item", steps, 1 - self.item_draws[..., offsets[1:] - 1]),
        }
        if not self.layout.has_gate:
            groups = zip(self.layout.step_of, self.layout.patterns(), strict=True)
            labels = [f"{steps[step]} {pattern}" for step, pattern in groups]
            variables["probability"] = variable("group", labels, self.item_draws)
        for name, draws in self.population_draws.items():
            if name == "correlation":
                pairs = [" and ".join(pair) for pair in combinations(q.attributes, 2)]
                variables[name] = variable("pair", pairs, draws)
            else:
                variables[name] = variable("attribute", q.attributes, draws)
        notes = {"prior": self.prior, "convergence": self.convergence.sentence}
        return xr.Dataset(variables, attrs=notes)

    def diagnostics(self) -> "pd.DataFrame":
        """Return each parameter's summary, R-hat and effective sample sizes."""
        import pandas as pd

        tables = []
        for name, variable in self.draws().items():
            draws, labels = variable.values, variable[variable.dims[2]].values
            columns = {"parameter": [f"{name}[{label}]" for label in labels]}
            checks = {"rhat": rhat(draws), "ess_bulk": bulk_ess(draws), "ess_tail": tail_ess(draws)}
            tables.append(pd.DataFrame(columns | summarize(draws)._asdict() | checks))
        return pd.concat(tables, ignore_index=True)
