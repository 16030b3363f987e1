"""The way that Dai et al. select a fact's neurons, which tunes P for each relation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

_SHARE_OF_MAXIMUM = 0.2
_FEWEST_PROMPTS = 3
_FIRST_P, _P_STEP, _EVALUATIONS = 70, 5, 6  # in hundredths, which add exactly
_FEWEST_NEURONS = 2
_MOST_NEURONS = 5


@dataclass(frozen=True, eq=False)
class Votes:
    """How many of a fact's prompts select each of some neurons."""

    neurons: np.ndarray
    counts: np.ndarray
    prompts: int

    @classmethod
    def of(cls, scores: Iterable[np.ndarray]) -> "Votes":
        selected = [np.flatnonzero((each >= _SHARE_OF_MAXIMUM * each.max()) & (each > 0)) for each in scores]
        return cls(*np.unique(np.concatenate([np.zeros(0, int), *selected]), return_counts=True), len(selected))

    def kept(self, hundredths: int) -> np.ndarray:
        return self.neurons[(self.counts >= _FEWEST_PROMPTS) & (100 * self.counts >= hundredths * self.prompts)]


def dai_neurons(relation: Sequence[Votes]) -> list[np.ndarray]:
    """The neurons of each of one relation's facts."""
    p = _FIRST_P
    for _ in range(_EVALUATIONS):
        neurons = [fact.kept(p) for fact in relation]
        average = np.mean([len(each) for each in neurons])
        if _FEWEST_NEURONS <= average <= _MOST_NEURONS:
            break
        p += _P_STEP if average > _MOST_NEURONS else -_P_STEP
    return neurons
