"""The item models at one ability, for kernels. `parameters` is `Bank.parameters`."""

from functools import partial
from typing import get_args

import numpy as np

from psysim.irt.bank import Bank, ItemModel
from psysim.numerics.jit import VECTORISE, helper, kernel

MODELS = get_args(ItemModel)
LOGISTIC, GRM, GPCM = range(len(MODELS))

# These allocate nothing, and counting references to their arrays would double their time.
lean_kernel = partial(kernel, _nrt=False, fastmath=VECTORISE | {"nnan"})
inline = partial(helper, _nrt=False, forceinline=True, fastmath={"contract", "nnan"})

_LOG2_E = 1 / np.log(2)
_ROUNDER = 1.5 * 2**52  # adding it rounds to an integer, which lands in the low bits
_POWER_OF_TWO = np.polynomial.Chebyshev.interpolate(np.exp2, 8, domain=[-0.5, 0.5])
_C = tuple(_POWER_OF_TWO.convert(kind=np.polynomial.Polynomial).coef.tolist())
_LIMIT = 170.0  # the fourth power of such an exponential is still a normal number


@inline
def exp(x: float) -> float:
    """Return eˣ to twelve digits, with x held within ±170. Unlike libm's, it vectorises."""
    power = x if x > -_LIMIT else -_LIMIT
    power = power if power < _LIMIT else _LIMIT
    rounded = power * _LOG2_E + _ROUNDER
    r = power * _LOG2_E - (rounded - _ROUNDER)
    r2 = r * r
    low = _C[0] + _C[1] * r + (_C[2] + _C[3] * r) * r2
    high = _C[4] + _C[5] * r + (_C[6] + _C[7] * r + _C[8] * r2) * r2
    bits = np.float64(low + high * (r2 * r2)).view(np.int64)
    return np.int64(bits + (np.float64(rounded).view(np.int64) << 52)).view(np.float64)


@inline
def logistic_information(parameters: np.ndarray, item: int, theta: float) -> float:
    """Return P′² / (P(1 − P)), arranged to need one division."""
    slope, c, d = parameters[0, item], parameters[1, item], parameters[2, item]
    odds = exp(slope * (parameters[4, item] - theta))
    rise, whole = slope * (d - c) * odds, 1 + odds
    return rise * rise / (whole * whole * (d + c * odds) * (1 - d + (1 - c) * odds))


@inline
def line_up(parameters: np.ndarray, item: int, theta: float, queue: np.ndarray, place: int) -> None:
    """Copy a logistic item into a column of `queue`, with θ in row 3, which it does not need.

    A loop over the queue then vectorises, as one over scattered items would not.
    """
    queue[0, place], queue[1, place] = parameters[0, item], parameters[1, item]
    queue[2, place], queue[4, place] = parameters[2, item], parameters[4, item]
    queue[3, place] = theta


@helper(_nrt=False)
def _graded_at_least(parameters: np.ndarray, item: int, theta: float, score: int) -> float:
    return 1 / (1 + exp(parameters[0, item] * (parameters[3 + score, item] - theta)))


@helper(_nrt=False)
def _credit_mode(parameters: np.ndarray, item: int, theta: float) -> tuple[int, float]:
    """Return the likeliest score of a partial-credit item, and its exponent."""
    mode, exponent, highest = 0, 0.0, 0.0
    for score in range(1, int(parameters[3, item]) + 1):
        exponent += parameters[0, item] * (theta - parameters[3 + score, item])
        if exponent > highest:
            mode, highest = score, exponent
    return mode, highest


@helper(_nrt=False)
def polytomous_information(model: int, parameters: np.ndarray, item: int, theta: float) -> float:
    """Return Σ P′²/P: s²·Σ P_k(1 − P*_k − P*_k+1)² if graded, s²·Var(X) for partial credit."""
    slope, top = parameters[0, item], int(parameters[3, item])
    if model == GRM:
        total, above = 0.0, 1.0
        for score in range(1, top + 2):
            below = _graded_at_least(parameters, item, theta, score) if score <= top else 0.0
            total += (above - below) * (1 - above - below) * (1 - above - below)
            above = below
        return slope * slope * total
    mode, highest = _credit_mode(parameters, item, theta)
    exponent, total, first, second = -highest, 0.0, 0.0, 0.0
    for score in range(top + 1):
        if score:
            exponent += slope * (theta - parameters[3 + score, item])
        weight = exp(exponent)
        total += weight
        first += weight * (score - mode)
        second += weight * (score - mode) * (score - mode)
    return slope * slope * (second - first * first / total) / total


@inline
def item_information(model: int, parameters: np.ndarray, item: int, theta: float) -> float:
    if model == LOGISTIC:
        return logistic_information(parameters, item, theta)
    return polytomous_information(model, parameters, item, theta)


@inline
def draw_score(model: int, parameters: np.ndarray, item: int, theta: float, chance: float) -> int:
    """Return the highest score k with P(X ≥ k) > `chance`."""
    slope, top = parameters[0, item], int(parameters[3, item])
    if model == LOGISTIC:
        odds = exp(slope * (parameters[4, item] - theta))
        return int(chance * (1 + odds) < parameters[2, item] + parameters[1, item] * odds)
    score = 0
    if model == GRM:
        for step in range(1, top + 1):
            score += chance < _graded_at_least(parameters, item, theta, step)
        return score
    exponent = -_credit_mode(parameters, item, theta)[1]
    total = exp(exponent)
    for step in range(1, top + 1):
        exponent += slope * (theta - parameters[3 + step, item])
        total += exp(exponent)
    at_least = 0.0
    for step in range(top, 0, -1):
        at_least += exp(exponent)
        score += chance * total < at_least
        exponent -= slope * (theta - parameters[3 + step, item])
    return score


@lean_kernel
def _tabulate_information(
    model: int, parameters: np.ndarray, theta: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(theta)):
        ability = theta[row]
        if model == LOGISTIC:  # a loop of its own, so that it vectorises
            for item in range(out.shape[1]):
                out[row, item] = logistic_information(parameters, item, ability)
        else:
            for item in range(out.shape[1]):
                out[row, item] = polytomous_information(model, parameters, item, ability)


def information(bank: Bank, theta: np.ndarray) -> np.ndarray:
    """Return Fisher information, as abilities × items."""
    theta = np.array(theta, dtype=float, ndmin=1)
    out = np.empty((len(theta), len(bank.items)))
    _tabulate_information(MODELS.index(bank.model), bank.parameters, theta, out)
    return out


@lean_kernel
def sum_information(
    model: int,
    parameters: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    active: np.ndarray,
    count: int,
    theta: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set `out` to the information, at `theta`, of each active examinee's answered items."""
    for place in range(len(active)):
        row, total = active[place], 0.0
        for position in range(count):
            if scores[row, position] >= 0:
                total += item_information(model, parameters, items[row, position], theta[row])
        out[place] = total
