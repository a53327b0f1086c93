"""How often a diagnosis expects to be right.

The mean posterior probability of what was chosen (Wang, Song, Chen, Meng and Ding, 2015) is too
high at point estimates, which fit the sample's noise. On sparse data, a Bayes-modal fit averages
it over plausible parameters. For maximum likelihood, a parametric bootstrap measures the optimism.
It understates a large one, since the fitted model that it draws from is itself too sharp, so past
a limit no accuracy is given.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np

from psysim.cdm.classification import attribute_accuracy, chance_of_profiles, classify
from psysim.cdm.em import EmFit, fit_em
from psysim.cdm.em.imputation import plausible_parameters
from psysim.cdm.em.sample_size import persons_needed, reliability
from psysim.cdm.inference.identification import equivalence_classes
from psysim.cdm.method import MethodResult, Specification
from psysim.cdm.models.hierarchy import prerequisites
from psysim.cdm.models.posterior import posteriors

_SAFETY = 2  # data that are only just ample can still overstate it by 0.05
_FEWEST_SAMPLES, _MOST_SAMPLES, _PERSON_SAMPLES = 4, 20, 10_000
_REFIT_TOLERANCE = 0.02
_GREATEST_CORRECTION = 0.05  # of profile accuracy; in simulations, larger ones fell 0.05 short
_DISCARDED_ROUNDS, _FEWEST_ROUNDS, _MOST_ROUNDS, _PERSON_ROUNDS = 30, 10, 200, 50_000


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
    needed = persons_needed(fit.n_parameters, len(attributes), reliability(result.mastery))
    if fit.persons >= _SAFETY * needed:
        return ExpectedAccuracy(profile, attributes)

    plain = np.r_[profile, attributes]
    if fit.prior:
        corrected = _over_the_posterior(spec, fit, result.profile, rng)
        means = "allow for the uncertainty of the parameters"
    elif fit.persons < 2 * fit.n_parameters:  # there even a small correction falls short
        return _not_given("maximum likelihood overstates it with under two persons a parameter")
    else:
        optimism = _mean_optimism(scores, spec, fit, rng)
        if optimism[0] > _GREATEST_CORRECTION and fit.persons < needed:
            return _not_given(f"a bootstrap finds it overstated by {optimism[0]:.2f} or more")
        corrected, means = (plain - optimism).clip(0, 1), "are corrected by a parametric bootstrap"
    note = (
        f"the accuracies {means}: that of profiles is {corrected[0]:.3f}, where the mean of "
        f"map_probability is {profile:.3f}."
    )
    return ExpectedAccuracy(float(corrected[0]), corrected[1:], note)


def _over_the_posterior(
    spec: Specification, fit: EmFit, chosen: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the accuracy of profiles and then of each attribute, over plausible parameters."""
    chance_of = chance_of_profiles(fit, equivalence_classes(fit.items, fit.profiles))
    draws = plausible_parameters(
        fit, spec.em, prerequisites(spec.hierarchy, spec.q.attributes), rng
    )
    kept = int(np.clip(_PERSON_ROUNDS // len(chosen), _FEWEST_ROUNDS, _MOST_ROUNDS))
    profiles, sums = fit.profiles.astype(float), np.zeros(1 + chosen.shape[1])
    for parameters in islice(draws, _DISCARDED_ROUNDS, _DISCARDED_ROUNDS + kept):
        done = 0
        for posterior, _ in posteriors(fit.scores, parameters):
            own = chosen[done : (done := done + len(posterior))]
            sums[0] += chance_of(own, posterior).sum()
            sums[1:] += len(own) * attribute_accuracy(posterior @ profiles, own)
    return sums / (kept * len(chosen))


def _mean_optimism(
    scores: np.ndarray, spec: Specification, fit: EmFit, rng: np.random.Generator
) -> np.ndarray:
    samples = [_optimism(scores, spec, fit, rng) for _ in range(_FEWEST_SAMPLES)]
    wanted = min(_PERSON_SAMPLES // fit.persons, _MOST_SAMPLES)
    while len(samples) < wanted and np.mean(samples, axis=0)[0] < 3 * _GREATEST_CORRECTION:
        samples.append(_optimism(scores, spec, fit, rng))
    return np.mean(samples, axis=0)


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
    refit = fit_em(drawn, spec.q, spec.model, options, spec.hierarchy, rng)
    mastery, profile, probability = classify(drawn, refit, rng, spec.decision)
    groups = fit.items.layout.index
    right = (groups(profile) == groups(true)).all(axis=1)
    of_attributes = attribute_accuracy(mastery, profile) - (profile == true).mean(axis=0)
    return np.r_[probability.mean() - right.mean(), of_attributes]


def _not_given(reason: str) -> ExpectedAccuracy:
    note = (
        f"no accuracy is given, since {reason}, which cannot be corrected well. The persons' own "
        "probabilities are too certain as well. The default method gives an accuracy."
    )
    return ExpectedAccuracy(None, None, note)
