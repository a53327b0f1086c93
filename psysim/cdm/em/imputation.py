"""Parameters that are plausible around a posterior mode, by data augmentation.

Each round draws every person's profile, and then the parameters given the profiles (Tanner and
Wong, 1987). For the second half, each count is replaced by a Gamma variate of that shape, and EM's
own M-step is applied. That is an exact draw of a free probability or proportion, and a weighted
likelihood bootstrap (Newton and Raftery, 1994) under constraints.
"""

from collections.abc import Iterator

import numpy as np

from psysim.cdm.em import EmFit
from psysim.cdm.em.likelihood import Likelihood
from psysim.cdm.em.settings import MAX_MONOTONE_WIDTH, EmOptions
from psysim.cdm.models.items import DiagnosticItems
from psysim.cdm.models.links import LINKS
from psysim.cdm.models.posterior import Parameters, posteriors
from psysim.cdm.models.qmatrix import step_outcomes

_STEP_LENGTHS = 0.7, 1.0  # of the M-step; a whole first step can overshoot
_MOST_FICTITIOUS_PERSONS = 32  # more would hold the population to the uniform one


def plausible_parameters(
    fit: EmFit, options: EmOptions, needs: np.ndarray, rng: np.random.Generator
) -> Iterator[Parameters]:
    """Yield the parameters of one round after another, starting from a Bayes-modal fit.

    The items are held monotone, or an attribute's two states could trade places on the way.
    """
    layout, classes = fit.items.layout, len(fit.profiles)
    monotone = bool(layout.widths.max() <= MAX_MONOTONE_WIDTH)
    model = Likelihood(fit.scores, layout, needs, options.model_copy(update={"monotone": monotone}))
    assert fit.prior
    has_prior = np.isin(layout.mastered_share, (0, 1)) | (layout.model not in LINKS)
    shapes = fit.prior.passes + has_prior, fit.prior.failures + has_prior
    delta = fit.prior.persons + min(1, _MOST_FICTITIOUS_PERSONS / classes)
    if options.structure != "saturated":
        delta = fit.prior.persons + 1 / classes
    outcomes = step_outcomes(fit.scores, layout.q)
    position = model.position(fit.items.probability, fit.proportions)
    current: Parameters = fit
    while True:
        drawn = np.concatenate([_draw(block, rng) for block, _ in posteriors(fit.scores, current)])
        groups = model.e_step.index[drawn]
        passes, failures = (
            rng.gamma(np.bincount(groups[outcomes == outcome], minlength=layout.size) + shape)
            for outcome, shape in zip((1, 0), shapes, strict=True)
        )
        persons = rng.gamma(np.bincount(drawn, minlength=classes) + delta) + 1e-100
        for length in _STEP_LENGTHS:
            position = position + length * model.step_toward(position, passes, failures, persons)
        of_items, of_population = model.split(position)
        items = DiagnosticItems(layout, model.items.values(of_items))
        yield (current := Parameters(items, fit.profiles, model.population.values(of_population)))


def _draw(posterior: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a class for each row."""
    return (posterior[:, :-1].cumsum(axis=1) < rng.random((len(posterior), 1))).sum(axis=1)
