"""What a user can choose about the samplers and their priors, and what the samplers refuse."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from psysim.cdm.decision import Decision
from psysim.cdm.em.settings import EmOptions
from psysim.cdm.models.hierarchy import AllowedProfiles, Hierarchy, prerequisites
from psysim.cdm.models.items import CdmName, GroupLayout
from psysim.cdm.models.qmatrix import QMatrix
from psysim.protocol import Settings
from psysim.protocol.conditions import ACTS_WHEN_WRITTEN, When
from psysim.support.errors import InputError

PriorShape = Annotated[float, Field(ge=0.05, le=1e6)]
BetaPrior = tuple[PriorShape, PriorShape]
NormalPrior = tuple[Annotated[float, Field(ge=-10, le=10)], Annotated[float, Field(ge=0.01, le=10)]]
GammaPrior = tuple[PriorShape, Annotated[float, Field(ge=1e-4, le=1e6)]]
Weight = Annotated[float, Field(ge=1, le=1e6)]
Prior = Literal["correlated", "higher-order", "dirichlet"]
Iterations = Annotated[int, Field(ge=12, le=10_000_000)]

SAMPLED_MODELS = ("dina", "dino", "gdina")
SIMULTANEOUS_LIMIT = 16  # attributes
MOST_CELLS = 20_000  # item parameters; their draws take 8 kB each a chain
SMALL_SAMPLE = 500

_CORRELATED = When(prior="correlated")
_TRAIT = When(prior="higher-order"), ACTS_WHEN_WRITTEN
_FIXED = When(item_prior="fixed"), ACTS_WHEN_WRITTEN
_GATE = When("dina or dino as the fitted model", sampled_model=("dina", "dino"))
_GDINA = When("gdina as the fitted model", sampled_model="gdina")
_INTERACTIONS = When("an item of several attributes", lambda widest_step: widest_step > 1)
_SHRINKS = When(
    "an item of at least shrink_from attributes",
    lambda widest_step, shrink_from: shrink_from and widest_step >= shrink_from,
)


class Sampling(Settings):
    """How the posterior is sampled, and under which priors."""

    sampler: Literal["sequential", "simultaneous"] = "sequential"
    """Draw each attribute in turn, or the whole profile from all 2^K."""
    iterations: Iterations | None = None
    """The length of a chain, whose first third is discarded. By default, until convergence."""
    max_iterations: Annotated[Iterations | None, When("iterations left out", iterations=None)] = (
        None
    )
    """The length at which chains that run until convergence give up. By default 243,000, and
    less with over 1,000 persons."""
    chains: int = Field(4, ge=1, le=64)
    """The number of chains, each from a random start of its own."""
    accelerate: bool = True
    """Whether to use moves that mix faster than plain Gibbs steps. The posterior is the same."""
    prior: Prior | None = None
    """The prior on profiles. By default `correlated`; but `dirichlet` if `delta` is given, and
    `higher-order` if a prior on the trait is, or under a deep or wide hierarchy."""
    correlation_weight: Annotated[tuple[Weight, Weight], _CORRELATED] = (5.0, 1000.0)
    """Correlated prior: the least and the most examinees' worth of weight with which the
    correlations are drawn toward one common value. The data choose in between."""
    latent_mean_prior: Annotated[NormalPrior, _CORRELATED] = (0.0, 0.15)
    """Correlated prior: centre and scale of the Cauchy prior on the level around which the probits
    of the prevalences lie."""
    latent_spread_prior: Annotated[GammaPrior, _CORRELATED] = (2.0, 0.1)
    """Correlated prior: shape and rate of the Gamma prior on their precision around that level."""
    delta: float | None = Field(None, ge=1e-18, le=1e6)
    """δ of the Dirichlet(δ, …, δ) prior. By default min(1, 256 / number of profiles)."""
    trait_slope_prior: Annotated[NormalPrior, *_TRAIT] = (0.0, 2.5)
    """Higher-order prior: mean and SD of the normal prior, cut at 0, on each attribute's slope."""
    trait_intercept_prior: Annotated[NormalPrior, *_TRAIT] = (0.0, 2.5)
    """Higher-order prior: mean and SD of the normal prior on each attribute's intercept."""
    item_prior: Literal["pooled", "fixed"] | None = None
    """`pooled` learns from all the items how much guessing and slipping is usual in this test.
    `fixed` gives each item the priors below. By default `pooled`, unless one of those is given."""
    item_spread_prior: Annotated[GammaPrior, When(item_prior="pooled")] = (1.0, 0.05)
    """Pooled prior: shape and rate of the Gamma prior on the precision with which the items'
    probits of guessing, and of slipping, lie around their mean."""
    guess_prior: Annotated[BetaPrior, _GATE, *_FIXED] = (1.0, 1.0)
    """DINA and DINO: the two shapes of the Beta prior on guessing."""
    slip_prior: Annotated[BetaPrior, _GATE, *_FIXED] = (1.0, 1.0)
    """DINA and DINO: the two shapes of the Beta prior on slipping."""
    coefficient_prior: Annotated[
        Literal["monotone", "truncated-normal", "normal"], _GDINA, *_FIXED
    ] = "monotone"
    """G-DINA: no attribute ever lowers a success probability; main effects are positive; or
    the coefficients are free."""
    baseline_prior: Annotated[NormalPrior, _GDINA, *_FIXED] = (-0.5, 1.0)
    """G-DINA: mean and SD of the normal prior on each probit intercept."""
    main_effect_prior: Annotated[NormalPrior, _GDINA, *_FIXED] = (0.0, 1.0)
    """G-DINA: mean and SD of the normal prior on each main effect."""
    interaction_prior: Annotated[NormalPrior, _GDINA, _INTERACTIONS, *_FIXED] = (0.0, 1.0)
    """G-DINA: mean and SD of the normal prior on each interaction."""
    shrink_from: Annotated[int | None, _GDINA, _INTERACTIONS] = Field(None, ge=2)
    """G-DINA: an item with this many attributes or more has too many coefficients for fixed SDs,
    and learns how far to shrink them. By default 4, or 3 with under 500 persons; 13 is never."""
    shrinkage_prior: Annotated[GammaPrior, _GDINA, _SHRINKS] = (0.5, 0.02)
    """G-DINA: shape and rate of the Gamma prior on the factor that multiplies those precisions."""

    def shrinks_from(self, persons: int) -> int:
        return self.shrink_from or (3 if persons < SMALL_SAMPLE else 4)

    @property
    def is_dirichlet(self) -> bool:
        return self.prior == "dirichlet" or self.delta is not None

    def for_test(self, model: str, q: QMatrix, links: np.ndarray) -> Self:
        """Return these settings with `prior` and `item_prior` filled in.

        A setting of a prior selects that prior. A deep or wide hierarchy states most of the
        dependence; there the correlated prior is no better than the higher-order, and is slower.
        """
        given, needed = self.model_fields_set, links.sum(axis=1)
        dominates = needed.max() >= 4 or np.count_nonzero(needed) > len(links) / 2
        has_trait = given & {"trait_slope_prior", "trait_intercept_prior"}
        prior = "higher-order" if has_trait or dominates else "correlated"
        fixed = {"guess_prior", "slip_prior"}
        if model == "gdina":
            fixed = {"coefficient_prior", "baseline_prior", "main_effect_prior"}
            fixed |= {"interaction_prior"} if q.widest_step > 1 else set()
        defaults = {
            "prior": self.prior or ("dirichlet" if self.is_dirichlet else prior),
            "item_prior": self.item_prior or ("fixed" if given & fixed else "pooled"),
        }
        return self.model_copy(update=defaults)

    def delta_for(self, links: np.ndarray) -> float | None:
        """Return δ under these prerequisites, or None if the prior is not Dirichlet."""
        if self.delta is None and self.is_dirichlet:
            return min(1.0, 256 / AllowedProfiles(links).count())
        return self.delta

    def implied_by_test(
        self, model: str, q: QMatrix, persons: int, hierarchy: Hierarchy | None
    ) -> dict[str, Any]:
        """Return the defaults that depend on the data, and what the conditions ask of the data."""
        links = prerequisites(hierarchy, q.attributes)
        filled = self.for_test(model, q, links)
        return {
            "prior": filled.prior,
            "item_prior": filled.item_prior,
            "sampled_model": model,
            "widest_step": q.widest_step,
            "shrink_from": min(self.shrinks_from(persons), q.widest_step + 1),
            "delta": self.delta_for(links),
        }

    @model_validator(mode="after")
    def _priors_make_sense(self) -> Self:
        if self.delta is not None and self.prior not in (None, "dirichlet"):
            raise ValueError(f"delta belongs to the Dirichlet prior, but prior is {self.prior}")
        if self.correlation_weight[0] >= self.correlation_weight[1]:
            raise ValueError("correlation_weight: the first number must be less than the second")
        return self


def sampling_for(sampling: Sampling, em: EmOptions) -> Sampling:
    """Return the sampler's settings, with the prior that `structure` stands for if it is given."""
    values = {name: getattr(sampling, name) for name in sampling.model_fields_set}
    if "structure" in em.model_fields_set:
        prior = {"saturated": "dirichlet", "higher-order": "higher-order"}.get(em.structure)
        if prior is None or sampling.prior not in (None, prior):
            raise InputError(
                f"structure: {em.structure} does not go with the sampler's prior "
                f"{sampling.prior or 'correlated'}. Leave it out, or use method em."
            )
        values["prior"] = prior
    return Sampling.checked({name: values[name] for name in Sampling.model_fields.keys() & values})


def check_sampling(
    q: QMatrix,
    model: CdmName,
    sampling: Sampling,
    hierarchy: Hierarchy | None = None,
    decision: Decision | None = None,
) -> None:
    """Raise `InputError` for a model, size or prior that the sampler cannot take."""
    attributes = len(q.attributes)
    if model not in SAMPLED_MODELS:
        raise InputError(
            f"The Gibbs sampler fits dina, dino and gdina, but not {model}. "
            "Fit gdina, which contains it, or use method bayes-modal or em."
        )
    if sampling.sampler == "simultaneous" and attributes > SIMULTANEOUS_LIMIT:
        raise InputError(
            f"sampler: {attributes} attributes make 2^{attributes} profiles, too many for the "
            f"simultaneous sampler, which takes at most {SIMULTANEOUS_LIMIT} attributes. "
            "The sequential sampler draws from the same posterior and never lists the profiles."
        )
    if decision == "joint" and attributes > SIMULTANEOUS_LIMIT:
        raise InputError(
            f"decision: joint goes through all 2^{attributes} profiles, and takes at most "
            f"{SIMULTANEOUS_LIMIT} attributes. Use marginal."
        )
    linked = prerequisites(hierarchy, q.attributes).any()
    if linked and sampling.sampler == "simultaneous" and not sampling.is_dirichlet:
        raise InputError(
            "sampler: the simultaneous sampler takes a hierarchy only with the prior dirichlet. "
            "Ask for that prior, or use the sequential sampler."
        )
    if (cells := GroupLayout(q, model).size) > MOST_CELLS:
        raise InputError(
            f"With this Q-matrix {model} has {cells:,} item parameters, and the Gibbs sampler "
            f"takes at most {MOST_CELLS:,}. DINA and DINO have two for each item or step."
        )
