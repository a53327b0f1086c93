"""Sixteen doubles as one value inside a kernel, which LLVM maps to the CPU's vector registers.

The E-step multiplies a handful of short rows chosen by index. Loop vectorisation cannot keep
such a product in registers; this type does. Nothing here checks bounds.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("psysim.cdm.lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def rows(count: int) -> np.ndarray:
    """Return count × WIDTH zeros that start on a cache line."""
    memory = np.zeros(count * WIDTH + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + count * WIDTH].reshape(count, WIDTH)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(table.data, _VECTOR.as_pointer()), [row])


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, WIDTH), order))


@intrinsic
def load(_typing: Any, table: Any, row: Any) -> Any:
    """Return a row of a contiguous table that is WIDTH doubles wide."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LANES(table, row), generate


@intrinsic
def store(_typing: Any, table: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(table, row, lanes), generate


@intrinsic
def spread(_typing: Any, _number: Any) -> Any:
    """Return one number in every lane."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, None), arguments[0], _INDEX(0))
        return _shuffle(builder, first, [0] * WIDTH)

    return _LANES(types.float64), generate


@intrinsic
def total(_typing: Any, lanes: Any) -> Any:
    """Return the sum of the lanes."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        sums, half = arguments[0], WIDTH
        while half := half // 2:
            partners = [lane ^ half for lane in range(WIDTH)]
            sums = builder.fadd(sums, _shuffle(builder, sums, partners))
        return builder.extract_element(sums, _INDEX(0))

    return types.float64(lanes), generate


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(operation, _Lanes, _Lanes)(
        lambda _context, builder, _signature, arguments: getattr(builder, instruction)(*arguments)
    )


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
