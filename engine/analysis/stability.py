"""How far the paraphrases of a fact select the same neurons."""

import itertools
import random
from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.overlap import Overlap
from kattr.engine.analysis.scored import Scored
from kattr.engine.analysis.selection import top_levels
from kattr.engine.records.space import Space

_MOST_PAIRS = 28  # of one fact: all those of eight prompts


def paraphrase_overlap(fact: Sequence[Scored], thresholds: Sequence[float], absolute: bool, space: Space) -> Overlap:
    """[pairs of prompts, thresholds], from their top neurons alone. NaN where a t needs more than those."""
    limits = np.array(thresholds, np.float32)
    layers, width = space
    pairs = list(itertools.combinations(range(len(fact)), 2))
    pairs = random.Random(0).sample(pairs, _MOST_PAIRS) if len(pairs) > _MOST_PAIRS else pairs
    passing = {}
    by_layer = {}
    for place in {place for pair in pairs for place in pair}:
        summary = fact[place].target
        passing[place] = passes = top_levels(summary, absolute) > limits[:, None]  # [thresholds, top]
        counts = passes @ np.eye(layers)[space.layers_of(summary.top_neurons)]
        by_layer[place] = np.where(passes[:, -1:] & (len(summary.top_neurons) < space.size), np.nan, counts)
    rows = []
    for a, b in pairs:
        _, in_a, in_b = np.intersect1d(fact[a].target.top_neurons, fact[b].target.top_neurons, return_indices=True)
        shared = (passing[a][:, in_a] & passing[b][:, in_b]).sum(1)
        rows.append([by_layer[a].sum(1), by_layer[b].sum(1), shared, (by_layer[a] * by_layer[b]).sum(1) / width])
    return Overlap(*np.reshape(rows, (len(pairs), 4, len(limits))).swapaxes(0, 1))


def mean_of_known(values: np.ndarray) -> np.ndarray:
    """Over the first axis. NaN where no value is known."""
    known = np.isfinite(values).sum(0)
    return np.where(known > 0, np.nansum(values, 0) / np.maximum(known, 1), np.nan)
