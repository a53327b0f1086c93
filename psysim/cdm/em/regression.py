"""Binomial regressions under linear constraints: the M-steps that have no closed form."""

import numpy as np

from psysim.cdm.models.links import Link
from psysim.numerics.jit import helper, kernel
from psysim.numerics.triangular import cholesky, dot, solve, solve_transposed

RIDGE = 1e-6  # holds a coefficient still where no data bear on it; it grows with the information
_SLACK = 1e-12
_MOST_PIVOTS = 10_000


class Regressions:
    """Several regressions with one design: link(p) = design @ β, with constraints @ β ≥ floors.

    Coefficients are arrays of regressions × terms.
    """

    def __init__(
        self, design: np.ndarray, link: Link, constraints: np.ndarray, floors: np.ndarray
    ) -> None:
        self.design, self.link = design, link
        self._terms = np.ascontiguousarray(design.T)
        self._limits = np.ascontiguousarray(constraints.T), floors

    def probabilities(self, coefficients: np.ndarray) -> np.ndarray:
        return self.link.inverse(coefficients @ self._terms)

    def m_step(
        self, coefficients: np.ndarray, passes: np.ndarray, failures: np.ndarray
    ) -> np.ndarray:
        """Return the gradient, less what the constraints block, and one step of Fisher scoring.

        One such step in place of a whole M-step keeps EM's rate of convergence (Lange, 1995).
        """
        probability = self.probabilities(coefficients).clip(1e-12, 1 - 1e-12)
        count, terms = coefficients.shape
        self._roots, found = np.empty((count, terms, terms)), np.empty((2, count, terms))
        groups = probability, self.link.slope(probability), passes, failures
        _score(coefficients, self._terms, *groups, *self._limits, self._roots, found)
        return found

    def project(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the nearest allowed coefficients, as measured by the latest information."""
        allowed = coefficients.copy()
        _project(allowed, self._roots, *self._limits)
        return allowed


@kernel
def _score(
    coefficients: np.ndarray,
    design: np.ndarray,
    probability: np.ndarray,
    slope: np.ndarray,
    passes: np.ndarray,
    failures: np.ndarray,
    constraints: np.ndarray,
    floors: np.ndarray,
    roots: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill `found` for `m_step`, and `roots` with the information's Cholesky factors.

    `design` is terms × groups.
    """
    terms, groups = design.shape
    residual, precision, weighted = np.empty(groups), np.empty(groups), np.empty(groups)
    gradients, steps = found[0], found[1]
    for row in range(len(coefficients)):
        root, step, largest = roots[row], steps[row], 0.0
        for group in range(groups):
            chance, trials = probability[row, group], passes[row, group] + failures[row, group]
            weight = slope[row, group] / (chance * (1 - chance))
            residual[group] = (passes[row, group] - trials * chance) * weight
            precision[group] = trials * slope[row, group] * weight
        for term in range(terms):
            step[term] = dot(design[term], residual, groups)
            for group in range(groups):
                weighted[group] = design[term, group] * precision[group]
            for other in range(term + 1):
                root[term, other] = dot(weighted, design[other], groups)
            largest = max(largest, root[term, term])
        for term in range(terms):
            root[term, term] += RIDGE * (1 + largest)
        cholesky(root)
        solve(root, step, terms)
        solve_transposed(root, step, terms)
        for term in range(terms):
            step[term] += coefficients[row, term]
    _project(steps, roots, constraints, floors)
    for row in range(len(coefficients)):
        for term in range(terms):
            steps[row, term] -= coefficients[row, term]
            gradients[row, term] = 0.0
        for term in range(terms):
            half = 0.0
            for other in range(term, terms):
                half += roots[row, other, term] * steps[row, other]
            for other in range(term, terms):
                gradients[row, other] += roots[row, other, term] * half


@kernel
def _project(
    coefficients: np.ndarray, roots: np.ndarray, constraints: np.ndarray, floors: np.ndarray
) -> None:
    """Move each row the least distance ‖rootᵀ·move‖ that meets the constraints (terms × these).

    The dual method of Goldfarb and Idnani (1983) takes in the most violated constraint, and frees
    any whose multiplier reaches 0 on the way. It allows constraints that imply one another.
    """
    terms = len(constraints)
    normals, basis = np.empty((terms + 1, terms)), np.empty((terms + 1, terms))
    triangle, multipliers = np.empty((terms + 1, terms + 1)), np.empty(terms + 1)
    shortfalls, shift, move = np.empty(len(floors)), np.empty(terms + 1), np.empty(terms)
    for row in range(len(coefficients)):
        own, root, binding, shortfall = coefficients[row], roots[row], 0, 0.0
        for _ in range(_MOST_PIVOTS):
            if shortfall <= 0:
                worst = _most_violated(own, constraints, floors, shortfalls)
                shortfall, multipliers[binding] = shortfalls[worst], 0.0
                if not shortfall > _SLACK:
                    break
                for term in range(terms):
                    normals[binding, term] = constraints[term, worst]
                solve(root, normals[binding], terms)
            length = _orthogonalise(normals, basis, triangle, binding)
            for slot in range(binding):
                shift[slot] = triangle[binding, slot]
            solve_transposed(triangle, shift, binding)
            distance, freed = shortfall / length**2, -1
            for slot in range(binding):
                if shift[slot] > 0 and multipliers[slot] < distance * shift[slot]:
                    distance, freed = multipliers[slot] / shift[slot], slot
            if distance == np.inf:  # only rounding makes the binding constraints exclude this one
                break
            for term in range(terms):
                move[term] = distance * length * basis[binding, term]
            solve_transposed(root, move, terms)
            for term in range(terms):
                own[term] += move[term]
            for slot in range(binding):
                multipliers[slot] -= distance * shift[slot]
            multipliers[binding] += distance
            if freed < 0:
                binding, shortfall = binding + 1, 0.0
                continue
            shortfall = max(shortfall - distance * length**2, 1e-300)
            for slot in range(freed, binding):
                multipliers[slot] = multipliers[slot + 1]
                for term in range(terms):
                    normals[slot, term] = normals[slot + 1, term]
                _orthogonalise(normals, basis, triangle, slot)
            binding -= 1


@helper(_nrt=False)
def _most_violated(
    own: np.ndarray, constraints: np.ndarray, floors: np.ndarray, shortfalls: np.ndarray
) -> int:
    for limit in range(len(floors)):
        shortfalls[limit] = floors[limit]
    for term in range(len(own)):
        coefficient = own[term]
        for limit in range(len(floors)):
            shortfalls[limit] -= constraints[term, limit] * coefficient
    worst = 0
    for limit in range(len(floors)):
        if shortfalls[limit] > shortfalls[worst]:
            worst = limit
    return worst


@helper(_nrt=False)
def _orthogonalise(
    normals: np.ndarray, basis: np.ndarray, triangle: np.ndarray, slot: int
) -> float:
    """Extend normals = triangle @ basis to one more row, by Gram-Schmidt done twice.

    Return the length of the part that earlier rows do not span, or 0 if that is mere rounding.
    """
    terms, rest = normals.shape[1], basis[slot]
    for term in range(terms):
        rest[term], triangle[slot, term] = normals[slot, term], 0.0
    for _ in range(2):
        for earlier in range(slot):
            along = dot(basis[earlier], rest, terms)
            triangle[slot, earlier] += along
            for term in range(terms):
                rest[term] -= along * basis[earlier, term]
    square = dot(rest, rest, terms)
    length = square**0.5 if square > 1e-20 * dot(normals[slot], normals[slot], terms) else 0.0
    for term in range(terms):
        rest[term] = rest[term] / length if length else 0.0
    triangle[slot, slot] = length
    return length
