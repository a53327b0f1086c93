"""The search for the highest of the likelihood's maxima.

With ample data there is one. With sparse data there can be many, which differ in the few persons
that they put in each small group. The sign of that is slow convergence that ends with pass
probabilities on a bound.
"""

from collections.abc import Iterator
from itertools import count
from math import ceil

import numpy as np

from psysim.cdm.data.random_items import between, draw_probabilities
from psysim.cdm.em.acceleration import Iterate, Optimum, maximise
from psysim.cdm.em.likelihood import Likelihood
from psysim.cdm.em.settings import SAME_MAXIMUM, EmOptions
from psysim.cdm.models.items import on_bound
from psysim.cdm.models.profiles import pack

_ROUGHLY, _CLOSELY = 0.3, 0.005  # tolerances: of a smoothed fit, and for comparing starts
_SMALL_SAMPLE, _AMPLE_A_CLASS = 500, 16  # persons
_MOST_AGREEING, _STARTS_WITHOUT_GAIN, _MOST_STARTS = 30, 60, 300
# Work is cycles × persons × classes, so that the search is the same on every machine.
_CYCLE_OVERHEAD, _MOST_WORK = 10**5, 5 * 10**8


class Search:
    """Maximises the likelihood from one start after another, and keeps the best optimum."""

    def __init__(
        self, likelihood: Likelihood, options: EmOptions, rng: np.random.Generator
    ) -> None:
        self._likelihood, self._options, self._rng = likelihood, options, rng
        self.cycles = 0
        self.logliks: list[float] = []  # one for each start
        self.caution: str | None = None

    def run(self) -> Optimum:
        likelihood, options = self._likelihood, self._options
        if options.start == "random":
            first = likelihood.position(self._random_items())
        else:
            layout = likelihood.layout
            first = likelihood.position(between(layout, 0.2, 0.8, layout.mastered_share))
        self._best = self._maximise(first, options.tolerance)
        self.logliks.append(self._best.point.loglik)
        wanted = options.starts or self._starts_to_agree()
        if wanted == 1:
            return self._with_mastery_higher(self._best)

        for position, smoothing in self._starts(first):
            if smoothing:
                position = self._maximise(position, _ROUGHLY, smoothing).point.position
            optimum = self._maximise(position, max(_CLOSELY, options.tolerance))
            self.logliks.append(optimum.point.loglik)
            self._best = max(self._best, optimum, key=lambda found: found.point.loglik)
            if self._has_searched_enough(wanted):
                break
        best = self._best
        if (best_start := np.argmax(self.logliks)) > 0:
            best = self._maximise(best.point.position, options.tolerance)
            self.logliks[best_start] = best.point.loglik
        reached, tried = self._at_best().sum(), len(self.logliks)
        if reached < max(tried, wanted):
            self.caution = (
                "the data are sparse for this model, so the likelihood "
                f"{'has' if reached < tried else 'may have'} several maxima. This one was reached "
                f"from {reached} of {tried} starts; more starts may find a higher one."
            )
        return self._with_mastery_higher(best)

    def _maximise(self, position: np.ndarray, tolerance: float, smoothing: float = 0) -> Optimum:
        self._likelihood.smoothing = smoothing
        optimum = maximise(self._likelihood, position, tolerance, self._options.max_cycles)
        self.cycles += optimum.cycles
        return optimum

    def _starts_to_agree(self) -> int:
        """Return how many starts must agree before the first maximum is taken for the highest.

        This is a rule of thumb, from trials on simulated data.
        """
        persons, point = self._likelihood.persons, self._best.point
        bounded = int(on_bound(point.probability[point.trials > 0]).sum())
        if persons < _SMALL_SAMPLE:
            extra = (self.cycles - 15) * 2.0 * bounded
        elif persons < _AMPLE_A_CLASS * len(self._likelihood.profiles):
            # Small classes slow any fit down, and often leave a probability or two on a bound.
            extra = (self.cycles - 15) * bounded**2 / 48
        else:
            extra = (self.cycles - 25) * min(bounded + 1, 4) / 4
        return min(max(1 + ceil(extra), 1), _MOST_AGREEING)

    def _at_best(self) -> np.ndarray:
        return np.array(self.logliks) > max(self.logliks) - SAME_MAXIMUM

    def _has_searched_enough(self, wanted: int) -> bool:
        likelihood, at_best, tried = self._likelihood, self._at_best(), len(self.logliks)
        if tried >= wanted and (self._options.starts or at_best.all()):
            return True
        work = self.cycles * (likelihood.persons * len(likelihood.profiles) + _CYCLE_OVERHEAD)
        exhausted = (
            tried - at_best.argmax() > _STARTS_WITHOUT_GAIN
            or work > _MOST_WORK
            or tried >= _MOST_STARTS
        )
        return bool(exhausted and not self._options.starts)

    def _starts(self, first: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """Yield further starts with their smoothing: random ones, and the best one perturbed."""
        yield first, 1.0
        moves = self._redraw_all, self._redraw_small_groups, self._redraw_one_attribute
        for turn in count():
            smoothing = 10 ** self._rng.uniform(-1, 0.5) if turn % 2 else 0.0
            yield moves[turn % 3](self._best.point), smoothing

    def _random_items(self) -> np.ndarray:
        return draw_probabilities(self._rng, self._likelihood.layout, (0.05, 0.35), (0.65, 0.95))

    def _redraw_all(self, point: Iterate) -> np.ndarray:
        return self._moved(point, self._random_items(), 1, 1)

    def _redraw_one_attribute(self, point: Iterate) -> np.ndarray:
        layout = self._likelihood.layout
        needs = layout.q.needs[layout.step_of, self._rng.integers(len(layout.q.attributes))]
        return self._moved(point, self._random_items(), np.where(needs, 1, 0.1), 0.3)

    def _redraw_small_groups(self, point: Iterate) -> np.ndarray:
        weight = np.where(on_bound(point.probability), 3, 1) / np.sqrt(point.trials + 1)
        picked = self._rng.random(len(weight)) < 0.3 * weight / weight.mean()
        targets = self._rng.uniform(0.05, 0.95, len(weight))
        return self._moved(point, targets, np.where(picked, 1, 0.05), self._rng.uniform(0.02, 0.3))

    def _moved(
        self, point: Iterate, targets: np.ndarray, share: np.ndarray | float, mixing: float
    ) -> np.ndarray:
        """Return a start `share` of the way to these items, and `mixing` to random proportions."""
        likelihood = self._likelihood
        probability = between(likelihood.layout, point.probability, targets, share)
        own = likelihood.proportions(point.position)
        drawn = self._rng.dirichlet(np.ones(len(own)))
        return likelihood.project(likelihood.position(probability, own + mixing * (drawn - own)))

    def _with_mastery_higher(self, optimum: Optimum) -> Optimum:
        """Swap mastery and non-mastery of any attribute that lowers the chances of passing.

        Where the model allows the swap, it leaves the likelihood as it is.
        """
        likelihood, point = self._likelihood, optimum.point
        profiles, index = likelihood.profiles, likelihood.e_step.index
        reversed_ = point.probability[index].sum(axis=1) @ (profiles - 0.5) < -1e-6
        if reversed_.any():
            reversed_ &= likelihood.swappable
        if not reversed_.any():
            return optimum
        swapped = np.searchsorted(pack(profiles), pack(profiles ^ reversed_))
        probability = point.probability.copy()
        probability[index] = point.probability[index[swapped]]
        start = likelihood.position(probability, likelihood.proportions(point.position)[swapped])
        return self._maximise(start, self._options.tolerance)
