"""The mean μ and covariance Σ of the latent normal variables z, and the priors that they learn.

    Σ ~ inverse Wishart(n + K − 1, n R), where R has ρ everywhere off its diagonal;
    μ_k ~ N(m, τ²).

The correlations are so drawn toward one common value, with the weight of n examinees, and the
prevalences toward one another. The data choose ρ, n, m and τ. The answers do not depend on the
scale of any z_k, which only the prior sets.
"""

from math import copysign, exp, inf, lgamma, log, sqrt
from typing import NamedTuple

import numpy as np

from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.gibbs.variates import draw_normal_family, log_gamma, new_stream, normal, uniform
from psysim.cdm.gibbs.words import inline, lane_kernel
from psysim.numerics.jit import helper
from psysim.numerics.triangular import cholesky, multiply_transposed, solve, solve_transposed

_GREATEST_COMMON = 0.95  # share of the way from 0 to a singular R, on either side
_COMMON, _WEIGHT, _CENTRE, _CLOSENESS = range(4)  # ρ, n, m and 1 / τ²
_WALK_STEPS = 3


class LatentNormal(NamedTuple):
    """One chain's μ and Σ, what they depend on, and working space."""

    mean: np.ndarray
    precision: np.ndarray  # Σ⁻¹
    root: np.ndarray  # the lower triangular B with Bᵀ B = Σ⁻¹
    scales: np.ndarray  # by which each z_k is still to be multiplied
    learnt: np.ndarray  # ρ, n, m and 1 / τ²
    priors: np.ndarray  # rows: the range of n, the normal prior on m, the Gamma prior on 1 / τ²
    level_scale: float  # of the Cauchy prior on m
    persons: int
    sums: np.ndarray  # Σ (z − μ) over examinees
    scatter: np.ndarray  # the lower triangle of Σ (z − μ)(z − μ)ᵀ
    ones: np.ndarray
    work: np.ndarray
    stream: np.ndarray


def new_latent_normal(
    attributes: int, persons: int, sampling: Sampling, rng: np.random.Generator
) -> LatentNormal:
    weight = np.exp(rng.uniform(*np.log(sampling.correlation_weight)))
    priors = sampling.correlation_weight, sampling.latent_mean_prior, sampling.latent_spread_prior
    return LatentNormal(
        rng.uniform(-0.5, 0.5, attributes),
        np.eye(attributes),
        np.eye(attributes),
        np.ones(attributes),
        np.array([rng.uniform(0, 0.7), weight, 0, 1]),
        np.array(priors, float),
        float(sampling.latent_mean_prior[1]),
        persons,
        np.zeros(attributes),
        np.zeros((attributes, attributes)),
        np.ones(attributes),
        np.zeros((attributes, attributes)),
        new_stream(rng),
    )


@lane_kernel
def draw_latent_normal(state: LatentNormal, reflected: bool) -> None:
    """Update Σ and μ given z. A plain iteration also updates the scales and the priors."""
    if not reflected:
        _draw_scales(state)
        _draw_target(state)
        _draw_level_sd(state)
    draw_normal_family(
        state.mean, state.ones, state.priors[1:], state.stream, state.learnt[_CENTRE:], reflected
    )
    _draw_precision(state, reflected)
    _draw_mean(state, reflected)


@inline
def _draw_scales(state: LatentNormal) -> None:
    """Stretch each z_k along with μ_k and Σ, by a Metropolis step (Liu and Sabatti, 2000)."""
    attributes, precision = len(state.mean), state.precision
    common, weight, centre, closeness = state.learnt
    for k in range(attributes):
        others = -precision[k, k]
        for j in range(attributes):
            others += precision[k, j]
        step = 1.7 * normal(state.stream) / sqrt(weight * (1 + precision[k, k]) + attributes)
        scale, mean = exp(step), state.mean[k]
        gain = (2 - weight - attributes) * step
        gain -= weight * (precision[k, k] * (scale**-2 - 1) / 2 + common * others * (1 / scale - 1))
        gain -= closeness * ((scale * mean - centre) ** 2 - (mean - centre) ** 2) / 2
        if log(uniform(state.stream)) < gain:
            state.scales[k] *= scale
            state.mean[k] *= scale
            state.sums[k] *= scale
            for j in range(attributes):
                precision[k, j] /= scale
                precision[j, k] /= scale
                state.scatter[k, j] *= scale
                state.scatter[j, k] *= scale


@helper(_nrt=False)
def _factor_posterior(state: LatentNormal, common: float, weight: float) -> None:
    """Put the Cholesky factor of n R + scatter into the working space."""
    for k in range(len(state.mean)):
        for j in range(k + 1):
            state.work[k, j] = state.scatter[k, j] + weight * (1.0 if j == k else common)
    cholesky(state.work)


@inline
def _draw_target(state: LatentNormal) -> None:
    """Move ±√|ρ| and log n, whose priors are flat, by Metropolis steps with Σ integrated out."""
    attributes, stream, density = len(state.mean), state.stream, -inf
    for step in range(_WALK_STEPS + 1):
        common, weight = state.learnt[_COMMON], state.learnt[_WEIGHT]
        if step:
            size = 4 * 8 ** -uniform(stream) / sqrt(attributes)
            root = copysign(sqrt(abs(common)), common) + size * normal(stream) / 8
            common = root * abs(root)
            weight *= exp(size * normal(stream))
        least, most = state.priors[0]
        if not (
            max(common, -common * (attributes - 1)) <= _GREATEST_COMMON and least <= weight <= most
        ):
            continue
        _factor_posterior(state, common, weight)
        freedom = weight + attributes - 1
        volume = (attributes - 1) * log(1 - common) + log(1 + (attributes - 1) * common)
        proposed = freedom / 2 * (volume + attributes * log(weight))
        for k in range(attributes):
            proposed += lgamma((freedom + state.persons - k) / 2) - lgamma((freedom - k) / 2)
            proposed -= (freedom + state.persons) * log(state.work[k, k])
        if log(uniform(stream)) < proposed - density:
            state.learnt[_COMMON], state.learnt[_WEIGHT], density = common, weight, proposed


@inline
def _draw_level_sd(state: LatentNormal) -> None:
    """A Cauchy prior on m is a normal one whose precision has a Gamma prior. Draw its SD.

    The added precision of 1 thins the far tails, where a chain would be lost for long.
    """
    distance = state.learnt[_CENTRE] - state.priors[1, 0]
    squares = state.level_scale**2 + distance**2
    state.priors[1, 1] = (1 - 2 * log(uniform(state.stream)) / squares) ** -0.5


@inline
def _draw_precision(state: LatentNormal, reflected: bool) -> None:
    """Update Σ⁻¹ through Bartlett's decomposition of its Wishart conditional.

    With L Lᵀ = n R + scatter, the entries of B L are independent: standard normal below the
    diagonal, and χ on it.
    """
    attributes, root, lower = len(state.mean), state.root, state.work
    _factor_posterior(state, state.learnt[_COMMON], state.learnt[_WEIGHT])
    for k in range(attributes):
        row, freedom = root[k], state.learnt[_WEIGHT] + state.persons + k
        if reflected:
            multiply_transposed(lower, row, k + 1)
            for j in range(k):
                row[j] = -row[j]
            old, new = row[k], 2 * sqrt(freedom - 1) - row[k]
            gain = (freedom - 1) * log(new / old) - (new * new - old * old) / 2 if new > 0 else -inf
            row[k] = new if log(uniform(state.stream)) < gain else old
        else:
            for j in range(k):
                row[j] = normal(state.stream)
            row[k] = sqrt(2 * exp(log_gamma(state.stream, freedom / 2)))
        solve_transposed(lower, row, k + 1)
    for k in range(attributes):
        for j in range(attributes):
            state.precision[k, j] = 0
        for later in range(k, attributes):
            for j in range(later + 1):
                state.precision[k, j] += root[later, k] * root[later, j]


@inline
def _draw_mean(state: LatentNormal, reflected: bool) -> None:
    """Update μ, whose conditional is normal with the precision N Σ⁻¹ + I / τ²."""
    attributes, lower, closeness = len(state.mean), state.work, state.learnt[_CLOSENESS]
    step = state.scatter[0]  # spent until the next sweep
    for k in range(attributes):
        step[k] = closeness * (state.learnt[_CENTRE] - state.mean[k])
        for j in range(attributes):
            step[k] += state.precision[k, j] * state.sums[j]
            lower[k, j] = state.persons * state.precision[k, j]
        lower[k, k] += closeness
    cholesky(lower)
    solve(lower, step, attributes)
    for k in range(attributes):
        step[k] += step[k] if reflected else normal(state.stream)
    solve_transposed(lower, step, attributes)
    for k in range(attributes):
        state.mean[k] += step[k]
