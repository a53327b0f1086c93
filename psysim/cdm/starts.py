"""The search for the highest of the likelihood's maxima.

With ample data there is one, and EM reaches it quickly. A slow climb, or a probability on a
bound, is the sign of sparse data, where there can be many.
"""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from psysim.cdm.acceleration import Point, Summit, climb
from psysim.cdm.em_options import EmOptions
from psysim.cdm.likelihood import Likelihood
from psysim.cdm.models import on_bound
from psysim.cdm.profiles import pack
from psysim.cdm.random_items import between, draw_items

_SAME_MAXIMUM = 0.05  # in log-likelihood

_ROUGHLY, _CLOSELY = 0.3, 0.02  # tolerances: of a smoothed climb, and for comparing starts
_QUICK_CYCLES = 50
_LEAST_STARTS, _PATIENCE, _MOST_STARTS = 3, 30, 150
# Work is cycles × persons × classes, so that the search is the same on every machine.
_CYCLE_OVERHEAD, _LEAST_WORK, _MOST_WORK = 10**5, 2 * 10**7, 4 * 10**8


class Search:
    """Climbs from one start after another, and keeps the best."""

    def __init__(
        self, likelihood: Likelihood, options: EmOptions, rng: np.random.Generator
    ) -> None:
        self._likelihood, self._options, self._rng = likelihood, options, rng
        self.cycles = 0
        self.logliks: list[float] = []  # one for each start
        self.caution: str | None = None

    def run(self) -> Summit:
        likelihood, options = self._likelihood, self._options
        if options.start == "random":
            first = self._random_start()
        else:
            first = likelihood.position(draw_items(self._rng, likelihood.layout, 0.2, 0.8, "equal"))
        self._best = self._climb(
            first, options.tolerance, None if options.starts else _QUICK_CYCLES
        )
        if self._best.converged or options.starts:
            self.logliks.append(self._best.point.loglik)
        if options.starts == 1 or (not options.starts and self._is_plain(self._best)):
            return self._upright(self._best)

        for position, smoothing in islice(
            self._starts(first), (options.starts or _MOST_STARTS) - 1
        ):
            if smoothing:
                position = self._climb(position, _ROUGHLY, smoothing=smoothing).point.position
            summit = self._climb(position, max(_CLOSELY, options.tolerance))
            self.logliks.append(summit.point.loglik)
            self._best = max(self._best, summit, key=lambda found: found.point.loglik)
            if not options.starts and self._has_searched_enough():
                break
        best = self._climb(self._best.point.position, options.tolerance)
        self.logliks[np.argmax(self.logliks)] = best.point.loglik
        reached, tried = self._at_best().sum(), len(self.logliks)
        if reached < max(tried, options.starts or _LEAST_STARTS):
            self.caution = (
                "the data are sparse for this model, so the likelihood "
                f"{'has' if reached < tried else 'may have'} several maxima. This one was reached "
                f"from {reached} of {tried} starts; more starts may find a higher one."
            )
        return self._upright(best)

    def _climb(
        self, position: np.ndarray, tolerance: float, limit: int | None = None, smoothing: float = 0
    ) -> Summit:
        self._likelihood.smoothing = smoothing
        most = self._options.max_cycles
        summit = climb(self._likelihood, position, tolerance, min(limit or most, most))
        self.cycles += summit.cycles
        return summit

    @staticmethod
    def _is_plain(summit: Summit) -> bool:
        point = summit.point
        return summit.converged and not on_bound(point.probability[point.trials > 0]).any()

    def _at_best(self) -> np.ndarray:
        return np.array(self.logliks) > max(self.logliks) - _SAME_MAXIMUM

    def _has_searched_enough(self) -> bool:
        likelihood, at_best = self._likelihood, self._at_best()
        work = self.cycles * (likelihood.persons * len(likelihood.profiles) + _CYCLE_OVERHEAD)
        agreed = at_best.all() and len(at_best) >= _LEAST_STARTS and work > _LEAST_WORK
        return bool(agreed or len(at_best) - at_best.argmax() > _PATIENCE or work > _MOST_WORK)

    def _starts(self, first: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """Yield further starts with their smoothing: fresh ones, and the best so far shaken up."""
        yield first, 1.0
        for turn in count():
            smoothing = 10 ** self._rng.uniform(-1, 0.5) if turn % 2 else 0.0
            start = self._shaken(self._best.point) if turn % 3 else self._random_start()
            yield start, smoothing

    def _random_start(self) -> np.ndarray:
        return self._likelihood.position(self._random_items())

    def _random_items(self) -> np.ndarray:
        return draw_items(self._rng, self._likelihood.layout, (0.05, 0.35), (0.65, 0.95))

    def _shaken(self, point: Point) -> np.ndarray:
        """Return a start that draws one attribute's items anew, and moves the rest a little."""
        likelihood, layout = self._likelihood, self._likelihood.layout
        needs = layout.q.needs[layout.step_of, self._rng.integers(len(layout.q.attributes))]
        share = np.where(needs, 1, 0.1)
        probability = between(layout, point.probability, self._random_items(), share)
        proportions = likelihood.proportions(point.position)
        return likelihood.position(probability, 0.7 * proportions + 0.3 / len(proportions))

    def _upright(self, summit: Summit) -> Summit:
        """Swap mastery and non-mastery of any attribute that lowers the chances of passing.

        Where the model allows the swap, it leaves the likelihood as it is.
        """
        likelihood, point = self._likelihood, summit.point
        profiles, index = likelihood.profiles, likelihood.e_step.index
        if likelihood.layout.has_gate or len(profiles) < 1 << profiles.shape[1]:
            return summit
        reversed_ = point.probability[index].sum(axis=1) @ (profiles - 0.5) < -1e-6
        if not reversed_.any():
            return summit
        mirror, probability = pack(profiles ^ reversed_), np.empty_like(point.probability)
        probability[index] = point.probability[index[mirror]]
        start = likelihood.position(probability, likelihood.proportions(point.position)[mirror])
        return self._climb(start, self._options.tolerance)
