"""Marginal maximum likelihood, or the posterior mode, for the G-DINA family by EM."""

from dataclasses import dataclass

import numpy as np

from psysim.cdm.em.prior import prior_counts
from psysim.cdm.em.settings import EmOptions, Structure, check_em
from psysim.cdm.inference.identification import equivalence_classes
from psysim.cdm.inference.standard_errors import LikelihoodFit
from psysim.cdm.models.hierarchy import Hierarchy, allowed_profiles, prerequisites
from psysim.cdm.models.items import CdmName, DiagnosticItems, GroupLayout
from psysim.cdm.models.links import LINKS
from psysim.cdm.models.qmatrix import QMatrix
from psysim.support.errors import InputError

_DEFAULTS = EmOptions()


@dataclass(eq=False)
class EmFit(LikelihoodFit):
    """A model fitted by EM, and how the search for its maximum went."""

    loglik: float
    n_parameters: int
    cycles: int  # E-steps, over all starts
    start_logliks: tuple[float, ...]  # with the log prior, if there is one
    converged: bool
    caution: str | None  # a sentence for the user, if a higher maximum may exist

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return float(np.log(self.persons)) * self.n_parameters - 2 * self.loglik


def fit_em(
    scores: np.ndarray,
    q: QMatrix,
    model: CdmName = "gdina",
    options: EmOptions = _DEFAULTS,
    hierarchy: Hierarchy | None = None,
    rng: np.random.Generator | None = None,
    modal: bool = False,
) -> EmFit:
    """Fit a model to persons × items of scores, in which -1 is a missing answer.

    `modal` asks for the mode of the posterior under the priors in `options`.
    """
    # These load Numba, which the settings in this package must not.
    from psysim.cdm.em.likelihood import Likelihood
    from psysim.cdm.em.starts import Search

    check_em(q, model, options)
    persons = count_persons(scores)
    if not persons:
        raise InputError("There is no answer to fit a model to.")
    layout = GroupLayout(q, model)
    needs = prerequisites(hierarchy, q.attributes)
    prior = prior_counts(layout, options, len(allowed_profiles(needs)), persons) if modal else None
    likelihood = Likelihood(scores, layout, needs, options, prior)
    search = Search(likelihood, options, rng or np.random.default_rng(0))
    best = search.run()

    population, (_, coordinates) = likelihood.population, likelihood.split(best.point.position)
    items, proportions = (
        DiagnosticItems(layout, best.point.probability),
        population.values(coordinates),
    )
    if options.structure == "saturated" and len(search.logliks) > 1:
        # How equivalent profiles split their sum is left over from a random start.
        sets = equivalence_classes(items, likelihood.profiles)
        proportions = (np.bincount(sets, proportions) / np.bincount(sets))[sets]
    loglik, group_sizes = best.point.loglik, best.point.trials
    if prior:
        plain = likelihood.e_step(items.probability, proportions)
        loglik, group_sizes = plain.loglik, plain.passes + plain.failures
    return EmFit(
        items=items,
        profiles=likelihood.profiles,
        proportions=proportions,
        trait=coordinates.reshape(-1, 2) if options.structure == "higher-order" else None,
        population_terms=population.log_derivatives(coordinates),
        prior=prior,
        group_sizes=group_sizes,
        loglik=float(loglik),
        n_parameters=_count_parameters(layout, likelihood.e_step.index, options.structure),
        scores=scores,
        persons=persons,
        cycles=search.cycles,
        start_logliks=tuple(map(float, search.logliks)),
        converged=best.converged,
        caution=search.caution,
    )


def count_persons(scores: np.ndarray) -> int:
    """Count those who gave an answer."""
    return len(scores) if scores.min() >= 0 else int(np.count_nonzero(scores.max(axis=1) >= 0))


def count_parameters(
    q: QMatrix, model: CdmName, options: EmOptions, hierarchy: Hierarchy | None
) -> int:
    """Count the parameters that `fit_em` would estimate."""
    layout, profiles = (
        GroupLayout(q, model),
        allowed_profiles(prerequisites(hierarchy, q.attributes)),
    )
    return _count_parameters(layout, layout.index(profiles), options.structure)


def _count_parameters(layout: GroupLayout, index: np.ndarray, structure: Structure) -> int:
    """Count the parameters that bear on the allowed profiles, whose groups are in `index`.

    A hierarchy can empty a reduced group, but it leaves every main effect estimable.
    """
    of_population, attributes = len(index) - 1, len(layout.q.attributes)
    if structure != "saturated":
        of_population = min(of_population, attributes * (2 if structure == "higher-order" else 1))
    if layout.model in LINKS:
        return int((layout.widths + 1).sum()) + of_population
    return int(np.count_nonzero(np.bincount(index.ravel()))) + of_population
