"""What a user can choose about the samplers and their priors."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from psysim.protocol import Settings

Shape = Annotated[float, Field(ge=0.05, le=1e6)]
BetaPrior = tuple[Shape, Shape]
NormalPrior = tuple[Annotated[float, Field(ge=-10, le=10)], Annotated[float, Field(ge=0.01, le=10)]]
Iterations = Annotated[int, Field(ge=12, le=10_000_000)]

_SMALL_SAMPLE = 500


class Sampling(Settings):
    """How the posterior is sampled, and under which priors."""

    sampler: Literal["sequential", "simultaneous"] = "sequential"
    """Draw each attribute in turn, or the whole profile from all 2^K."""
    iterations: Iterations | None = None
    """The length of a chain, whose first third is discarded. By default, until convergence."""
    max_iterations: Iterations | None = None
    """The length at which chains that run until convergence give up. By default 81,000, and
    less on large data."""
    chains: int = Field(4, ge=1, le=64)
    """The number of chains, each from a random start of its own."""
    prior: Literal["higher-order", "dirichlet"] | None = None
    """The prior on profiles. By default higher-order, or Dirichlet if `delta` is given."""
    delta: float | None = Field(None, ge=1e-18, le=1e6)
    """δ of the Dirichlet(δ, …, δ) prior. By default min(1, 256 / number of profiles)."""
    trait_slope_prior: NormalPrior = (0.0, 2.5)
    """Higher-order prior: mean and SD of the normal prior, cut at 0, on each attribute's slope."""
    trait_intercept_prior: NormalPrior = (0.0, 2.5)
    """Higher-order prior: mean and SD of the normal prior on each attribute's intercept."""
    guess_prior: BetaPrior = (1.0, 1.0)
    """DINA and DINO: the two shapes of the Beta prior on guessing."""
    slip_prior: BetaPrior = (1.0, 1.0)
    """DINA and DINO: the two shapes of the Beta prior on slipping."""
    coefficient_prior: Literal["monotone", "truncated-normal", "normal"] = "monotone"
    """G-DINA: no attribute ever lowers a success probability; main effects are positive; or
    the coefficients are free."""
    baseline_prior: NormalPrior = (-0.5, 1.0)
    """G-DINA: mean and SD of the normal prior on each probit intercept."""
    main_effect_prior: NormalPrior = (0.0, 1.0)
    """G-DINA: mean and SD of the normal prior on each main effect."""
    interaction_prior: NormalPrior = (0.0, 1.0)
    """G-DINA: mean and SD of the normal prior on each interaction."""
    shrink_from: int | None = Field(None, ge=2)
    """G-DINA: an item with this many attributes or more has too many coefficients for fixed SDs,
    and learns how far to shrink them. By default 4, or 3 with under 500 persons; 13 is never."""
    shrinkage_prior: tuple[Shape, Annotated[float, Field(ge=1e-4, le=1e6)]] = (0.5, 0.02)
    """G-DINA: shape and rate of the Gamma prior on the factor that multiplies those precisions."""

    def shrinks_from(self, persons: int) -> int:
        return self.shrink_from or (3 if persons < _SMALL_SAMPLE else 4)

    @property
    def is_dirichlet(self) -> bool:
        return self.prior == "dirichlet" or self.delta is not None

    @model_validator(mode="after")
    def _delta_has_its_prior(self) -> Self:
        if self.delta is not None and self.prior == "higher-order":
            raise ValueError("delta belongs to the Dirichlet prior, but prior is higher-order")
        return self
