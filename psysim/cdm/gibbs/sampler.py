"""Run the chains, to a given length or until they have converged."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import count, takewhile
from threading import Event

import numpy as np

from psysim.cdm.decision import JOINT_LIMIT, Decision
from psysim.cdm.gibbs.chain import Chain, Problem
from psysim.cdm.gibbs.convergence import LEAST_ESS, Convergence
from psysim.cdm.gibbs.likelihood import pack_answers
from psysim.cdm.gibbs.posterior import Posterior
from psysim.cdm.gibbs.settings import Sampling, check_sampling
from psysim.cdm.models.hierarchy import Hierarchy, prerequisites
from psysim.cdm.models.items import CdmName, GroupLayout
from psysim.cdm.models.qmatrix import QMatrix

_SHORTEST = 1000
# Up to so many persons: iterations.
_LIMITS = {1000: 243_000, 10_000: 81_000, 30_000: 27_000, 100_000: 9000}
_TELLING = 64_000  # iterations, after which a chain's pace shows whether the limit will do
_LIMIT_BEYOND = 3000
_PERSONS_FOR_THREADS = 5000  # with fewer, threads mostly wait for Python's lock

ProgressCallback = Callable[[int, int], None]


def sample(
    scores: np.ndarray,
    q: QMatrix,
    model: CdmName,
    sampling: Sampling,
    rng: np.random.Generator,
    hierarchy: Hierarchy | None = None,
    threads: int = 1,
    progress: ProgressCallback | None = None,
    decision: Decision | None = None,
) -> Posterior:
    """Return the posterior, given persons × items scores with -1 for not answered.

    The result does not depend on `threads`. Before every iteration, and from any of the threads,
    `progress` is given the chains' mean length and the length at which they will next be judged.
    """
    problem = prepare(scores, q, model, sampling, hierarchy, decision)
    seeds = rng.integers(1 << 63, size=(sampling.chains, 2))
    chains = [Chain(problem, np.random.default_rng(seed)) for seed in seeds]
    checkpoints = lengths(sampling, len(scores))
    for length in checkpoints:
        _run(chains, length, threads if len(scores) >= _PERSONS_FOR_THREADS else 1, progress)
        convergence = Convergence(np.array([chain.judged_draws() for chain in chains]), length)
        if length == checkpoints[-1] or convergence.converged:
            break
        may_give_up = length >= _TELLING and not sampling.max_iterations
        if may_give_up and convergence.ess * checkpoints[-1] / length < LEAST_ESS / 2:
            break
    return Posterior(chains, convergence)


def prepare(
    scores: np.ndarray,
    q: QMatrix,
    model: CdmName,
    sampling: Sampling,
    hierarchy: Hierarchy | None = None,
    decision: Decision | None = None,
) -> Problem:
    """Check the settings, choose the prior and pack the answers."""
    check_sampling(q, model, sampling, hierarchy, decision)
    layout, links = GroupLayout(q, model), prerequisites(hierarchy, q.attributes)
    sampling, delta = sampling.for_test(model, q, links), sampling.delta_for(links)
    lists_profiles = len(links) <= JOINT_LIMIT or decision == "joint"
    answers = pack_answers(scores, layout)
    return Problem(answers, len(scores), layout, links, sampling, delta, lists_profiles)


def lengths(sampling: Sampling, persons: int) -> list[int]:
    """Return the lengths at which chains are judged."""
    if sampling.iterations:
        return [sampling.iterations]
    by_size = (limit for most, limit in _LIMITS.items() if persons <= most)
    limit = sampling.max_iterations or next(by_size, _LIMIT_BEYOND)
    growing = (int(round(_SHORTEST * 2 ** (turn / 2), -2)) for turn in count())
    return [*takewhile(lambda length: length < limit, growing), limit]


def _run(chains: list[Chain], length: int, threads: int, progress: ProgressCallback | None) -> None:
    stop = Event()

    def go_on() -> bool:
        if progress:
            progress(sum(chain.iterations for chain in chains) // len(chains), length)
        return not stop.is_set()

    if threads == 1:
        for chain in chains:
            chain.run(length, go_on)
        return
    with ThreadPoolExecutor(threads) as pool:
        try:
            for run in as_completed([pool.submit(chain.run, length, go_on) for chain in chains]):
                run.result()
        finally:
            stop.set()  # or Ctrl-C would wait for the chains to end
