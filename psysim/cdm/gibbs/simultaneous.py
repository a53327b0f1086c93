"""The simultaneous sampler, which draws each examinee's profile from all 2^K at once."""

from contextlib import nullcontext

import numpy as np

from psysim.cdm.gibbs.correlated import Correlated
from psysim.cdm.gibbs.dirichlet import Dirichlet
from psysim.cdm.gibbs.higher_order import HigherOrder
from psysim.cdm.gibbs.likelihood import PackedAnswers, PackedProfiles, add_mastery, gain
from psysim.cdm.gibbs.variates import log_gamma, new_stream, uniform_lanes
from psysim.cdm.gibbs.words import NO_ONE, WIDTH, count, exp, inline, lane_kernel, repeat, where
from psysim.cdm.models.items import GroupLayout
from psysim.cdm.models.profiles import all_profiles
from psysim.numerics.lanes import Lanes, load, rows, store

_RUN = 256  # weights added up apart, or float32 would lose small ones beside a large total


class Simultaneous:
    """A sweep in place of the prior's own. Under the Dirichlet prior it draws π each time."""

    def __init__(
        self,
        answers: PackedAnswers,
        examinees: PackedProfiles,
        layout: GroupLayout,
        prior: Correlated | HigherOrder | Dirichlet,
        rng: np.random.Generator,
    ) -> None:
        attributes, words = examinees.mastered.shape
        self._answers, self._examinees, self._prior = answers, examinees, prior
        self._cells = np.ascontiguousarray(layout.index(all_profiles(attributes)), np.uint32)
        self._weights = rows(2**attributes, np.float32)
        self._path = rows(attributes + 1, np.float32)
        self._stream = new_stream(rng)
        # Each prior fills its own part of log P(α) = log π_α + Σ α_k logit_k + constant.
        self._logits = rows(words * attributes, np.float32)  # by word, then attribute
        is_dirichlet = isinstance(prior, Dirichlet)
        self._log_proportions = np.full(2**attributes, -np.inf if is_dirichlet else 0.0)
        self._codes = prior.codes if isinstance(prior, Dirichlet) else np.zeros(0, np.uint64)

    def sweep(self, log_chance: np.ndarray, kept: bool, reflected: bool) -> None:
        if isinstance(prior := self._prior, Dirichlet):
            _draw_proportions(
                prior.codes, prior.allowed, prior.delta, self._stream, self._log_proportions
            )
        with nullcontext() if isinstance(prior, Dirichlet) else prior.as_logits(self._logits):
            _sweep(
                self._answers,
                self._examinees,
                log_chance,
                self._cells,
                self._log_proportions,
                self._logits,
                self._codes,
                self._weights,
                self._path,
                kept,
            )


@lane_kernel
def _draw_proportions(
    codes: np.ndarray, allowed: np.ndarray, delta: float, stream: np.ndarray, out: np.ndarray
) -> None:
    """Draw log π, up to a constant, from Dirichlet(δ + the number with each profile)."""
    for code in allowed:
        out[code] = delta
    for code in codes:
        out[code] += 1
    for code in allowed:
        out[code] = log_gamma(stream, out[code])


@inline
def _cumulate(weights: np.ndarray, largest: Lanes) -> Lanes:
    """Turn rows of log weights into running sums of weights, and return the total."""
    total = repeat(0)
    for start in range(0, len(weights), _RUN):
        run = repeat(0)
        for row in range(start, min(start + _RUN, len(weights))):
            run = run + exp(load(weights, row) - largest)
            store(weights, row, total + run)
        total = total + run
    return total


@lane_kernel
def _sweep(
    answers: PackedAnswers,
    examinees: PackedProfiles,
    log_chance: np.ndarray,
    cells: np.ndarray,
    log_proportions: np.ndarray,
    logits: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    path: np.ndarray,
    kept: bool,
) -> None:
    """Draw each profile from P(α | answers) ∝ P(α) P(answers | α).

    A profile's log weight is its parent's, the same profile without its first attribute, plus
    the change in the few steps that need that attribute. `path` holds the ancestors' values.
    """
    for word in range(len(answers.present)):
        largest = repeat(log_proportions[0])
        store(weights, 0, largest)
        for code in range(1, len(weights)):
            parent = code & (code - 1)
            attribute, depth = count(code - parent - 1), count(parent)
            value = load(path, depth) + load(logits, word * len(examinees.mastered) + attribute)
            for use in range(answers.use_start[attribute], answers.use_start[attribute + 1]):
                step = answers.uses[use, 0]
                if cells[parent, step] != cells[code, step]:
                    right = where(answers.right[step, word], 1, 0)
                    gained = value + gain(log_chance, right, cells[parent, step], cells[code, step])
                    answered = answers.right[step, word] | answers.wrong[step, word]
                    value = where(answered, gained, value)
            store(path, depth + 1, value)
            value = value + log_proportions[code]
            store(weights, code, value)
            largest = max(largest, value)
        target = _cumulate(weights, largest) * uniform_lanes(examinees.streams)

        for attribute in range(len(examinees.mastered)):
            examinees.mastered[attribute, word] = NO_ONE
        # A binary search of the running sums finds the attributes from the last to the first.
        store(path, 1, target)
        for lane in range(count(answers.present[word])):
            code = 0
            for attribute in range(len(examinees.mastered) - 1, -1, -1):
                beyond = weights[code + (1 << attribute) - 1, lane] < path[1, lane]
                code += beyond << attribute
                examinees.mastered[attribute, word] |= np.uint64(beyond) << np.uint64(lane)
            if len(codes):
                codes[word * WIDTH + lane] = code
        if kept:
            for attribute in range(len(examinees.mastered)):
                masters = examinees.mastered[attribute, word]
                add_mastery(examinees, attribute, word, where(masters, 1, 0))
