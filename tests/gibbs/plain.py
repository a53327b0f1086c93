"""Slow, plain statements of the priors, and small simulated data sets."""

import numpy as np
from scipy.special import comb, expit, ndtr, ndtri

from psysim.cdm.data.populations import Population, draw_profiles
from psysim.cdm.data.random_items import draw_probabilities
from psysim.cdm.data.random_q import DrawnQ, draw_q
from psysim.cdm.gibbs.item_priors import POOL_FREEDOM, POOL_MEANS
from psysim.cdm.models.hierarchy import allowed_profiles, prerequisites, ready, supported
from psysim.cdm.models.items import DiagnosticItems, GroupLayout
from psysim.cdm.models.profiles import all_profiles


def simulate(seed, model="dina", persons=500, correlation=0.5, hierarchy=None, **q):
    """Return the items, the true profiles and the scores."""
    rng = np.random.default_rng(seed)
    layout = GroupLayout(draw_q(rng, DrawnQ(**q)), model)
    items = DiagnosticItems(layout, draw_probabilities(rng, layout, 0.2, 0.8))
    population = Population(correlation=correlation, hierarchy=hierarchy)
    profiles = draw_profiles(rng, population, layout.q.attributes, persons)
    return items, profiles, items.draw(rng, profiles)


def shrinkage(rng, order, sampling, draws):
    """Return draws × coefficients of the factors on their SDs."""
    if (width := order.max()) < sampling.shrinks_from(persons=3):
        return np.ones((draws, len(order)))
    shape, rate = sampling.shrinkage_prior
    factors = rng.gamma(shape, 1 / rate, (draws, 2))[:, (order > 1).astype(int)]
    return 1 / comb(width, order) / np.where((order > 0) & (order < width), factors, 1) ** 0.5


def step_prior(rng, model, width, sampling, tries):
    """Return draws × groups from one step's prior, by throwing away what breaks its constraint."""
    if model != "gdina":
        guess, slip = (rng.beta(*p, tries) for p in (sampling.guess_prior, sampling.slip_prior))
        return np.column_stack([guess, 1 - slip])[guess < 1 - slip]
    groups = all_profiles(width)
    order, within = groups.sum(1), (groups[:, None] <= groups).all(2)
    priors = [sampling.baseline_prior, sampling.main_effect_prior, sampling.interaction_prior]
    mean, sd = np.array(priors)[np.minimum(order, 2)].T
    sd = sd * shrinkage(rng, order, sampling, tries)
    coefficients = rng.normal(mean, sd, (tries, len(groups)))
    eta = coefficients @ within
    if sampling.coefficient_prior == "monotone":
        smaller, larger = np.nonzero(within)
        eta = eta[(eta[:, smaller] <= eta[:, larger]).all(1)]
    elif sampling.coefficient_prior == "truncated-normal":
        eta = eta[(coefficients[:, order == 1] > 0).all(1)]
    return ndtr(eta)


def pooled_prior(rng, widths, sampling, draws):
    """Return draws × groups from the pooled prior on all steps."""
    shape, rate = sampling.item_spread_prior
    scales = rng.chisquare(POOL_FREEDOM, (draws, len(widths))) / POOL_FREEDOM
    low, high = (
        rng.normal(
            rng.normal(*mean, (draws, 1)), (scales * rng.gamma(shape, 1 / rate, (draws, 1))) ** -0.5
        )
        for mean in POOL_MEANS
    )
    low, high = (each[(low < high).all(1)] for each in (low, high))
    steps = []
    for step, width in enumerate(widths):
        groups = all_profiles(width)
        within = (groups[:, None] <= groups).all(2)
        effects = rng.normal(size=(40 * draws, len(groups))) * groups.any(1)
        sd = shrinkage(rng, groups.sum(1), sampling, len(effects))
        eta, (smaller, larger) = (effects * sd) @ within, np.nonzero(within)
        rising = (eta[:, smaller] <= eta[:, larger]).all(1)
        # Normal effects have the density |λ|^−d on a rise of 1, and the prior has |λ|^(1 − d).
        weights = np.linalg.norm(effects[rising], axis=1) / eta[rising, -1]
        eta = rng.choice(eta[rising], len(low), p=weights / weights.sum())
        steps.append(low[:, [step]] + (high - low)[:, [step]] * eta / eta[:, -1:])
    return ndtr(np.hstack(steps))


def correlated_prior(rng, sampling, draws, count):
    """Return draws of the probits of the prevalences, and of the correlation matrix."""
    weight = np.exp(rng.uniform(*np.log(sampling.correlation_weight), (draws, 1, 1)))
    roots = rng.uniform(-((count - 1) ** -0.5), 1, (draws, 1, 1))
    target = np.where(np.eye(count), 1, 0.95 * roots * abs(roots))
    bartlett = np.tril(rng.normal(size=target.shape), -1)
    bartlett += np.eye(count) * rng.chisquare(weight + count - 1 - np.arange(count)) ** 0.5
    root = np.linalg.cholesky(np.linalg.inv(weight * target)) @ bartlett
    covariance = np.linalg.inv(root @ root.swapaxes(1, 2))
    shape, rate = sampling.latent_spread_prior
    location, scale = sampling.latent_mean_prior
    offsets = scale * rng.standard_cauchy(3 * draws)
    centre = location + offsets[rng.exponential(size=3 * draws) > offsets**2 / 2][:draws, None]
    means = rng.normal(centre, rng.gamma(shape, 1 / rate, (draws, 1)) ** -0.5, (draws, count))
    sd = np.diagonal(covariance, 0, 1, 2) ** 0.5
    return means / sd, covariance / sd[:, None] / sd[..., None]


def orthants(thresholds, correlations):
    """Return draws × the chances of the eight profiles of three attributes (Genz, 1992)."""
    root, nodes = np.linalg.cholesky(correlations)[..., None, None], (np.arange(8) + 0.5) / 8
    t, table = thresholds[..., None, None], []
    for signs in 2 * all_profiles(3) - 1:
        first = ndtr(signs[0] * t[:, 0])
        x = -signs[0] * ndtri(1e-30 + first * nodes[:, None])
        second = ndtr(signs[1] * (t[:, 1] + root[:, 1, 0] * x) / root[:, 1, 1])
        y = -signs[1] * ndtri(1e-30 + second * nodes)
        third = ndtr(signs[2] * (t[:, 2] + root[:, 2, 0] * x + root[:, 2, 1] * y) / root[:, 2, 2])
        table.append((first * second * third).mean((1, 2)))
    return np.transpose(table)


def population_prior(rng, q, sampling, hierarchy, draws):
    """Return the allowed profiles, draws of their proportions, and of the named parameters."""
    needs = prerequisites(hierarchy, q.attributes)
    profiles = allowed_profiles(needs)
    if sampling.delta:
        proportions = rng.dirichlet(np.full(len(profiles), sampling.delta), draws)
        return profiles, proportions, {"prevalence": proportions @ profiles}
    shape = draws, len(q.attributes)
    if "trait_slope_prior" not in sampling.model_fields_set:
        thresholds, correlations = correlated_prior(rng, sampling, *shape)
        cells = orthants(thresholds, correlations)
        shown_as = supported(all_profiles(3), needs)
        proportions = cells @ (shown_as[:, None] == profiles).all(2)
        pairs = correlations[:, *np.triu_indices(3, 1)]
        return profiles, proportions, {"prevalence": proportions @ profiles, "correlation": pairs}
    slopes = rng.normal(*sampling.trait_slope_prior, 4 * np.prod(shape))
    slopes = slopes[slopes > 0][: np.prod(shape)].reshape(shape)
    intercepts = rng.normal(*sampling.trait_intercept_prior, shape)
    nodes, weights = np.polynomial.hermite_e.hermegauss(41)
    chances = expit(slopes[:, None] * nodes[:, None] + intercepts[:, None])
    given_trait = [
        np.where(profile, chances, 1 - chances)[..., is_open].prod(2)
        for profile, is_open in zip(profiles, ready(profiles, needs), strict=True)
    ]
    proportions = (given_trait @ weights / weights.sum()).T
    named = {"trait_slope": slopes, "trait_intercept": intercepts}
    return profiles, proportions, {"prevalence": proportions @ profiles, **named}
