"""The prior π ~ Dirichlet(δ, …, δ) on the proportions of the allowed profiles.

The sequential sampler integrates π out, since drawing it would take 2^K steps. The prior odds of
an attribute are then (n[on] + δ) / (n[off] + δ), where n counts the *other* examinees who have
this examinee's profile with the attribute on, and with it off.
"""

import math
from functools import cached_property

import numpy as np

from psysim.cdm.gibbs.hierarchy import ONE, constraints_on, pack_links
from psysim.cdm.gibbs.likelihood import PackedAnswers, PackedProfiles, add_mastery, log_ratio
from psysim.cdm.gibbs.variates import odds_factor
from psysim.cdm.gibbs.words import NO_ONE, WIDTH, count, exp, inline, lane_kernel, where
from psysim.cdm.models.hierarchy import AllowedProfiles, allowed_profiles
from psysim.cdm.models.profiles import pack, unpack
from psysim.numerics.hashing import mix
from psysim.numerics.lanes import load, rows, store

_COUNTS_A_PERSON = 32  # up to here, a count for every profile is no larger than a hash table


class Dirichlet:
    """One chain's profiles as codes, and how many examinees have each."""

    def __init__(
        self,
        answers: PackedAnswers,
        examinees: PackedProfiles,
        profiles: np.ndarray,
        prerequisites: np.ndarray,
        delta: float,
        rng: np.random.Generator,
    ) -> None:
        persons, attributes = profiles.shape
        self.codes, self.delta = np.array(pack(profiles)), delta
        self._answers, self._examinees, self._prerequisites = answers, examinees, prerequisites
        self._links = pack_links(prerequisites)
        self._pseudo_counts = delta * _profiles_by_mastery(prerequisites)
        self._rng = rng
        if 2**attributes <= _COUNTS_A_PERSON * persons:
            self._keys, self._places = np.zeros(0, np.uint64), np.zeros(0, np.uint32)
            self._counts = np.bincount(self.codes.view(int), minlength=2**attributes).astype("i4")
        else:
            self._keys = np.zeros(4 << persons.bit_length(), np.uint64)
            self._places = np.zeros(persons, np.uint32)
            self._counts = np.zeros(2 * len(self._keys), np.int32)
        self._scratch = rows(3, np.float32)

    @cached_property
    def allowed(self) -> np.ndarray:
        """The codes of the allowed profiles."""
        return pack(allowed_profiles(self._prerequisites)).astype(int)

    def update(self, warming_up: bool, reflected: bool) -> None:
        """With π integrated out, there is nothing to update."""

    def variables(self) -> dict[str, np.ndarray]:
        """Draw each attribute's sum of π over the profiles that hold it, which has a Beta law."""
        masters = np.bitwise_count(self._examinees.mastered).sum(axis=1, dtype=int)
        lacking, holding = self._pseudo_counts.T
        return {
            "prevalence": self._rng.beta(holding + masters, lacking + len(self.codes) - masters)
        }

    def sweep(self, log_chance: np.ndarray, kept: bool, reflected: bool) -> None:
        _sweep(
            self._answers,
            self._examinees,
            log_chance,
            self.delta,
            self._links,
            self.codes,
            self._counts,
            self._keys,
            self._places,
            self._scratch,
            kept,
            reflected,
        )

    def proportions(self) -> np.ndarray:
        """Return the mean of π, for all 2^K profiles, given the present profiles."""
        counts = np.bincount(self.codes.view(int), minlength=2 ** len(self._prerequisites)) * 1.0
        counts[self.allowed] += self.delta
        return counts / counts.sum()

    def new_profiles(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Draw profiles with the probabilities that `proportions` gives, without listing them."""
        persons = len(self.codes)
        seen = rng.binomial(size, persons / (persons + self._pseudo_counts[0].sum()))
        copies = unpack(rng.choice(self.codes, seen), len(self._prerequisites))
        return np.concatenate([copies, AllowedProfiles(self._prerequisites).draw(rng, size - seen)])


def _profiles_by_mastery(prerequisites: np.ndarray) -> np.ndarray:
    """Return K × 2: how many allowed profiles lack each attribute, and how many hold it."""
    attributes = len(prerequisites)
    if not prerequisites.any():
        return np.full((attributes, 2), 2.0 ** (attributes - 1))
    unsettled = ~(prerequisites | np.eye(attributes, dtype=bool))
    holding = [AllowedProfiles(prerequisites[rest][:, rest]).count() for rest in unsettled]
    total = AllowedProfiles(prerequisites).count()
    return np.array([(total - held, held) for held in holding], float)


@inline
def _count_by_hash(
    codes: np.ndarray, attribute: int, keys: np.ndarray, places: np.ndarray, counts: np.ndarray
) -> None:
    """Give each pair of profiles that differ in `attribute` alone two neighbouring counts."""
    for old in range(len(keys)):
        keys[old] = counts[2 * old] = counts[2 * old + 1] = 0
    last, shift = np.uint64(len(keys) - 1), np.uint64(attribute)
    for person in range(len(codes)):
        key = codes[person] | ONE << shift  # never 0, which marks a free slot
        slot = mix(key, 0) & last
        while min(keys[slot], keys[slot] ^ key):  # taken by another key: one test, seldom true
            slot = (slot + ONE) & last
        keys[slot], places[person] = key, slot + slot
        counts[slot + slot + (codes[person] >> shift & ONE)] += 1


@lane_kernel
def _sweep(
    answers: PackedAnswers,
    examinees: PackedProfiles,
    log_chance: np.ndarray,
    delta: float,
    links: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
    keys: np.ndarray,
    places: np.ndarray,
    scratch: np.ndarray,
    kept: bool,
    reflected: bool,
) -> None:
    """Draw each attribute given the others: odds = likelihood ratio × (n[on] + δ) / (n[off] + δ).

    The ratios and the uniform draws are taken 64 at a time. Only the counts, which each
    examinee changes for the next, go one by one.
    """
    hashed, pseudo = len(keys) > 0, np.float32(delta)
    for attribute in range(len(examinees.mastered)):
        shift = np.uint64(attribute)
        others = ~(ONE << shift)
        apart = ONE if hashed else ~others
        if hashed:
            _count_by_hash(codes, attribute, keys, places, counts)
        for word in range(len(answers.present)):
            before = examinees.mastered[attribute, word]
            ready, bound = constraints_on(examinees.mastered, links, attribute, word)
            ratio = exp(log_ratio(answers, examinees, log_chance, attribute, word))
            ratio = where(bound, math.inf, where(ready, ratio, 0))
            store(scratch, 0, ratio * odds_factor(examinees.streams, before, reflected))
            masters = NO_ONE
            for lane in range(np.uint64(count(answers.present[word]))):
                person = np.uint64(word * WIDTH) + lane
                code = codes[person]
                off = np.uint64(places[person]) if hashed else code & others
                was = np.int64(code >> shift & ONE)
                lacking, holding = counts[off] - 1 + was, counts[off + apart] - was
                against, towards = np.float32(lacking) + pseudo, np.float32(holding) + pseudo
                now = against < towards * scratch[0, lane]
                counts[off], counts[off + apart] = lacking + 1 - now, holding + now
                codes[person] = code & others | np.uint64(now) << shift
                masters |= np.uint64(now) << lane
                scratch[1, lane], scratch[2, lane] = against, towards
            examinees.mastered[attribute, word] = masters
            if kept:
                chance = 1 / (1 + load(scratch, 1) / load(scratch, 2) / ratio)
                add_mastery(examinees, attribute, word, chance)
