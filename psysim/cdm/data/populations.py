"""Populations of attribute profiles. Drawing from one never lists all 2^K."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from psysim.cdm.models.hierarchy import (
    AllowedProfiles,
    Hierarchy,
    allowed_profiles,
    prerequisites,
    supported,
)
from psysim.cdm.models.links import Curve, logistic
from psysim.cdm.models.profiles import all_profiles, pack
from psysim.protocol import Settings
from psysim.protocol.conditions import When
from psysim.protocol.keywords import with_keywords
from psysim.support import clock
from psysim.support.errors import InputError

PopulationKind = Literal["uniform", "independent", "correlated", "clustered", "higher-order"]
Share = Annotated[float, Field(gt=0, lt=1)]
Correlation = Annotated[float, Field(ge=-1, le=1)]

_CORRELATES = When(
    "population: correlated or clustered, or no population", population=("correlated", "clustered")
)
_HAS_PAIRS = When(
    "more attributes than clusters",
    lambda attribute_count, clusters: attribute_count > (clusters or 1),
)


class Population(Settings):
    """How mastery is spread among examinees."""

    population: PopulationKind | None = None
    """`uniform`: every allowed profile is as likely. `independent`, `correlated`, `clustered`:
    an attribute is mastered where a normal variable passes a threshold. `higher-order`: attributes
    are independent given a normal trait, with a logistic link. By default `uniform`, or what
    `correlation` or `prevalence` imply."""
    correlation: Annotated[
        Correlation | tuple[tuple[Correlation, ...], ...] | None,
        _CORRELATES,
        _HAS_PAIRS,
    ] = None
    """Of the normal variables: one number (0.7 unless given), or a whole matrix. In a `clustered`
    population, inside each cluster."""
    clusters: Annotated[int, When(population="clustered")] = Field(3, ge=1)
    """The number of independent clusters of neighbouring attributes."""
    prevalence: Share | tuple[Share, ...] = 0.5
    """The share who master an attribute: one number, or one for each."""
    trait_slope: Annotated[float, Field(ge=0, le=10), When(population="higher-order")] = 1.5
    """The slope of each attribute's log-odds on the trait."""
    hierarchy: Hierarchy | None = None
    """`linear`, `convergent`, `divergent`, or pairs of [prerequisite, attribute]. Unless the
    population is `uniform`, an attribute drawn without its prerequisites is not mastered."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if isinstance(rows := self.correlation, tuple):
            if not rows or any(len(row) != len(rows) for row in rows):
                raise ValueError("correlation: a matrix must be square")
            if not np.allclose(rows, np.transpose(rows)) or not np.allclose(np.diag(rows), 1):
                raise ValueError("correlation: a matrix must be symmetric, with 1 on its diagonal")
        if self.correlation and self.kind not in {"correlated", "clustered"}:
            raise ValueError(f"the population {self.kind!r} takes no correlation")
        if self.prevalence != 0.5 and self.kind == "uniform":
            raise ValueError("the population 'uniform' takes no prevalence; use 'independent'")
        return self

    @property
    def kind(self) -> PopulationKind:
        if self.population:
            return self.population
        if self.correlation is not None:
            return "correlated"
        return "uniform" if self.prevalence == 0.5 else "independent"

    @property
    def correlation_or_default(self) -> float | tuple[tuple[float, ...], ...]:
        return 0.7 if self.correlation is None else self.correlation

    def implied_settings(self) -> dict[str, Any]:
        return {"population": self.kind, "correlation": self.correlation_or_default}


@with_keywords(Population)
def draw_profiles(
    rng: np.random.Generator | int,
    population: PopulationKind | Population,
    attributes: Sequence[str],
    persons: int,
    **options: Any,
) -> np.ndarray:
    """Draw the attribute profiles of a sample of persons.

    Parameters
    ----------
    rng
        The source of random numbers.
    population
        `uniform`, `independent`, `correlated`, `clustered` or `higher-order`; or a study's
        settings, in place of the keywords.
    attributes
        The attributes' names, such as `q.attributes`.
    persons
        The size of the sample.

    Returns
    -------
    numpy.ndarray
        Persons × attributes, true where mastered.

    Examples
    --------
    >>> draw_profiles(np.random.default_rng(1), "correlated", ["A", "B"], 50, correlation=0.5).shape
    (50, 2)
    """
    rng = np.random.default_rng(rng)
    if options or not isinstance(population, Population):
        population = Population.checked({"population": population} | options)
    count, needs = len(attributes), prerequisites(population.hierarchy, attributes)
    if population.kind == "uniform" and needs.any():
        return AllowedProfiles(needs).draw(rng, persons)
    if population.kind in {"uniform", "independent"}:
        profiles = rng.random((persons, count)) < _prevalences(population, count)
    elif population.kind == "higher-order":
        chances = _given_trait(population, count, rng.normal(size=persons))
        profiles = rng.random((persons, count)) < chances
    else:
        root = np.linalg.cholesky(_correlations(population, count))
        profiles = rng.normal(size=(persons, count)) @ root.T < _thresholds(population, count)
    return supported(profiles, needs) if needs.any() else profiles


@lru_cache(maxsize=8)
@clock.paused()
def profile_probabilities(population: Population, attributes: tuple[str, ...]) -> np.ndarray:
    """Return the probability of each of the 2^K profiles, by code."""
    count, needs = len(attributes), prerequisites(population.hierarchy, attributes)
    if population.kind == "uniform":
        weights = np.bincount(pack(allowed_profiles(needs)).astype(int), minlength=1 << count)
    else:
        drawn = mix_independent(*_as_mixture(population, count))
        kept = pack(supported(all_profiles(count), needs)).astype(int)
        weights = np.bincount(kept, drawn, 1 << count)
    probabilities = weights / weights.sum()
    probabilities.flags.writeable = False
    return probabilities


def trait_grid(points: int) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced values of a standard normal trait, and their weights."""
    traits = np.linspace(-6, 6, points)
    density = np.exp(-0.5 * traits**2)
    return traits, density / density.sum()


def independent_profiles(chances: np.ndarray) -> np.ndarray:
    """Return rows × 2^K profile probabilities, from rows × K chances of independent attributes."""
    table = np.ones((len(chances), 1))
    for chance in chances.T[:, :, None]:
        table = np.concatenate([table * (1 - chance), table * chance], axis=1)
    return table


def mix_independent(chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted sum of `independent_profiles`, from two tables of half the width."""
    half = chances.shape[1] // 2
    low, high = independent_profiles(chances[:, :half]), independent_profiles(chances[:, half:])
    return ((high.T * weights) @ low).ravel()


def _as_mixture(population: Population, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return chances of mastery at points given which attributes are independent, and weights."""
    if population.kind == "independent":
        return _prevalences(population, count)[None], np.ones(1)
    traits, weights = trait_grid(241)
    if population.kind == "higher-order":
        return _given_trait(population, count, traits), weights

    chances, factors = normal_mixture(
        _thresholds(population, count), _correlations(population, count)
    )
    if factors <= 1:
        return chances(traits[:, None][:, :factors]), weights
    from scipy.stats import qmc

    points = qmc.MultivariateNormalQMC(np.zeros(factors), rng=0).random(1 << 13)
    return chances(points), np.full(len(points), 1 / len(points))


def normal_mixture(thresholds: np.ndarray, correlations: np.ndarray) -> tuple[Curve, int]:
    """Return the chances of mastery as a function of standard normal factors, and their number.

    The least eigenvalue is noise of each attribute's own; the rest comes from common factors.
    """
    from scipy.special import ndtr

    values, vectors = np.linalg.eigh(correlations)
    common = values - values[0] > 1e-9
    loadings = vectors[:, common] * np.sqrt(values[common] - values[0])
    noise = np.sqrt(values[0])
    return lambda points: ndtr((thresholds - points @ loadings.T) / noise), int(common.sum())


def _prevalences(population: Population, count: int) -> np.ndarray:
    if isinstance(population.prevalence, tuple) and len(population.prevalence) != count:
        raise InputError(
            f"prevalence: {len(population.prevalence)} values, but there are {count} attributes."
        )
    return np.broadcast_to(population.prevalence, count)


def _thresholds(population: Population, count: int) -> np.ndarray:
    return np.array([NormalDist().inv_cdf(share) for share in _prevalences(population, count)])


def _given_trait(population: Population, count: int, traits: np.ndarray) -> np.ndarray:
    return logistic(population.trait_slope * traits[:, None] + _intercepts(population, count))


@lru_cache(maxsize=8)
def _intercepts(population: Population, count: int) -> np.ndarray:
    """Return the intercepts at which a higher-order population has the wanted prevalences."""
    traits, weights = trait_grid(241)
    candidates = np.linspace(-40, 40, 4001)
    reached = logistic(candidates[:, None] + population.trait_slope * traits) @ weights
    return np.interp(_prevalences(population, count), reached, candidates)


def _correlations(population: Population, count: int) -> np.ndarray:
    given = np.array(population.correlation_or_default)
    if given.ndim and len(given) != count:
        raise InputError(f"correlation: {len(given)} rows, but there are {count} attributes.")
    matrix = np.where(np.eye(count), 1.0, given)
    if population.kind == "clustered":
        cluster = np.arange(count) * population.clusters // count
        matrix *= cluster[:, None] == cluster
    if np.linalg.eigvalsh(matrix)[0] < 1e-8:
        raise InputError(
            f"correlation: no {count} distinct variables have these correlations "
            "(the matrix is not positive definite)."
        )
    return matrix
