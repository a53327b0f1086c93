"""The search for the highest of the likelihood's maxima."""

import numpy as np

from psysim.cdm.acceleration import Summit, climb
from psysim.cdm.em_options import EmOptions
from psysim.cdm.likelihood import Likelihood
from psysim.cdm.random_items import draw_items


def search(likelihood: Likelihood, options: EmOptions, rng: np.random.Generator) -> list[Summit]:
    """Return the maximum reached from each start."""
    summits = []
    for attempt in range(options.starts or 1):
        if attempt or options.start == "random":
            start = draw_items(rng, likelihood.layout, (0.05, 0.35), (0.65, 0.95))
        else:
            start = draw_items(rng, likelihood.layout, 0.2, 0.8, "equal")
        summits.append(
            climb(likelihood, likelihood.position(start), options.tolerance, options.max_cycles)
        )
    return summits
