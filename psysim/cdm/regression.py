"""Binomial regressions under linear constraints: the M-steps that have no closed form."""

import numpy as np

from psysim.cdm.links import Link

_RIDGE = 1e-6  # holds a coefficient still where no data bear on it; it grows with the information
_SLACK = 1e-11
_MOST_PIVOTS = 100_000


class Regressions:
    """Several regressions with one design: link(p) = design @ β, with constraints @ β ≥ floors.

    Coefficients are arrays of regressions × terms.
    """

    def __init__(
        self, design: np.ndarray, link: Link, constraints: np.ndarray, floors: np.ndarray
    ) -> None:
        self.design, self.link = design, link
        self._constraints, self._floors = constraints, floors
        self._ridge = _RIDGE * np.eye(design.shape[1])

    def probabilities(self, coefficients: np.ndarray) -> np.ndarray:
        return self.link.inverse(coefficients @ self.design.T)

    def improve(
        self, coefficients: np.ndarray, passes: np.ndarray, failures: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient, less what the constraints block, and one step of Fisher scoring.

        One such step in place of a whole M-step keeps EM's rate of convergence (Lange, 1995).
        """
        probability = np.clip(self.probabilities(coefficients), 1e-12, 1 - 1e-12)
        slope, trials = self.link.slope(probability), passes + failures
        weight = slope / (probability * (1 - probability))
        gradient = ((passes - trials * probability) * weight) @ self.design
        information = (self.design.T * (trials * slope * weight)[:, None]) @ self.design
        information += self._ridge * (1 + information.max(axis=(1, 2), keepdims=True))
        self._root = np.linalg.inv(np.linalg.cholesky(information)).swapaxes(1, 2)
        free_step = self._root @ (gradient[:, None] @ self._root).swapaxes(1, 2)
        step = self.project(coefficients + free_step[:, :, 0]) - coefficients
        return (information @ step[:, :, None])[:, :, 0], step

    def project(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the nearest allowed coefficients, as measured by the latest information.

        Least distance programming, by non-negative least squares (Lawson and Hanson, 1974).
        """
        shortfall = self._floors - coefficients @ self._constraints.T
        outside = np.flatnonzero(shortfall.max(axis=1) > _SLACK)
        if not len(outside):
            return coefficients
        root = self._root[outside]
        normals = self._constraints @ root
        lengths = np.linalg.norm(normals, axis=2, keepdims=True)
        distances = shortfall[outside, :, None] / lengths
        scale = distances.max(axis=1, keepdims=True)
        systems = np.concatenate([normals / lengths, distances / scale], axis=2).swapaxes(1, 2)
        residuals = _least_residuals(systems / np.linalg.norm(systems, axis=1, keepdims=True))
        # The last residual equals the sum of squares, but would be lost to rounding in a long move.
        moves = root @ residuals[:, :-1] * scale / (residuals**2).sum(axis=1, keepdims=True)
        allowed = coefficients.copy()
        allowed[outside] += moves[:, :, 0]
        return allowed


def _least_residuals(systems: np.ndarray) -> np.ndarray:
    """Return each system's least A w − (0, …, 0, 1) with w ≥ 0, as a column."""
    from scipy.optimize import lsq_linear, nnls

    target = np.eye(systems.shape[1])[-1]
    weights = np.array([nnls(system, target, maxiter=_MOST_PIVOTS)[0] for system in systems])
    residuals = systems @ weights[:, :, None] - target[:, None]
    # Constraints that imply one another can derail nnls. BVLS bears them, but is much slower.
    slopes = (residuals * systems).sum(axis=1)
    faults = np.where(weights > 0, np.abs(slopes), -slopes).max(axis=1)
    for failed in np.flatnonzero(~(faults < 1e-12)):
        found = lsq_linear(systems[failed], target, (0, np.inf), "bvls", tol=1e-14)
        residuals[failed, :, 0] = found.fun
    return residuals
