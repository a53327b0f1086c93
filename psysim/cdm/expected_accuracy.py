"""How often a diagnosis expects to be right.

The mean posterior probability of what was chosen (Wang, Song, Chen, Meng and Ding, 2015) is too
high at point estimates, which fit the sample's noise. On sparse data a parametric bootstrap
measures that optimism. It understates a large one, since the fitted model that it draws from is
itself too sharp, so past a limit no accuracy is given.
"""

from typing import NamedTuple

import numpy as np

from psysim.cdm.classification import attribute_accuracy, classify
from psysim.cdm.em import EmFit, fit_em
from psysim.cdm.em.sample_size import persons_needed, reliability
from psysim.cdm.method import MethodResult, Specification

_SAMPLES, _FEWEST_SAMPLES = 20, 3
_REFIT_TOLERANCE = 0.02
# The greatest optimism in profile accuracy whose correction came within 0.05, in simulations.
_LIMIT_OF_ML, _LIMIT_OF_MODE = 0.05, 0.10


class ExpectedAccuracy(NamedTuple):
    """The shares expected to be right. Profiles that the items cannot tell apart count as one."""

    profile: float | None
    attributes: np.ndarray | None
    note: str | None = None  # for the user, if they were corrected or are not given


def expected_accuracy(
    scores: np.ndarray, spec: Specification, result: MethodResult, rng: np.random.Generator
) -> ExpectedAccuracy:
    """Return the accuracy of the result of a method that has a posterior."""
    fit, chances = result.parameters, result.person_columns.get("map_probability")
    profile = None if chances is None else float(chances.mean())
    attributes = attribute_accuracy(result.mastery, result.profile)
    if not isinstance(fit, EmFit) or profile is None:
        return ExpectedAccuracy(profile, attributes)
    if fit.persons >= persons_needed(
        fit.n_parameters, len(attributes), reliability(result.mastery)
    ):
        return ExpectedAccuracy(profile, attributes)

    if not fit.prior and fit.n_parameters >= fit.persons:
        return _not_given("maximum likelihood with no more persons than parameters overstates it")
    limit, samples = _LIMIT_OF_MODE if fit.prior else _LIMIT_OF_ML, list[np.ndarray]()
    while len(samples) < _SAMPLES:
        samples.append(_optimism(scores, spec, fit, rng))
        optimism = np.mean(samples, axis=0)
        if len(samples) >= _FEWEST_SAMPLES and optimism[0] > 3 * limit:
            break
    if optimism[0] > limit:
        return _not_given(f"a bootstrap finds it overstated by {optimism[0]:.2f} or more")
    corrected = (np.r_[profile, attributes] - optimism).clip(0, 1)
    note = (
        "the data are sparse for this model, so the accuracies are corrected by a parametric "
        f"bootstrap: that of profiles from {profile:.3f} to {corrected[0]:.3f}. The persons' own "
        "probabilities are not corrected."
    )
    return ExpectedAccuracy(float(corrected[0]), corrected[1:], note)


def _optimism(
    scores: np.ndarray, spec: Specification, fit: EmFit, rng: np.random.Generator
) -> np.ndarray:
    """Return the claimed less the real accuracy, of profiles and then of each attribute.

    The data are drawn from the fitted model, with the same answers missing, and fitted anew.
    """
    true = rng.choice(fit.profiles, len(scores), p=fit.proportions)
    drawn = np.where(scores < 0, scores, fit.items.draw(rng, true))
    tolerance = max(spec.em.tolerance, _REFIT_TOLERANCE)
    options = spec.em.model_copy(update={"starts": 1, "tolerance": tolerance})
    refit = fit_em(drawn, spec.q, spec.model, options, spec.hierarchy, rng, modal=bool(fit.prior))
    mastery, profile, probability = classify(drawn, refit, rng, spec.decision)
    groups = fit.items.layout.index
    right = (groups(profile) == groups(true)).all(axis=1)
    of_attributes = attribute_accuracy(mastery, profile) - (profile == true).mean(axis=0)
    return np.r_[probability.mean() - right.mean(), of_attributes]


def _not_given(reason: str) -> ExpectedAccuracy:
    note = (
        f"no accuracy is given, since {reason}, which is too much to correct. The persons' own "
        "probabilities are too certain as well. Method gibbs allows for the uncertainty of the "
        "parameters, and its gdina contains the other models."
    )
    return ExpectedAccuracy(None, None, note)
