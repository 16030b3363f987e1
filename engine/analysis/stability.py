"""How far the paraphrases of a fact select the same neurons."""

import itertools
import random
from collections.abc import Sequence
from functools import cache

import numpy as np

from kattr.engine.analysis.overlap import Overlap
from kattr.engine.analysis.scored import Scored
from kattr.engine.analysis.selection import prompt_levels
from kattr.engine.records.space import Space

_MOST_PAIRS = 28  # of one fact: all those of eight prompts


class Paraphrases:
    """Pairs of one fact's prompts, with their top neurons matched once for every t."""

    def __init__(self, fact: Sequence[Scored], absolute: bool, space: Space) -> None:
        self._space = space
        places, (self._a, self._b) = _pairs(len(fact))
        summaries = [fact[place].target for place in places]
        lengths = np.array([len(each.top_neurons) for each in summaries])
        owners = np.repeat(np.arange(len(summaries)), lengths)
        neurons = np.concatenate([each.top_neurons for each in summaries])
        self._levels = np.concatenate([prompt_levels(each.top_scores, absolute) for each in summaries])
        self._cells = owners * space.layers + space.layers_of(neurons)  # in a table of prompts by layers
        # Below its last level, a prompt may select neurons that it did not keep.
        self._floors = np.where(lengths < space.size, self._levels[np.cumsum(lengths) - 1], -np.inf)

        distinct, columns = np.unique(neurons, return_inverse=True)
        table = np.full((len(summaries), len(distinct)), -np.inf, self._levels.dtype)
        table[owners, columns] = self._levels
        in_both = np.minimum(table[self._a], table[self._b])
        self._shared_pairs, columns = np.nonzero(in_both > -np.inf)
        self._shared_levels = in_both[self._shared_pairs, columns]

    def overlap(self, thresholds: Sequence[float]) -> Overlap:
        """The overlap at rising thresholds: [pairs of prompts, thresholds]. It is NaN where top neurons are too few."""
        limits = np.array(thresholds, np.float32)
        prompts = len(self._floors)
        layers = self._space.layers
        by_layer = _passing(self._cells, prompts * layers, self._levels, limits).reshape(prompts, layers, -1)
        by_layer = np.where(self._floors[:, None, None] > limits, np.nan, by_layer)
        a = by_layer[self._a]
        b = by_layer[self._b]
        shared = _passing(self._shared_pairs, len(a), self._shared_levels, limits)
        return Overlap(a.sum(1), b.sum(1), shared, (a * b).sum(1) / self._space.width)


@cache
def _pairs(prompts: int) -> tuple[np.ndarray, np.ndarray]:
    """The places of the prompts that are in some pair, and each pair's two places among those: [2, pairs]."""
    pairs = list(itertools.combinations(range(prompts), 2))
    pairs = random.Random(0).sample(pairs, _MOST_PAIRS) if len(pairs) > _MOST_PAIRS else pairs
    places, among = np.unique(np.ravel(pairs), return_inverse=True)
    return places, among.reshape(-1, 2).T


def _passing(groups: np.ndarray, count: int, levels: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """How many of each group's levels are above each limit: [groups, limits]."""
    steps = len(limits) + 1
    limits_passed = limits.searchsorted(levels)
    tally = np.bincount(groups * steps + limits_passed, minlength=count * steps).reshape(count, steps)
    return tally[:, :0:-1].cumsum(1, float)[:, ::-1]
