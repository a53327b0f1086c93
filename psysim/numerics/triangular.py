"""Cholesky factors and triangular systems inside kernels, where LAPACK's call would cost more."""

import numpy as np

from psysim.numerics.jit import VECTORISE, helper


@helper(_nrt=False, fastmath=VECTORISE)
def dot(left: np.ndarray, right: np.ndarray, count: int) -> float:
    total = 0.0
    for entry in range(count):
        total += left[entry] * right[entry]
    return total


@helper(_nrt=False)
def cholesky(matrix: np.ndarray) -> None:
    """Replace the lower triangle of a positive definite matrix by L, where L Lᵀ is the matrix."""
    for row in range(len(matrix)):
        for column in range(row + 1):
            rest = matrix[row, column] - dot(matrix[row], matrix[column], column)
            matrix[row, column] = rest**0.5 if column == row else rest / matrix[column, column]


@helper(_nrt=False)
def solve(lower: np.ndarray, vector: np.ndarray, count: int) -> None:
    for row in range(count):
        vector[row] = (vector[row] - dot(lower[row], vector, row)) / lower[row, row]


@helper(_nrt=False)
def solve_transposed(lower: np.ndarray, vector: np.ndarray, count: int) -> None:
    for row in range(count - 1, -1, -1):
        vector[row] /= lower[row, row]
        for earlier in range(row):
            vector[earlier] -= lower[row, earlier] * vector[row]


@helper(_nrt=False)
def multiply_transposed(lower: np.ndarray, vector: np.ndarray, count: int) -> None:
    for row in range(count):
        for earlier in range(row):
            vector[earlier] += lower[row, earlier] * vector[row]
        vector[row] *= lower[row, row]
