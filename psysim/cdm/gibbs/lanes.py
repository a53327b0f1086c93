"""Arithmetic on 64 examinees at once, inside kernels.

A *word* is a uint64 that holds one yes or no for each of 64 examinees, and *lanes* hold one
32-bit number for each. Lanes take Python's operators, with each other or with plain numbers,
and `<` gives a word. They are LLVM's portable vectors, so they become whatever vector
instructions the processor has. Numba's own vectoriser cannot use a word as a mask.
"""

import operator
from collections.abc import Callable
from functools import partial
from math import factorial, log
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from psysim.numerics.jit import helper, kernel

WIDTH = 64
EVERYONE = np.uint64(2**WIDTH - 1)
NO_ONE = np.uint64(0)

Lanes = Any  # in annotations: the type exists only inside kernels

# These kernels allocate nothing, and counting references to their arrays would double their time.
lane_kernel = partial(kernel, _nrt=False)
inline = partial(helper, _nrt=False, forceinline=True)

# Each of these is called without its first argument, and gives a signature and the code to emit.
_instructions: Callable[[Callable], Callable[..., Any]] = intrinsic


class _LanesType(types.Type):
    def __init__(self, element: types.Number) -> None:
        self.element = element
        super().__init__(f"lanes({element})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


_FLOATS, _INTEGERS = _LanesType(types.float32), _LanesType(types.uint32)
_WORD, _MASK = ir.IntType(WIDTH), ir.VectorType(ir.IntType(1), WIDTH)


def _widen(context: Any, builder: Any, value: Any, given: Any, wanted: _LanesType) -> Any:
    """Return lanes as they are, and a plain number repeated in every lane."""
    if given == wanted:
        return value
    empty = context.get_value_type(wanted)(ir.Undefined)
    number = context.cast(builder, value, given, wanted.element)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(function: Callable, lanes: _LanesType, build: Callable, result: Any = None) -> None:
    """Let `function` take lanes on either side, as the instructions that `build` emits."""

    @type_callable(function)
    def _type(_context: Any) -> Callable:
        return lambda left, right: (result or lanes) if lanes in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(_widen(context, builder, *pair, lanes) for pair in pairs))

    for sides in (lanes, lanes), (lanes, types.Number), (types.Number, lanes):
        lower_builtin(function, *sides)(lower)


def _less(builder: Any, left: Any, right: Any) -> Any:
    return builder.fcmp_ordered("<", left, right)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _fused = partial(getattr(ir.IRBuilder, _instruction), flags=["contract"])
    _define(getattr(operator, _name), _FLOATS, _fused)
for _name, _instruction in {"add": "add", "xor": "xor", "lshift": "shl", "rshift": "lshr"}.items():
    _define(getattr(operator, _name), _INTEGERS, getattr(ir.IRBuilder, _instruction))
_define(operator.lt, _FLOATS, lambda b, x, y: b.bitcast(_less(b, x, y), _WORD), types.uint64)
_define(min, _FLOATS, lambda b, x, y: b.select(_less(b, x, y), x, y))
_define(max, _FLOATS, lambda b, x, y: b.select(_less(b, y, x), x, y))


def _row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Return the address of one row of a contiguous array that is 64 wide."""
    array, row = signature.args[:2]
    start = context.make_array(array)(context, builder, values[0]).data
    rows = builder.bitcast(start, context.get_value_type(_LanesType(array.dtype)).as_pointer())
    return builder.gep(rows, [context.cast(builder, values[1], row, types.intp)])


@_instructions
def load(_typing: Any, array: Any, row: Any) -> Any:
    """Return `array[row]` as lanes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row(context, builder, signature, values), align=4)

    return _LanesType(array.dtype)(array, row), build


@_instructions
def store(_typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    """Set `array[row]`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row(context, builder, signature, values), align=4)

    return types.none(array, row, _LanesType(array.dtype)), build


@_instructions
def where(_typing: Any, word: Any, yes: Any, no: Any) -> Any:
    """Return `yes` in the lanes whose bit is set in `word`, and `no` in the others."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], (yes, no), strict=True)
        choices = [_widen(context, builder, *pair, _FLOATS) for pair in pairs]
        return builder.select(builder.bitcast(values[0], _MASK), *choices)

    return _FLOATS(types.uint64, yes, no), build


@_instructions
def repeat(_typing: Any, number: Any) -> Any:
    """Return lanes that all hold one number."""
    return _FLOATS(number), lambda context, builder, _, values: _widen(
        context, builder, values[0], number, _FLOATS
    )


@_instructions
def reinterpret(_typing: Any, lanes: Any) -> Any:
    """Return the same bits as integers if they were floats, and as floats if integers."""
    other = _INTEGERS if lanes == _FLOATS else _FLOATS
    return other(lanes), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(other)
    )


@_instructions
def count(_typing: Any, word: Any) -> Any:
    """Return the number of examinees for whom a word says yes."""
    return types.int64(types.uint64), lambda _context, builder, _, values: builder.ctpop(values[0])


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
    value = _TAYLOR[0] * rest + _TAYLOR[1]
    for coefficient in _TAYLOR[2:]:
        value = value * rest + coefficient
    return reinterpret(reinterpret(value) + (reinterpret(rounded) << 23))


@inline
def split(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return m in [1, 2) and the whole number n with x = m 2ⁿ, for positive x."""
    bits = reinterpret(x)
    exponent = reinterpret((bits >> 23) ^ _BITS_OF_2_TO_23) - (2**23 + 127)
    return reinterpret((bits << 9 >> 9) ^ BITS_OF_1), exponent


def rows(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Return zeros of shape (*shape, 64), aligned so that no vector straddles two cache lines."""
    size = int(np.prod(shape)) * WIDTH
    space: np.ndarray = np.zeros(size + WIDTH, dtype)
    start = -space.ctypes.data % 64 // space.itemsize
    return space[start : start + size].reshape(*shape, WIDTH)


def to_words(flags: np.ndarray) -> np.ndarray:
    """Return booleans whose last axis is examinees as words. The last word is filled with no."""
    octets = np.packbits(flags, axis=-1, bitorder="little")
    padding = [(0, 0)] * (flags.ndim - 1) + [(0, -octets.shape[-1] % 8)]
    return np.ascontiguousarray(np.pad(octets, padding)).view(np.uint64)
