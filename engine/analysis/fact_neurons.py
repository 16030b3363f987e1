"""The neurons of many facts, each on its own, and how far any two agree."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.overlap import measured
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.engine.analysis.sparse import fact_neurons

MOST_SELECTED = 5_000_000
_FEW_USERS = 24
Found = tuple[np.ndarray, np.ndarray]  # neurons and their levels


class FactSelector:
    """Selects the neurons of many groups of paraphrases at one P. It is made once, and then follows t quickly."""

    def __init__(self, scored: ScoredSet, facts: Sequence[Sequence[Scored]], parameters: Parameters) -> None:
        self._scored = scored
        self._facts = facts
        top = fact_neurons([[each.target for each in fact] for fact in facts], parameters.p, parameters.absolute)
        starts = top.facts.searchsorted(range(len(facts) + 1)).tolist()
        self.found = [(top.neurons[start:end], top.levels[start:end]) for start, end in pairwise(starts)]
        self.floors = top.floors
        self._deeper: dict[int, tuple[np.float32, Found]] = {}  # by place: a lower floor, and what lies above it

    def selected(self, parameters: Parameters) -> list[np.ndarray]:
        """Each group's neurons. Where t is below what its top neurons tell, every score is read."""
        t = np.float32(parameters.t)
        chosen = [neurons[levels > t] for neurons, levels in self.found]
        total = 0
        for place in np.flatnonzero(self.floors > t).tolist():
            chosen[place] = self._below_floor(place, parameters)
            total += len(chosen[place])
            if total > MOST_SELECTED:
                raise NothingToShow(f"These facts select over {MOST_SELECTED:,} neurons in all. Raise the threshold.")
        return chosen

    def _below_floor(self, place: int, parameters: Parameters) -> np.ndarray:
        """Keeps what lies above half of t, so that the next steps of t need no reading."""
        t = np.float32(parameters.t)
        deeper = self._deeper.get(place)
        if deeper is None or deeper[0] > t:
            every_level = self._scored.fact_levels(self._facts[place], parameters).ravel()
            above = np.flatnonzero(every_level > t / 2)
            deeper = t / 2, (above, every_level[above])
            if len(above) * len(self._facts) <= MOST_SELECTED:
                self._deeper[place] = deeper
        neurons, levels = deeper[1]
        return neurons[levels > t]

    def down_to(self, places: Sequence[int], lowest: Parameters) -> tuple[float, Iterator[Found]]:
        """The lowest t at which these groups are all exact, and each one's neurons and levels down to `lowest`."""
        t = np.float32(lowest.t)
        deep = {at for at in places if self.floors[at] > t and all(each.target.dense for each in self._facts[at])}

        def found(place: int) -> Found:
            if place not in deep:
                return self.found[place]
            levels = self._scored.fact_levels(self._facts[place], lowest).ravel()
            return np.flatnonzero(levels > t), levels[levels > t]

        return max(float(t if place in deep else self.floors[place]) for place in places), map(found, places)


def overlaps(selections: Sequence[np.ndarray], measure: str) -> np.ndarray:
    """The overlap of every selection with every other. It is NaN where the measure has no value."""
    sizes = np.array([len(each) for each in selections])
    neurons = np.concatenate(selections)
    order = np.argsort(neurons.astype(np.min_scalar_type(neurons.max(initial=0))), kind="stable")  # 16 bits sort fast
    owners = np.repeat(np.arange(len(selections)), sizes)[order]
    neurons = neurons[order]
    users = np.bincount(neurons)[neurons]
    # Most neurons have few users, whose pairs are quicker to list than to multiply out.
    is_common = users > _FEW_USERS
    is_rare = (users > 1) & ~is_common
    shared = _by_product(owners[is_common], neurons[is_common], len(selections))
    _add_pairs(shared, owners[is_rare], neurons[is_rare])
    np.fill_diagonal(shared, sizes)
    own = sizes.astype(np.float32)
    return measured(shared, own[:, None], own, measure)


def _by_product(owners: np.ndarray, neurons: np.ndarray, count: int) -> np.ndarray:
    distinct, columns = np.unique(neurons, return_inverse=True)
    uses = np.zeros((count, len(distinct)), np.float32)
    uses[owners, columns] = 1
    return uses @ uses.T


def _add_pairs(shared: np.ndarray, owners: np.ndarray, neurons: np.ndarray) -> None:
    """The neurons are in order, so the users of one stand together."""
    for apart in range(1, _FEW_USERS):
        first = np.flatnonzero(neurons[apart:] == neurons[:-apart])
        a = owners[first]
        b = owners[first + apart]
        np.add.at(shared.reshape(-1), np.concatenate([a * len(shared) + b, b * len(shared) + a]), np.float32(1))
