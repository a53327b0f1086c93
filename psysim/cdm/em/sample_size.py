"""Whether data are ample for maximum likelihood.

The rule is one of thumb, from simulations of known truth. Where it is only just met, the fit gets
about 0.015 fewer profiles right than the true parameters do, so a prior has little to gain.
"""

import numpy as np

_HIGHEST_RELIABILITY = 0.9  # a fit to very few persons claims more, whatever the truth


def reliability(mastery: np.ndarray) -> float:
    """Return the share of the attributes' variance that the answers explain.

    That is Σ_k Var(P(α_k = 1 | answers)) / Σ_k Var(α_k). Weak items, short tests and missing
    answers all lower it.
    """
    prevalence = np.einsum("ik->k", mastery) / len(mastery)
    explained = np.einsum("ik,ik->", mastery, mastery) / len(mastery) - prevalence @ prevalence
    return float(max(explained, 1e-12) / max(prevalence @ (1 - prevalence), 1e-9))


def persons_needed(parameters: int, attributes: int, reliability: float = 1) -> int:
    """Return how many persons are ample. Without a reliability, the fewest that can be."""
    trusted = min(reliability, _HIGHEST_RELIABILITY)
    return int(np.ceil(parameters * 5 * max(attributes, 5) * (1 - trusted) / trusted**2))
