"""Bayes-modal EM, against a general optimiser of the log posterior."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import LinearConstraint, minimize
from scipy.special import expit, logit, softmax

from psysim import cdm
from psysim.cdm.models.profiles import all_profiles
from psysim.support.errors import InputError
from tests.cdm import twins

DATA = twins.simulate(
    model="gdina", q={"attributes": 2, "items": 7}, examinees=60, slip=0.15, missing=0.1
)
PROFILES = all_profiles(2)
PRIORS = {"p0_prior": (2, 6), "p1_prior": (5, 1.5), "partial_prior": (3, 2), "proportion_prior": 3}
LINKS = {"acdm": (np.positive, np.positive), "llm": (logit, expit), "rrum": (np.log, np.exp)}


@pytest.mark.parametrize("model", ["dina", "dino", "acdm", "llm", "rrum", "gdina"])
def test_a_general_optimiser_finds_the_same_mode(model):
    q, places = DATA.q, twins.index(DATA.q, model, PROFILES)
    groups, (link, inverse) = places.max() + 1, LINKS.get(model, (logit, expit))
    design = np.eye(groups)
    if model in LINKS:
        terms = np.c_[np.ones(4), PROFILES][:, None] * np.c_[np.ones(7), q.needs]
        design = np.zeros((groups, 21))
        design[places] = np.einsum("csk,st->cstk", terms, np.eye(7)).reshape(4, 7, -1)
    shapes = np.tile(PRIORS["partial_prior"] if model == "gdina" else (1.0, 1.0), (groups, 1)) * 1.0
    shapes[places[0]], shapes[places[-1]] = PRIORS["p0_prior"], PRIORS["p1_prior"]

    def unpacked(vector):
        return inverse(design @ vector[4:]).clip(1e-9, 1 - 1e-9), softmax(vector[:4])

    def loglik(passing, shares):
        return twins.posterior(DATA.scores, q, passing[places], shares)[1].sum()

    def cost(vector):
        passing, shares = unpacked(vector)
        of_items = (shapes - 1) * np.log(np.c_[passing, 1 - passing])
        return -loglik(passing, shares) - of_items.sum() - 2 * np.log(shares).sum()

    first = np.full(groups, 0.5)
    first[places[0]], first[places[-1]] = 0.3, 0.7
    start = np.r_[np.zeros(4), np.linalg.lstsq(design, link(first))[0]]
    # Under R-RUM the mode lies on a bound, where clipping alone would leave a kink.
    bounds = LinearConstraint(np.pad(design, [(0, 0), (4, 0)]), link(1e-4), link(1 - 1e-4))
    passing, shares = unpacked(
        minimize(cost, start, method="SLSQP", tol=1e-10, constraints=bounds).x
    )

    result = cdm.diagnose(DATA.scores, q, model, "bayes-modal", tolerance=1e-6, **PRIORS)
    fit = result.parameters
    assert fit.items.probability == pytest.approx(passing, abs=2e-3)
    assert fit.proportions == pytest.approx(shares, abs=2e-3)
    assert fit.loglik == pytest.approx(loglik(fit.items.probability, fit.proportions), abs=1e-8)
    assert fit.group_sizes.sum() == pytest.approx((DATA.scores >= 0).sum())


def test_flat_priors_give_maximum_likelihood():
    flat = dict.fromkeys(PRIORS, (1, 1)) | {"proportion_prior": 1}
    modal, plain = (
        cdm.diagnose(DATA.scores, DATA.q, method=method, starts=1, **flat)
        for method in ("bayes-modal", "em")
    )
    assert modal.mastery == pytest.approx(plain.mastery, abs=1e-6)


def test_under_a_strong_prior_the_standard_errors_are_its_own():
    strong = {"p0_prior": (2000, 8000), "p1_prior": (8000, 2000)}
    fit = cdm.diagnose(DATA.scores, DATA.q, "dina", "bayes-modal", **strong).parameters
    assert fit.standard_errors() == pytest.approx(stats.beta(2000, 8000).std(), rel=0.01)


def test_a_prior_without_a_mode_is_refused():
    with pytest.raises(InputError, match="p0_prior"):
        cdm.diagnose(DATA.scores, DATA.q, method="bayes-modal", p0_prior=(0.5, 2))
