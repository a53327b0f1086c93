"""EM, for maximum likelihood or the posterior mode, as methods of diagnosis."""

from functools import partial

import numpy as np

from psysim.cdm.em import fit_em
from psysim.cdm.em.settings import EmOptions, check_em
from psysim.cdm.method import Method, MethodResult, Specification

_LINK_NAMES = {"llm": "logit", "rrum": "log"}


def _run(
    modal: bool, scores: np.ndarray, spec: Specification, rng: np.random.Generator
) -> MethodResult:
    from psysim.cdm.classification import classify

    fit = fit_em(scores, spec.q, spec.model, spec.em, spec.hierarchy, rng, modal)
    tie_breaker = rng if spec.random_ties else None
    mastery, profile, probability = classify(scores, fit, tie_breaker, spec.decision)
    convergence = (
        f"Converged after {fit.cycles:,} E-steps."
        if fit.converged
        else f"NOT converged after {fit.cycles:,} E-steps. Raise max_cycles before you rely on "
        "these results."
    )
    summary = {
        "link": _LINK_NAMES.get(spec.model, "identity"),
        "population": spec.em.structure,
        "loglik": fit.loglik,
        "n_parameters": fit.n_parameters,
        "AIC": fit.aic,
        "BIC": fit.bic,
        f"{'log_posterior' if modal else 'loglik'}_of_each_start": list(fit.start_logliks),
        "iterations": fit.cycles,
        "converged": fit.converged,
        "convergence": convergence,
    }
    measures = {"converged": float(fit.converged), "loglik": fit.loglik}
    return MethodResult(
        mastery,
        profile,
        fit.items.layout,
        parameters=fit,
        person_columns={"map_probability": probability},
        summary=summary,
        measures=measures | {"aic": fit.aic, "bic": fit.bic},
        notes=[fit.caution] if fit.caution else [],
    )


def _check(spec: Specification) -> None:
    check_em(spec.q, spec.model, spec.em)


EM = Method("EM", partial(_run, False), _check, EmOptions)
BAYES_MODAL = Method("Bayes-modal EM", partial(_run, True), _check, EmOptions)
