"""Selects facts' neurons from their results' top neurons alone.

That is exact down to a result's floor: the lowest t at which all the neurons that it selects are among its top ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kattr.engine.analysis.selection import agreeing_prompts
from kattr.engine.records.results import FLOATS, INDICES, TOP_NEURONS, Summary

_MOST_VOTES_AT_ONCE = 2**24


class FactNeurons(NamedTuple):
    """Pairs of a fact and a neuron that it selects, in order of fact."""

    facts: np.ndarray
    neurons: np.ndarray
    levels: np.ndarray  # the t up to which each is selected; empty unless they were asked for
    floors: np.ndarray  # [facts]: the highest among each fact's prompts


@dataclass(frozen=True, eq=False)
class TopNeurons:
    """The top neurons of many results, one result's after another's."""

    counts: np.ndarray  # [results]
    floors: np.ndarray  # [results]
    neurons: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, neurons: Sequence[bytes], scores: Sequence[bytes], absolute: bool, lowest: float) -> "TopNeurons":
        """Takes each result's arrays as they are stored, and keeps the neurons whose level is above `lowest`."""
        counts = np.fromiter(map(len, scores), int) // FLOATS.itemsize
        ends = np.cumsum(counts)
        levels = np.frombuffer(b"".join(scores), FLOATS)
        if not absolute:
            peaks = levels[(ends - counts)[counts > 0]]
            divisors = np.repeat(np.where(peaks > 0, peaks, np.inf), counts[counts > 0])
            levels = np.divide(levels, divisors, out=divisors)
        floors = np.zeros(len(counts), np.float32)
        is_cut = counts >= TOP_NEURONS  # a shorter list leaves nothing out
        floors[is_cut] = levels[ends[is_cut] - 1].clip(0)
        kept = np.flatnonzero(levels > np.float32(lowest))
        numbers = np.frombuffer(b"".join(neurons), INDICES).take(kept)
        narrowest = np.min_scalar_type(numbers.max(initial=0))
        return cls(np.diff(kept.searchsorted(ends), prepend=0), floors, numbers.astype(narrowest), levels.take(kept))

    def by_fact(self, facts: np.ndarray, p: float, t: float, with_levels: bool) -> FactNeurons:
        """The neurons that are above t in more than P of a fact's results.

        `facts` numbers each result's fact from 0, and has -1 for a result to leave out.
        """
        used = facts >= 0
        sizes, size_of_fact = np.unique(np.bincount(facts[used]), return_inverse=True)
        needed = np.array([agreeing_prompts(p, each) for each in sizes.tolist()], int)[size_of_fact]
        floors = np.zeros(len(needed), np.float32)
        np.maximum.at(floors, facts[used], self.floors[used])
        size = int(self.neurons.max(initial=0)) + 1
        # Facts are taken in batches, so that a pair fits in 32 bits and the votes fit in memory.
        batch = min(2**32 // size, len(needed) // (len(self.levels) // _MOST_VOTES_AT_ONCE + 1) + 1)
        found = []
        for first in range(0, max(1, len(needed)), batch):
            pairs, levels = self._votes(np.where(facts < first + batch, facts - first, -1), size, t, with_levels)
            is_first = np.ones(len(pairs) + 1, bool)
            is_first[1:-1] = pairs[1:] != pairs[:-1]
            bounds = np.flatnonzero(is_first)
            # A pair that needs n votes has the level of its nth highest.
            deciding = bounds[1:] - needed[first:].take(pairs.take(bounds[:-1]) // size)
            chosen = deciding.compress(deciding >= bounds[:-1])
            own_facts, neurons = np.divmod(pairs[chosen].astype(int), size)
            found.append((own_facts + first, neurons, levels[chosen] if with_levels else levels))
        own_facts, neurons, levels = map(np.concatenate, zip(*found, strict=True))
        return FactNeurons(own_facts, neurons, levels, floors)

    def _votes(self, facts: np.ndarray, size: int, t: float, with_levels: bool) -> tuple[np.ndarray, np.ndarray]:
        """A vote is a neuron above t in one result. Returns each `fact * size + neuron` and its level, sorted."""
        is_vote = self.levels > np.float32(t)
        if (facts < 0).any():
            is_vote &= np.repeat(facts >= 0, self.counts)
        pairs = np.repeat((facts * size).astype(np.uint32), self.counts)
        pairs += self.neurons
        pairs = pairs.compress(is_vote)
        if not with_levels:  # which halves the time
            pairs.sort()
            return pairs, self.levels[:0]
        # Positive floats are in the order of their bits, so one quick sort of integers does what lexsort would.
        both = np.sort(pairs.astype(np.uint64) << 32 | self.levels.compress(is_vote).view(np.uint32))
        return (both >> 32).astype(np.uint32), both.astype(np.uint32).view(np.float32)


def fact_neurons(facts: Sequence[Sequence[Summary]], p: float, absolute: bool) -> FactNeurons:
    """All that these groups of results may select, at any t."""
    summaries = [each for fact in facts for each in fact]
    top = TopNeurons.of(*packed_tops(summaries), absolute, 0)
    return top.by_fact(np.repeat(np.arange(len(facts)), [len(fact) for fact in facts]), p, 0, with_levels=True)


def packed_tops(summaries: Sequence[Summary]) -> tuple[list[bytes], list[bytes]]:
    """Each result's top neurons and top scores, as they are stored."""
    neurons = [each.top_neurons.astype(INDICES, copy=False).tobytes() for each in summaries]
    return neurons, [each.top_scores.astype(FLOATS, copy=False).tobytes() for each in summaries]
