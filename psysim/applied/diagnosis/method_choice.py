"""What the options of `fit` mean for the method that is asked for or chosen."""

from typing import Any

from psysim.applied.diagnosis.options import FitOptions
from psysim.applied.idle_options import unused
from psysim.cdm.choice import Choice
from psysim.cdm.em.settings import PRIORS, EmOptions
from psysim.cdm.gibbs.settings import Sampling, sampling_for
from psysim.cdm.inference.q_validation import check_validation
from psysim.cdm.method import Method, Specification
from psysim.cdm.models.qmatrix import QMatrix
from psysim.cdm.registry import METHODS, fits_by_em, methods_using
from psysim.protocol.conditions import Conditions, Scope, When, declared
from psysim.support.errors import InputError

_OF_METHODS = {*Sampling.model_fields, *EmOptions.model_fields}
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


def check_options(spec: Specification, options: FitOptions) -> None:
    """Refuse, before any work, what the options rule out whichever method `auto` chooses."""
    by_distance = options.method in methods_using(None)
    if options.validate_q:
        check_validation(spec.q)
    if spec.q.has_steps and by_distance and options.scoring is None:
        raise InputError(
            f"The Q-matrix has steps, so {METHODS[options.method].title} must know how they were "
            "scored: --scoring sequential (credit ends at the first failed step) or "
            "--scoring non-sequential (every passed step counts)."
        )
    fits_model = not by_distance or options.validate_q
    if spec.q.has_steps and options.scoring == "non-sequential" and fits_model:
        raise InputError(
            "scoring: EM, the sampler and validate_q fit the sequential model, in which credit "
            "ends at the first failed step. For non-sequential scores use --method mdd."
        )


def check_method(method: Method, spec: Specification, options: FitOptions) -> None:
    """Refuse what the method cannot do, before it starts."""
    method.check(spec)
    if method.settings is Sampling and options.monotone and options.coefficient_prior != "monotone":
        raise InputError(
            f"monotone does not go with coefficient_prior {options.coefficient_prior}."
        )


def unused_in_fit(options: FitOptions, method: str, q: QMatrix, persons: int) -> list[str]:
    sampling = sampling_for(options, options) if METHODS[method].settings is Sampling else options
    implied = sampling.implied_by_test(options.model, q, persons, options.hierarchy)
    implied |= {"method": method, "has_steps": q.has_steps, "em_model": options.model}
    return unused(f"not used by {METHODS[method].title}", options, _FIT, implied)


def choice_note(choice: Choice, options: FitOptions, q: QMatrix, persons: int) -> str:
    """Return the note for a user who named no method, and does not get maximum likelihood."""
    method, population = METHODS[choice.method], choice.spec.em.structure
    if method.settings is Sampling:
        population = _sampling_in_use(options, q, persons)["prior"]
    return f"using {method.title}, {choice.reason}. Its model of the population is `{population}`."


def settings_in_use(
    choice: Choice, options: FitOptions, q: QMatrix, persons: int
) -> dict[str, Any]:
    """Return the options for fit.json, without those that belong to other methods."""
    name, settings = choice.method, METHODS[choice.method].settings
    given = options.model_dump(mode="json") | {"structure": choice.spec.em.structure}
    used = {key: given[key] for key in given if key not in _OF_METHODS}
    if settings is Sampling:
        return used | _sampling_in_use(options, q, persons)
    own = [key for key in EmOptions.model_fields if name == "bayes-modal" or key not in PRIORS]
    return used | {key: given[key] for key in own if settings}


def _sampling_in_use(options: FitOptions, q: QMatrix, persons: int) -> dict[str, Any]:
    """Return the sampler's settings that act, with the priors that the defaults came to."""
    sampling = sampling_for(options, options)
    implied = sampling.implied_by_test(options.model, q, persons, options.hierarchy)
    scope = Scope.of(sampling, declared(Sampling), implied)
    values = sampling.model_dump(mode="json") | {n: implied[n] for n in ("prior", "item_prior")}
    return {name: value for name, value in values.items() if scope.acts(name)}
