"""Each person's mastery probabilities and the profile that is decided on."""

from collections.abc import Callable
from typing import NamedTuple, get_args

import numpy as np

from psysim.cdm.decision import Decision, decision_for
from psysim.cdm.inference.identification import equivalence_classes
from psysim.cdm.models.items import DiagnosticItems
from psysim.cdm.models.pattern_tree import UNDERFLOW, WIDTH, fill_table, in_tiles, pattern_tree
from psysim.cdm.models.posterior import Parameters, check_parameters, choose, posteriors
from psysim.cdm.models.profiles import pack
from psysim.cdm.models.qmatrix import as_scores
from psysim.numerics.jit import kernel
from psysim.numerics.lanes import load, store, total
from psysim.support.errors import InputError, suggest

_TIED = 1 - 1e-9


class Classification(NamedTuple):
    mastery: np.ndarray  # persons × attributes
    profile: np.ndarray  # the one decided on
    probability: np.ndarray  # of that profile, together with those equivalent to it


def classify(
    scores: np.ndarray,
    fit: Parameters,
    rng: np.random.Generator | None = None,
    decision: Decision | None = None,
) -> Classification:
    """Classify persons by the posterior distribution of their profiles.

    Profiles that the items cannot tell apart compete as one set, since only the sum of their
    proportions is known. The likeliest member stands for the set.

    Parameters
    ----------
    scores
        Persons × items, with -1 or NaN for a missing answer. They need not be those of the fit.
    fit
        The `parameters` of a result of `diagnose`.
    rng
        Breaks ties at random. Without it, a tie goes to the first profile.
    decision
        `joint` takes the most probable profile, and `marginal` the likelier state of each
        attribute. By default `joint` up to 12 attributes.

    Returns
    -------
    Classification
        Each person's `mastery` probabilities, chosen `profile` and its `probability`.

    Examples
    --------
    >>> from psysim import cdm
    >>> fit = cdm.diagnose([[0, 0, 0], [1, 1, 1]] * 20, cdm.QMatrix.of([[1]] * 3)).parameters
    >>> classify([[1, 1, -1]], fit).profile
    array([[ True]])
    """
    check_parameters(fit)
    if decision not in (None, *(rules := get_args(Decision))):
        raise InputError(f"decision: there is no {decision!r}. {suggest(str(decision), rules)}")
    scores, items, profiles = as_scores(scores, fit.items.q), fit.items, fit.profiles
    sets = equivalence_classes(items, profiles)
    if decision_for(decision, profiles.shape[1]) == "marginal":
        return _by_attributes(scores, fit, sets, rng)
    mastery = np.zeros((len(scores), profiles.shape[1]))
    chosen, probability = np.full(len(scores), -1), np.empty(len(scores))
    if (
        isinstance(items, DiagnosticItems)
        and items.scoring == "sequential"
        and sets[-1] == len(sets) - 1
    ):
        terms = in_tiles(np.column_stack([fit.proportions, profiles]), float)
        tree = pattern_tree(scores, items.q, items.layout.index(profiles))
        work = np.zeros((len(scores), 3))
        _classify(items.probability.copy(), terms, *tree, work, mastery, chosen, probability)
    if len(rest := np.flatnonzero(chosen < 0)):
        mastery[rest], chosen[rest], probability[rest] = _by_sets(scores[rest], fit, sets, rng)
    return Classification(
        np.minimum(mastery, 1, out=mastery), profiles.take(chosen, 0), probability
    )


def attribute_accuracy(mastery: np.ndarray, profile: np.ndarray) -> np.ndarray:
    """Return the mean posterior probability of each attribute's state in the chosen profiles.

    This is τ_k of Wang, Song, Chen, Meng and Ding (2015). Their τ is the mean of
    `Classification.probability`.
    """
    return np.where(profile, mastery, 1 - mastery).mean(axis=0)


def chance_of_profiles(
    fit: Parameters, sets: np.ndarray
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Return a function of persons' profiles and posteriors: the chance of each one's set."""
    set_of = dict(zip(pack(fit.profiles).tolist(), sets.tolist(), strict=True))

    def chance(profile: np.ndarray, posterior: np.ndarray) -> np.ndarray:
        own = np.array([set_of.get(code, -1) for code in pack(profile).tolist()])
        return posterior.sum(axis=1, where=sets == own[:, None])

    return chance


def _by_attributes(
    scores: np.ndarray, fit: Parameters, sets: np.ndarray, rng: np.random.Generator | None
) -> Classification:
    """Take the likelier state of each attribute.

    No attribute is likelier than its prerequisite, and one threshold serves all of a person's
    attributes, so the profile respects a hierarchy.
    """
    profiles, blocks, chance_of = fit.profiles.astype(float), [], chance_of_profiles(fit, sets)
    for posterior, _ in posteriors(scores, fit):
        mastery = np.minimum(posterior @ profiles, 1)
        side = 1 if rng is None else rng.choice([-1, 1], (len(mastery), 1))  # of a tie at 0.5
        profile = mastery > 0.5 + side * (1 - _TIED)
        blocks.append((mastery, profile, chance_of(profile, posterior)))
    return Classification(*map(np.concatenate, zip(*blocks, strict=True)))


def _by_sets(
    scores: np.ndarray, fit: Parameters, sets: np.ndarray, rng: np.random.Generator | None
) -> tuple[np.ndarray, ...]:
    """Classify by logarithms. This is slower, but takes any items, ties and test length."""
    order = np.argsort(sets, kind="stable")
    starts = np.flatnonzero(np.diff(sets[order], prepend=-1))
    profiles, blocks = fit.profiles.astype(float), []
    for posterior, _ in posteriors(scores, fit):
        mastery = posterior @ profiles
        if len(starts) < len(sets):
            of_set = np.add.reduceat(posterior[:, order], starts, axis=1)
            posterior *= _is_greatest(of_set)[:, sets]
        else:
            of_set = posterior
        blocks.append((mastery, choose(_is_greatest(posterior), rng), of_set.max(axis=1)))
    return tuple(map(np.concatenate, zip(*blocks, strict=True)))


def _is_greatest(table: np.ndarray) -> np.ndarray:
    return table >= table.max(axis=1, keepdims=True) * _TIED


@kernel
def _classify(
    passing: np.ndarray,
    terms: np.ndarray,
    groups: np.ndarray,
    links: np.ndarray,
    nodes: np.ndarray,
    table: np.ndarray,
    work: np.ndarray,
    mastery: np.ndarray,
    chosen: np.ndarray,
    probability: np.ndarray,
) -> None:
    """Apply Bayes' rule, with π_c and then profile c in `terms`.

    `work` keeps the sum of each person's π_c L_ic, the greatest and the next greatest. `chosen` is
    left at -1 for a tie or an underflow.
    """
    persons, attributes = mastery.shape
    for tile in range(len(groups)):
        fill_table(passing, groups, tile, links, table)
        first_term, spare = tile * (1 + attributes), len(links)
        for person in range(persons):
            joint = load(terms, first_term)
            for chunk in range(nodes.shape[1]):
                joint = joint * load(table, nodes[person, chunk])
            for attribute in range(attributes):
                mastery[person, attribute] += total(joint * load(terms, first_term + 1 + attribute))
            in_tile, best, second = total(joint), work[person, 1], work[person, 2]
            work[person, 0] += in_tile
            if in_tile >= best * _TIED:
                store(table, spare, joint)
                likeliest = chosen[person]
                for lane in range(WIDTH):
                    value = table[spare, lane]
                    likeliest = tile * WIDTH + lane if value > best else likeliest
                    second, best = max(second, min(best, value)), max(best, value)
                chosen[person], work[person, 1], work[person, 2] = likeliest, best, second
    for person in range(persons):
        share, best = 1 / work[person, 0], work[person, 1]
        probability[person] = best * share
        for attribute in range(attributes):
            mastery[person, attribute] *= share
        if best < UNDERFLOW or work[person, 2] >= best * _TIED:
            chosen[person] = -1
