"""The default estimator: maximum likelihood where the data are ample, and else one with priors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from psysim.cdm.em import count_parameters, count_persons
from psysim.cdm.em.method import EM
from psysim.cdm.em.sample_size import persons_needed, reliability
from psysim.cdm.em.settings import EM_MAX_ATTRIBUTES, SAME_MAXIMUM, EmOptions
from psysim.cdm.gibbs.settings import MOST_CELLS, SAMPLED_MODELS, Sampling
from psysim.cdm.method import MethodResult, Specification
from psysim.cdm.models.hierarchy import AllowedProfiles, prerequisites
from psysim.cdm.models.items import GroupLayout
from psysim.protocol import Settings
from psysim.support.errors import InputError

MOST_PROFILES_FOR_EM = 4096  # unless EM is asked for: past this the sampler is much the quicker
_SHARED = ("structure", "monotone")  # EM's options that the sampler honours too


class Choice(NamedTuple):
    method: str
    reason: str
    spec: Specification  # as the method is to be given it
    result: MethodResult | None = None  # if the method has been run in order to choose


def choose_method(scores: np.ndarray, spec: Specification, rng: np.random.Generator) -> Choice:
    """Choose a method by what the data can bear.

    Unless the sizes settle it, the model is fitted by EM, which shows how much the answers tell.
    The chosen method gets the same random numbers as if it had been asked for by name.
    """
    sparse, why = _for_sparse_data(spec)
    if obstacle := _obstacle_to_em(spec):
        return _with_priors(sparse, f"since {obstacle}{why}", spec)
    persons, attributes = count_persons(scores), len(spec.q.attributes)
    parameters = count_parameters(spec.q, spec.model, spec.em, spec.hierarchy)
    needed, result = persons_needed(parameters, attributes), None
    size, state = f"{parameters:,} parameters", rng.bit_generator.state
    if persons >= needed:
        result = EM.run(scores, spec, rng)
        explained = reliability(result.mastery)
        needed = persons_needed(parameters, attributes, explained)
        size += f", at an attribute reliability of {explained:.2f},"
    demand = f"for maximum likelihood ({size} need at least {needed:,})"
    reason = f"since {persons:,} person{'s are' if persons > 1 else ' is'} too few {demand}"
    if result and persons >= needed:
        # As when everybody has some attribute: EM then splits the persons by mere noise.
        if spec.em.starts or np.ptp(result.summary["loglik_of_each_start"]) < SAME_MAXIMUM:
            return Choice("em", f"since {persons:,} persons are ample {demand}", spec, result)
        reason = "since the likelihood has several maxima"
    rng.bit_generator.state = state
    return _with_priors(sparse, reason + why, spec)


def _with_priors(method: str, reason: str, spec: Specification) -> Choice:
    """Sparse data cannot bear a free proportion for each profile, whichever the method."""
    if method == "bayes-modal" and "structure" not in spec.em.model_fields_set:
        spec = replace(spec, em=spec.em.model_copy(update={"structure": "higher-order"}))
    return Choice(method, reason, spec)


def possible_methods(spec: Specification) -> tuple[str, ...]:
    """Return the methods that `choose_method` may take, whatever the answers."""
    sparse = _for_sparse_data(spec)[0]
    return (sparse,) if _obstacle_to_em(spec) else ("em", sparse)


def _for_sparse_data(spec: Specification) -> tuple[str, str]:
    """Return the method with priors, and why it is not the sampler if it is not."""
    if len(spec.q.attributes) > EM_MAX_ATTRIBUTES:
        return "gibbs", ""
    if spec.model not in SAMPLED_MODELS:
        return "bayes-modal", f", and the sampler does not fit {spec.model}"
    if spec.em.structure == "independent":
        return "bayes-modal", ", and the sampler does not fit independent attributes"
    if GroupLayout(spec.q, spec.model).size > MOST_CELLS:
        return "bayes-modal", ", and the item parameters are too many for the sampler"
    of_em = [name for name in _changed(spec.em, EmOptions) if name not in _SHARED]
    if of_em and not _changed(spec.sampling, Sampling) and not _obstacle_to_em(spec):
        return "bayes-modal", f", and the sampler would not use {', '.join(of_em)}"
    return "gibbs", ""


def _obstacle_to_em(spec: Specification) -> str | None:
    attributes = len(spec.q.attributes)
    profiles = AllowedProfiles(prerequisites(spec.hierarchy, spec.q.attributes)).count()
    if attributes > EM_MAX_ATTRIBUTES or profiles > MOST_PROFILES_FOR_EM:
        return f"{attributes} attributes with {profiles:,} profiles are too many for plain EM"
    try:
        EM.check(spec)
    except InputError:
        return "an item needs too many attributes for EM"
    return None


def _changed(options: Settings, group: type[Settings]) -> list[str]:
    fields = group.model_fields
    return [name for name in fields if getattr(options, name) != fields[name].default]
