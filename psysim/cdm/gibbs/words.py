"""Arithmetic on 64 examinees at once, inside kernels.

A *word* is a uint64 that holds one yes or no for each of 64 examinees, and lanes hold one 32-bit
number for each. A comparison makes a word from lanes, and `where` picks between lanes by a word.
"""

import operator
from functools import partial
from math import factorial, log
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function

from psysim.numerics.jit import helper, kernel
from psysim.numerics.lanes import FLOATS, INTEGERS, Lanes, define, instructions, spread, widen

WIDTH = 64
EVERYONE = np.uint64(2**WIDTH - 1)
NO_ONE = np.uint64(0)
_WORD, _MASK = ir.IntType(WIDTH), ir.VectorType(ir.IntType(1), WIDTH)

# These kernels allocate nothing, so they need not count references to their many arrays.
lane_kernel = partial(kernel, _nrt=False)
inline = partial(helper, _nrt=False, forceinline=True)


def _less(builder: Any, left: Any, right: Any) -> Any:
    return builder.fcmp_ordered("<", left, right)


define(operator.lt, FLOATS, lambda b, x, y: b.bitcast(_less(b, x, y), _WORD), types.uint64)
define(operator.gt, FLOATS, lambda b, x, y: b.bitcast(_less(b, y, x), _WORD), types.uint64)
define(min, FLOATS, lambda b, x, y: b.select(_less(b, x, y), x, y))
define(max, FLOATS, lambda b, x, y: b.select(_less(b, y, x), x, y))


@instructions
def where(_typing: Any, word: Any, yes: Any, no: Any) -> Any:
    """Return `yes` in the lanes whose bit is set in `word`, and `no` in the others."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], (yes, no), strict=True)
        choices = [widen(context, builder, *pair, FLOATS) for pair in pairs]
        return builder.select(builder.bitcast(values[0], _MASK), *choices)

    return FLOATS(types.uint64, yes, no), build


@instructions
def reinterpret(_typing: Any, lanes: Any) -> Any:
    """Return the same bits as integers if they were floats, and as floats if integers."""
    other = INTEGERS if lanes == FLOATS else FLOATS
    return other(lanes), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(other)
    )


@instructions
def sqrt(_typing: Any, lanes: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        return builder.call(
            get_or_insert_function(builder.module, kind, "llvm.sqrt.v64f32"), values
        )

    return FLOATS(lanes), build


@instructions
def count(_typing: Any, word: Any) -> Any:
    """Return the number of examinees for whom a word says yes."""
    return types.int64(types.uint64), lambda _context, builder, _, values: builder.ctpop(values[0])


@inline
def repeat(number: float) -> Lanes:
    return spread(np.float32(number))


@inline
def polynomial(coefficients: tuple, x: Lanes) -> Lanes:
    """Evaluate by Horner's rule. The highest power comes first."""
    value = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        value = value * x + coefficient
    return value


EXP_LIMIT = 60.0  # keeps products of the result clear of overflow and of slow subnormal numbers
BITS_OF_1, _BITS_OF_2_TO_23 = 0x3F800000, 0x4B000000  # as float32
_LOG2_E = 1 / log(2)
_ROUNDER = 1.5 * 2**23  # adding it rounds a float32 to an integer, which lands in the low bits
_TAYLOR = tuple(log(2) ** power / factorial(power) for power in range(6, -1, -1))


@inline
def exp(x: Lanes) -> Lanes:
    """Return eˣ to float32 precision, for x held within ±60: 2ⁿ times a polynomial for the rest."""
    power = max(min(x, EXP_LIMIT), -EXP_LIMIT) * _LOG2_E
    rounded = power + _ROUNDER
    rest = power - (rounded - _ROUNDER)
    value = polynomial(_TAYLOR, rest)
    return reinterpret(reinterpret(value) + (reinterpret(rounded) << 23))


@inline
def split(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return m in [1, 2) and the whole number n with x = m 2ⁿ, for positive x."""
    bits = reinterpret(x)
    exponent = reinterpret((bits >> 23) ^ _BITS_OF_2_TO_23) - (2**23 + 127)
    return reinterpret((bits << 9 >> 9) ^ BITS_OF_1), exponent


def to_words(flags: np.ndarray) -> np.ndarray:
    """Return booleans whose last axis is examinees as words. The last word is filled with no."""
    octets = np.packbits(flags, axis=-1, bitorder="little")
    padding = [(0, 0)] * (flags.ndim - 1) + [(0, -octets.shape[-1] % 8)]
    return np.ascontiguousarray(np.pad(octets, padding)).view(np.uint64)


def from_words(words: np.ndarray) -> np.ndarray:
    """Undo `to_words`, but for the filling."""
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=-1, bitorder="little").view(bool)
