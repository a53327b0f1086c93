"""Notes on the options of `score`, `posthoc` and `fit` that were given and do nothing."""

from collections.abc import Mapping
from typing import Any

from psysim.applied.diagnosis.options import FitOptions
from psysim.applied.options import PosthocOptions, ScoreOptions
from psysim.cat.design import USES_PRIOR
from psysim.cdm.em.settings import EmOptions
from psysim.cdm.gibbs.settings import Sampling, sampling_for
from psysim.cdm.models.qmatrix import QMatrix
from psysim.cdm.registry import METHODS, fits_by_em, methods_using
from psysim.protocol import Settings
from psysim.protocol.conditions import Conditions, Scope, When, declared, described

# A replay shows every interim estimate, measures no coverage, and knows no true population.
_POSTHOC: Conditions = {
    **declared(PosthocOptions),
    **{name: [USES_PRIOR | When(exposure="sympson-hetter")] for name in ("prior_mean", "prior_sd")},
    "interim_estimator": [],
    "confidence": [When(stop_classification="interval")],
}
_SAMPLES = When(method=methods_using(Sampling))
_FIT: Conditions = {
    **declared(FitOptions),
    **{name: its or [fits_by_em()] for name, its in declared(EmOptions).items()},
    **{name: [_SAMPLES, *its] for name, its in declared(Sampling).items()},
    **{name: [fits_by_em() | _SAMPLES] for name in ("structure", "monotone")},
    "model": [When(method=methods_using(EmOptions, Sampling)) | When(model=("dina", "dino"))],
    "decision": [When(method=methods_using(EmOptions, Sampling))],
    "scoring": [When("a Q-matrix with steps", has_steps=True)],
    "pvaf": [When(validate_q=True)],
}


def unused_in_score(options: ScoreOptions) -> list[str]:
    return _unused("not used", options, declared(ScoreOptions), {})


def unused_in_posthoc(options: PosthocOptions) -> list[str]:
    return _unused("not used", options, _POSTHOC, {})


def unused_in_fit(options: FitOptions, method: str, q: QMatrix, persons: int) -> list[str]:
    sampling = sampling_for(options, options) if METHODS[method].settings is Sampling else options
    implied = sampling.implied_by_test(options.model, q, persons, options.hierarchy)
    implied |= {"method": method, "has_steps": q.has_steps, "em_model": options.model}
    return _unused(f"not used by {METHODS[method].title}", options, _FIT, implied)


def _unused(
    opening: str, options: Settings, conditions: Conditions, implied: Mapping[str, Any]
) -> list[str]:
    """Return a note for each condition that is not met, with the options that wait for it."""
    given = [name for name in sorted(options.model_fields_set) if conditions[name]]
    scope, by_need = Scope.of(options, conditions, implied), dict[str, list[str]]()
    for name in given:
        if not scope.acts(name):
            by_need.setdefault(described(conditions[name], scope), []).append(name)
    return [
        f"{opening}: {', '.join(names)}. {'They need' if names[1:] else 'It needs'} {need}."
        for need, names in by_need.items()
    ]
