"""Random variates inside kernels.

Handing a NumPy generator to a kernel takes 5 µs, a large share of an iteration. So each chain
seeds two small generators from its NumPy one: a `stream` for single numbers, and `lane_streams`.
"""

from math import cos, exp, log, pi, sqrt

import numpy as np

from psysim.cdm.gibbs.words import BITS_OF_1, inline, reinterpret, where
from psysim.numerics.hashing import draw_key, mix
from psysim.numerics.jit import helper
from psysim.numerics.lanes import Lanes, load, rows, store

_BELOW_ONE = 1 - 2.0**-24


def new_stream(rng: np.random.Generator) -> np.ndarray:
    """Return a SplitMix64 key and the number of its outputs used."""
    return np.array([draw_key(rng), 0])


def new_lane_streams(rng: np.random.Generator) -> np.ndarray:
    """Return the states of 64 xoshiro128+ generators."""
    states = rows(4, np.uint32)
    states[:] = rng.integers(1, 1 << 32, states.shape)
    return states


@inline
def uniform(stream: np.ndarray) -> float:
    """Draw from the open interval (0, 1)."""
    stream[1] += 1
    return (np.int64(mix(stream[0], stream[1]) >> np.uint64(12)) + 0.5) * 2.0**-52


@inline
def normal(stream: np.ndarray) -> float:
    """Draw from N(0, 1) (Box and Muller, 1958)."""
    return sqrt(-2 * log(uniform(stream))) * cos(2 * pi * uniform(stream))


@helper(_nrt=False)
def log_gamma(stream: np.ndarray, shape: float) -> float:
    """Draw the logarithm of a Gamma variate (Marsaglia and Tsang, 2000), which tiny shapes need."""
    boost = log(uniform(stream)) / shape if shape < 1 else 0.0
    d = (shape + 1 if shape < 1 else shape) - 1 / 3
    while True:
        x = normal(stream)
        root = 1 + x / sqrt(9 * d)
        if root > 0:
            v, u = root * root * root, uniform(stream)
            if u < 1 - 0.0331 * x * x * x * x or log(u) < x * x / 2 + d * (1 - v + log(v)):
                return log(d * v) + boost


@helper(_nrt=False)
def draw_normal_family(
    values: np.ndarray,
    weights: np.ndarray,
    priors: np.ndarray,
    stream: np.ndarray,
    family: np.ndarray,
    reflected: bool,
) -> None:
    """Update the mean and precision of the normal family that some values come from.

    `priors` has the mean and SD of the former, and the Gamma shape and rate of the latter. Each
    value's weight multiplies its precision. A reflection only mirrors the mean.
    """
    (expected, sd), (shape, rate) = priors[0], priors[1]
    precision, weighted = sd**-2, expected / sd**2
    for at in range(len(values)):
        precision += weights[at] * family[1]
        weighted += weights[at] * family[1] * values[at]
    if reflected:
        family[0] = 2 * weighted / precision - family[0]
        return
    family[0] = weighted / precision + normal(stream) / sqrt(precision)
    for at in range(len(values)):
        rate += weights[at] * (values[at] - family[0]) ** 2 / 2
    family[1] = exp(log_gamma(stream, shape + len(values) / 2)) / rate


@inline
def uniform_lanes(states: np.ndarray) -> Lanes:
    """Draw from (0, 1) in steps of 2⁻²³, by xoshiro128+ (Blackman and Vigna, 2021)."""
    a, b, c, d = load(states, 0), load(states, 1), load(states, 2), load(states, 3)
    bits = a + d
    c, d = c ^ a, d ^ b
    store(states, 0, a ^ d)
    store(states, 1, b ^ c)
    store(states, 2, c ^ (b << 9))
    store(states, 3, (d << 11) ^ (d >> 21))
    return reinterpret((bits >> 9) ^ BITS_OF_1) - _BELOW_ONE


@inline
def odds_factor(states: np.ndarray, was: np.uint64, reflected: bool) -> Lanes:
    """Draw a factor, such that an attribute is mastered where its odds times the factor exceed 1.

    A reflection leaves the state that it `was` in as often as those odds allow (Liu, 1996).
    """
    draw = uniform_lanes(states)
    return where(was, draw, 1 / draw) if reflected else (1 - draw) / draw
