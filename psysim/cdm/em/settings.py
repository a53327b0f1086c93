"""The options of a fit by EM, and the sizes that it takes."""

from typing import Annotated, Literal

from pydantic import Field

from psysim.cdm.models.items import CdmName, GroupLayout
from psysim.cdm.models.qmatrix import QMatrix
from psysim.protocol import Settings
from psysim.protocol.conditions import ACTS_WHEN_WRITTEN, When, declared
from psysim.support.errors import InputError

EM_MAX_ATTRIBUTES = 16
MAX_MONOTONE_WIDTH = 8
SAME_MAXIMUM = 0.05  # in log-likelihood

Structure = Literal["saturated", "higher-order", "independent"]
ModalShape = Annotated[float, Field(ge=1, le=1e6)]  # below 1, the posterior has no mode

_MODAL = When(method="bayes-modal")
_HAS_PARTIAL_GROUPS = When(
    "gdina as the fitted model, and an item of several attributes",
    lambda em_model, widest_step: em_model == "gdina" and widest_step > 1,
)


class EmOptions(Settings):
    """How to fit a model by EM."""

    monotone: bool = False
    """For EM: whether mastering one more attribute may never lower the chance of passing."""
    structure: Annotated[Structure, ACTS_WHEN_WRITTEN] = "saturated"
    """EM's model of the population: a free proportion for each profile (`saturated`), attributes
    that are independent given a normal trait (`higher-order`), or `independent` ones. If it is
    given, it also chooses the sampler's prior: Dirichlet for `saturated`, or higher-order."""
    start: Literal["monotone", "random"] = "monotone"
    """EM's first start: probabilities that rise evenly from 0.2 to 0.8, or random rising ones."""
    starts: int | None = Field(None, ge=1, le=1000)
    """The number of EM starts, of which the best is kept. By default one, and more where the data
    are sparse enough for the likelihood to have several maxima."""
    tolerance: float = Field(1e-3, gt=0)
    """EM stops when three steps gain less than this in log-likelihood, and the last moves no
    probability by more than a tenth of it."""
    max_cycles: int = Field(20_000, ge=1)
    """The greatest number of E-steps from one start."""
    p0_prior: Annotated[tuple[ModalShape, ModalShape], _MODAL] = (1.5, 2.5)
    """Bayes-modal EM: the two shapes of the Beta prior on P(0), the chance of passing with none of
    the needed attributes. Under DINA and DINO that is guessing."""
    p1_prior: Annotated[tuple[ModalShape, ModalShape], _MODAL] = (2.5, 1.5)
    """Bayes-modal EM: likewise for P(1), the chance with all of them, which is 1 − slipping."""
    partial_prior: Annotated[tuple[ModalShape, ModalShape], _MODAL, _HAS_PARTIAL_GROUPS] = (
        2.0,
        2.0,
    )
    """Bayes-modal EM: likewise for each of G-DINA's groups in between."""
    proportion_prior: Annotated[ModalShape | None, _MODAL] = None
    """Bayes-modal EM: δ of the Dirichlet(δ, …, δ) prior on the proportions, which adds δ − 1
    fictitious persons to each profile. By default 2, but so that they are at most 16 in all, and
    at most a tenth as many as the real ones."""


PRIORS = [name for name, its in declared(EmOptions).items() if _MODAL in its]


def check_em(q: QMatrix, model: CdmName, options: EmOptions) -> None:
    """Refuse a model that is too large for EM."""
    check_em_size(len(q.attributes))
    widths = GroupLayout(q, model).widths
    if model == "gdina" and options.monotone and widths.max() > MAX_MONOTONE_WIDTH:
        raise InputError(
            f"Item {q.items[q.step_item[widths.argmax()]]} needs {widths.max()} attributes, and "
            f"monotone G-DINA by EM takes at most {MAX_MONOTONE_WIDTH} for one item or step."
        )


def check_em_size(attributes: int, method: str = "EM") -> None:
    """Refuse a number of attributes whose profiles are too many to go through."""
    if attributes > EM_MAX_ATTRIBUTES:
        raise InputError(
            f"{attributes} attributes make 2^{attributes} profiles, which is too large for "
            f"{method}: it takes at most {EM_MAX_ATTRIBUTES} attributes. Use the sequential Gibbs "
            "sampler (method gibbs), which never lists the profiles."
        )
