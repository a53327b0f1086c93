"""The E-step of every model: the likelihood, and expected passes and failures by group.

The steps are cut into chunks. Each answer pattern that occurs in a chunk is a node of a tree,
whose likelihood is its parent's times one step's. A person's likelihood is then the product of
one node a chunk, and expected counts flow back down the same tree. Classes are taken 32 at
a time, so the tables stay in the CPU's nearest cache and memory never grows as persons × 2^K.
"""

from typing import NamedTuple

import numpy as np

from psysim.cdm.models import ItemModel, Layout
from psysim.cdm.posterior import Parameters, class_counts
from psysim.cdm.qmatrix import step_outcomes
from psysim.numerics.jit import kernel
from psysim.numerics.lanes import DOUBLES, load, rows, spread, store, total

WIDTH = DOUBLES.width
_UNDERFLOW = 1e-280


class Expected(NamedTuple):
    """With L_ic the likelihood of person i in class c, and L_i = Σ_c π_c L_ic."""

    loglik: float
    passes: np.ndarray  # for each entry of the flat vector of probabilities
    failures: np.ndarray
    pull: np.ndarray  # Σ_i L_ic / L_i, the derivative by π_c; times π_c, the class's persons
    bend: np.ndarray  # π_c Σ_i (L_ic / L_i)², which tells the curvature along π_c


class EStep:
    """One set of answers, arranged once for many E-steps."""

    def __init__(self, scores: np.ndarray, layout: Layout, profiles: np.ndarray) -> None:
        self._scores, self._layout, self._profiles = scores, layout, profiles
        self.index = layout.index(profiles)
        tiles = -(-len(profiles) // WIDTH)
        padded = self.index.take(np.arange(tiles * WIDTH), axis=0, mode="clip")
        groups = padded.reshape(tiles, WIDTH, -1).swapaxes(1, 2).astype(np.uint32, order="C")
        links, nodes = _pattern_tree(np.ascontiguousarray(step_outcomes(scores, layout.q).T))
        self._arrangement = groups, links, nodes, rows(len(links), float), rows(len(links), float)
        self._prior, self._likelihood = rows(tiles, float), np.empty(len(scores))

    def __call__(self, probability: np.ndarray, proportions: np.ndarray) -> Expected:
        classes, likelihood = len(proportions), self._likelihood
        self._prior.ravel()[:classes] = proportions
        by_group, by_class = (
            np.zeros((2, len(probability))),
            np.empty((2 * len(self._prior), WIDTH)),
        )
        underflow = _expect(
            probability, self._prior, *self._arrangement, likelihood, by_group, by_class
        )
        failures, passes = by_group[0], by_group[1]
        pull, bend = by_class.ravel()[:classes], by_class.ravel()[self._prior.size :][:classes]
        if not underflow:
            return Expected(np.log(likelihood, out=likelihood).sum(), passes, failures, pull, bend)

        # Only on tests of some hundred items: these persons go the slower way, by logarithms.
        left_out = likelihood < _UNDERFLOW
        model = Parameters(ItemModel(self._layout, probability), self._profiles, proportions)
        rest = class_counts(self._scores[left_out], model)
        np.add.at(passes, self.index, rest.passes)
        np.add.at(failures, self.index, rest.failures)
        rest_pull = rest.persons / np.maximum(proportions, _UNDERFLOW)
        loglik = np.log(likelihood[~left_out]).sum() + rest.loglik
        return Expected(loglik, passes, failures, pull + rest_pull, bend + rest_pull)


def _pattern_tree(outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's parent and factor, and persons × chunks of nodes.

    Node 0 is the empty pattern, and node 1 + 2 × step + outcome is one step's outcome.
    """
    steps, persons = outcomes.shape
    chunk_size = min(max(persons // 24, 8), 512)
    links, columns = [np.zeros((1 + 2 * steps, 2), np.uint32)], []
    step, first_node = 0, 1 + 2 * steps
    while step < steps:
        children = np.zeros((3 * chunk_size, 2), np.uint32)
        grown, column = np.empty_like(children), np.zeros(persons, np.uint32)
        step, size = _grow(outcomes, step, chunk_size, children, grown, column)
        # Renumber the chunk's nodes to follow those before; its root stays node 0.
        for nodes in (grown[1:size, 0], column):
            nodes += (nodes > 0) * np.uint32(first_node - 1)
        links.append(grown[1:size])
        columns.append(column)
        first_node += size - 1
    return np.concatenate(links), np.stack(columns, axis=1)


@kernel
def _grow(
    outcomes: np.ndarray,
    step: int,
    chunk_size: int,
    children: np.ndarray,
    links: np.ndarray,
    nodes: np.ndarray,
) -> tuple[int, int]:
    """Add steps to a chunk until it has enough nodes. Return the next step and the node count."""
    size = 1
    while step < outcomes.shape[0] and size < chunk_size:
        for node in range(size):
            children[node, 0] = children[node, 1] = 0
        for person in range(len(nodes)):
            outcome, node = outcomes[step, person], nodes[person]
            if outcome >= 0:
                if children[node, outcome] == 0:
                    children[node, outcome] = size
                    links[size, 0], links[size, 1] = node, 1 + 2 * step + outcome
                    size += 1
                nodes[person] = children[node, outcome]
        step += 1
    return step, size


@kernel
def _expect(
    probability: np.ndarray,
    prior: np.ndarray,
    groups: np.ndarray,
    links: np.ndarray,
    nodes: np.ndarray,
    table: np.ndarray,
    counts: np.ndarray,
    likelihood: np.ndarray,
    by_group: np.ndarray,
    by_class: np.ndarray,
) -> bool:
    """Fill the parts of `Expected` (Bock and Aitkin, 1981). Return whether anyone was left out.

    A first sweep over the classes sums L_i, and a second shares each person out among them.
    The sweeps meet in the last tile, which is visited once.
    """
    tiles, steps, _ = groups.shape
    persons, chunks = nodes.shape
    underflow = False
    for person in range(persons):
        likelihood[person] = 0.0
    store(table, 0, spread(1.0))
    for turn in range(2 * tiles - 1):
        tile = turn % tiles
        for step in range(steps):
            for lane in range(WIDTH):
                passing = probability[groups[tile, step, lane]]
                table[1 + 2 * step, lane], table[2 + 2 * step, lane] = 1 - passing, passing
        for node in range(1 + 2 * steps, len(links)):
            store(table, node, load(table, links[node, 0]) * load(table, links[node, 1]))

        if turn < tiles - 1:
            for person in range(persons):
                joint = load(prior, tile)
                for chunk in range(chunks):
                    joint = joint * load(table, nodes[person, chunk])
                likelihood[person] += total(joint)
            continue

        for node in range(len(links)):
            store(counts, node, spread(0.0))
        pulled = bent = spread(0.0)
        for person in range(persons):
            ratio = load(table, nodes[person, 0])
            for chunk in range(1, chunks):
                ratio = ratio * load(table, nodes[person, chunk])
            if turn == tiles - 1:
                likelihood[person] += total(ratio * load(prior, tile))
            if likelihood[person] < _UNDERFLOW:
                underflow = True
                continue
            ratio = ratio * (1 / likelihood[person])
            for chunk in range(chunks):
                store(counts, nodes[person, chunk], load(counts, nodes[person, chunk]) + ratio)
            pulled, bent = pulled + ratio, bent + ratio * load(prior, tile) * ratio
        store(by_class, tile, pulled)
        store(by_class, tiles + tile, bent)
        for node in range(len(links) - 1, 2 * steps, -1):
            for side in range(2):
                above = links[node, side]
                store(counts, above, load(counts, above) + load(counts, node))
        for step in range(steps):
            for lane in range(WIDTH):
                group = groups[tile, step, lane]
                by_group[0, group] += prior[tile, lane] * counts[1 + 2 * step, lane]
                by_group[1, group] += prior[tile, lane] * counts[2 + 2 * step, lane]
    return underflow
