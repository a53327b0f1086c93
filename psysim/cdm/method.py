"""What every method of diagnosis is given, and what it returns."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from psysim.cdm.decision import Decision
from psysim.cdm.em.settings import EmOptions
from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.models.hierarchy import Hierarchy
from psysim.cdm.models.items import CdmName, GroupLayout, Scoring
from psysim.cdm.models.posterior import FittedModel
from psysim.cdm.models.qmatrix import QMatrix

if TYPE_CHECKING:
    from psysim.cdm.gibbs.posterior import Posterior


@dataclass(frozen=True)
class Specification:
    """What a method is told about the test, and how it is to work."""

    q: QMatrix
    model: CdmName
    scoring: Scoring
    hierarchy: Hierarchy | None
    em: EmOptions
    sampling: Sampling
    random_ties: bool  # otherwise a tie goes to the first profile
    decision: Decision | None = None  # None leaves it to `decision_for`
    interactive: bool = False  # whether a user waits: then use every core, and show progress


@dataclass(frozen=True, eq=False)
class MethodResult:
    """What a method found.

    Parameters
    ----------
    mastery, profile
        Persons × attributes: the probability of mastery, and the profile that was chosen.
    layout
        The reduced groups, which are all that the method can see of a profile.
    parameters
        If a model was fitted: its `items`, the `proportions` of its `profiles`, each attribute's
        `prevalence`, and the items' `standard_errors()` and `interval()`.
    posterior
        If the parameters were sampled: their `draws()` and `diagnostics()`.
    person_columns, summary, notes
        What `psysim fit` adds to persons.csv and to fit.json, and what it tells the user.
    measures
        What a study keeps of each replication.

    Examples
    --------
    >>> from psysim import cdm
    >>> result = cdm.diagnose([[0, 0, 0], [1, 1, 1]] * 20, QMatrix.of([[1]] * 3))
    >>> result.converged, result.parameters.prevalence.round(2), result.covariance.shape
    (True, array([0.5]), (6, 6))
    """

    mastery: np.ndarray
    profile: np.ndarray
    layout: GroupLayout
    _: KW_ONLY
    parameters: FittedModel | None = None
    posterior: "Posterior | None" = None
    person_columns: dict[str, np.ndarray] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    measures: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def converged(self) -> bool:
        return self.summary.get("converged", True)

    @cached_property
    def covariance(self) -> np.ndarray | None:
        """The covariance matrix of `parameters.items.probability`, worked out on first use."""
        return self.parameters.covariance() if self.parameters else None


@dataclass(frozen=True)
class Method:
    """A way from scores to profiles. `check` refuses what it cannot do, before any work."""

    title: str  # its name in messages
    run: Callable[[np.ndarray, Specification, np.random.Generator], MethodResult]
    check: Callable[[Specification], None] = lambda spec: None
    settings: type[EmOptions | Sampling] | None = None  # by which it fits a model, if it fits one

    @property
    def fits_model(self) -> bool:
        return self.settings is not None
