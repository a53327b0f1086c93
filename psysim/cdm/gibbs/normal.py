"""The normal distribution function and its inverse, for 64 examinees at once.

Each is a polynomial through Chebyshev points, right to about 10⁻⁶.
"""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from psysim.cdm.gibbs.words import exp, inline, polynomial, split, sqrt, where
from psysim.numerics.lanes import Lanes

FARTHEST = 9.0  # standard deviations; beyond them, a tail's mass counts as it does there


def _interpolated(function: Callable[[float], float], low: float, high: float) -> tuple:
    series = Chebyshev.interpolate(np.vectorize(function), 7, [low, high])
    return tuple(float(np.float32(term)) for term in series.convert(kind=Polynomial).coef[::-1])


def _scaled_tail(t: float) -> float:
    x = (1 / t - 1) / 0.3
    return math.erfc(x / math.sqrt(2)) / 2 * math.exp(x * x / 2) / t


def _shortfall(t: float) -> float:
    radius = 1 / t - 2
    return radius + NormalDist().inv_cdf(math.exp(-radius * radius / 2))


_TAIL = _interpolated(_scaled_tail, 1 / (1 + 0.3 * FARTHEST), 1)
_SHORTFALL = _interpolated(_shortfall, 1 / 14, 1 / (2 + math.sqrt(math.log(4))))
_LOG = _interpolated(lambda offset: math.log(1.5 + offset), -0.5, 0.5)


@inline
def log(x: Lanes) -> Lanes:
    mantissa, exponent = split(x)
    return exponent * math.log(2) + polynomial(_LOG, mantissa - 1.5)


@inline
def tails(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return Φ(x) and 1 − Φ(x), each with a small relative error."""
    distance = min(max(x, 0 - x), FARTHEST)
    t = 1 / (distance * 0.3 + 1)
    beyond = exp(distance * distance * -0.5) * t * polynomial(_TAIL, t)
    return where(x < 0, beyond, 1 - beyond), where(x < 0, 1 - beyond, beyond)


@inline
def _distance(radius: Lanes) -> Lanes:
    """Return the x whose upper tail has the mass exp(−radius² / 2), for lanes or one number."""
    return radius - polynomial(_SHORTFALL, 1 / (radius + 2))


@inline
def quantiles(mass: Lanes) -> Lanes:
    """Return Φ⁻¹(mass)."""
    distance = _distance(sqrt(log(max(min(mass, 1 - mass), 1e-30)) * -2))
    return where(mass < 0.5, 0 - distance, distance)


@inline
def quantile(mass: float) -> float:
    return math.copysign(_distance(math.sqrt(-2 * math.log(min(mass, 1 - mass)))), mass - 0.5)
