"""The options of `fit`."""

from typing import Literal

from pydantic import Field

from psysim.applied.options import Seeded
from psysim.cdm.decision import Decision
from psysim.cdm.em.settings import EmOptions
from psysim.cdm.gibbs.settings import Sampling
from psysim.cdm.models.hierarchy import Hierarchy
from psysim.cdm.models.items import CdmName, Scoring
from psysim.cdm.registry import METHODS
from psysim.io.responses.options import ResponseOptions
from psysim.protocol import Settings


class _Diagnosing(Settings):
    model: CdmName = "gdina"
    """The item model. A Q-matrix with steps makes it sequential."""
    method: Literal["auto", *METHODS] = "auto"  # type: ignore[valid-type]
    """Maximum likelihood by EM, Bayes-modal EM, the Gibbs sampler, or a classifier that fits no
    model. `auto` takes EM where the data are ample, and else the sampler or Bayes-modal EM."""
    decision: Decision | None = None
    """A person's profile is the most probable one (`joint`), or has the likelier state of each
    attribute (`marginal`). By default `joint` up to 12 attributes."""
    scoring: Scoring | None = None
    """How steps were scored: only up to the first one failed (sequential), or each on its own.
    The classifiers need it for a Q-matrix with steps."""
    hierarchy: Hierarchy | None = None
    """Prerequisites among the attributes: a shape, or links such as "A1>A2,A1>A3"."""
    validate_q: bool = False
    """Suggest a Q-matrix by the proportion of variance accounted for (PVAF)."""
    pvaf: float = Field(0.95, gt=0, le=1)
    """The PVAF that a suggested row must reach."""


class FitOptions(Sampling, EmOptions, ResponseOptions, Seeded, _Diagnosing):
    """The options of `fit`."""
