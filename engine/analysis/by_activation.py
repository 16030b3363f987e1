"""Selects neurons for each group of a scan's texts, by what they do there."""

from typing import NamedTuple

import numpy as np

from kattr.engine.records.scans import Tally

_BUSY_PERCENTILE = 95
_KEPT_SHARE = 0.01


class OwnNeurons(NamedTuple):
    """One group's neurons, the clearest first."""

    neurons: np.ndarray
    values: np.ndarray  # of the criterion


def by_contrast(tally: Tally, count: int) -> list[OwnNeurons]:
    """Ranks neurons by how far a group's mean lies above that of all other tokens, in pooled standard deviations.

    The mean must be above 0 too. A neuron that is never on varies so little that a tiny difference would win.
    A gated neuron's sign means nothing, so its difference counts by size, for the side that lies further from 0.
    """
    sums = tally.moments[:2]
    own = sums / tally.tokens.clip(1)[:, None]
    rest = (sums.sum(1, keepdims=True) - sums) / (tally.tokens.sum() - tally.tokens).clip(1)[:, None]
    variance = (own[1] - own[0] ** 2 + rest[1] - rest[0] ** 2) / 2
    differences = (own[0] - rest[0]) / np.sqrt(variance.clip(1e-12))
    if tally.gated:
        is_further = np.abs(own[0]) > np.abs(rest[0])
        effects = np.abs(differences) * is_further
    else:
        effects = differences * (own[0] > 0)
    best = np.argsort(-effects, 1, kind="stable")[:, :count]
    return [OwnNeurons(top[row[top] > 0], row[top][row[top] > 0]) for top, row in zip(best, effects, strict=True)]


def by_lape(tally: Tally) -> list[OwnNeurons]:
    """Tang et al.'s language activation probability entropy. A neuron may belong to several groups."""
    rates = rates_of(tally)
    is_busy = rates > np.percentile(rates[tally.tokens > 0], _BUSY_PERCENTILE)
    candidates = np.flatnonzero(is_busy.any(0))
    shares = rates[:, candidates] / rates[:, candidates].sum(0)
    entropy = -(shares * np.log(np.where(shares > 0, shares, 1))).sum(0)
    kept = np.argsort(entropy, kind="stable")[: max(1, round(_KEPT_SHARE * rates.shape[1]))]
    return [OwnNeurons(candidates[kept][own], entropy[kept][own]) for own in is_busy[:, candidates[kept]]]


def rates_of(tally: Tally) -> np.ndarray:
    """[groups, neurons]: how often each is on."""
    return tally.moments[2] / tally.tokens.clip(1)[:, None]
