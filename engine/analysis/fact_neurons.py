"""The neurons of many facts, each on its own, and how far any two agree."""

from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.overlap import measured
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.engine.analysis.sparse import fact_neurons, top_floor

MOST_SELECTED = 5_000_000


class Candidates:
    """What groups of paraphrases may select, at one P. It is made once, and then follows t quickly."""

    def __init__(self, scored: ScoredSet, facts: Sequence[Sequence[Scored]], parameters: Parameters) -> None:
        self._scored = scored
        self._facts = facts
        summaries = [[each.target for each in fact] for fact in facts]
        self.found = [fact_neurons(own, parameters.p, parameters.absolute) for own in summaries]
        self.floors = np.array([max(top_floor(s, parameters.absolute) for s in own) for own in summaries], np.float32)

    def selected(self, parameters: Parameters) -> list[np.ndarray]:
        """Each group's neurons. Where t is below what its top neurons tell, every score is read."""
        t = np.float32(parameters.t)
        chosen = [neurons[levels > t] for neurons, levels in self.found]
        total = 0
        for place in np.flatnonzero(self.floors > t):
            chosen[place] = np.flatnonzero(self._scored.fact_levels(self._facts[place], parameters) > t)
            total += len(chosen[place])
            if total > MOST_SELECTED:
                raise NothingToShow(f"These facts select over {MOST_SELECTED:,} neurons in all. Raise the threshold.")
        return chosen


def overlaps(selections: Sequence[np.ndarray], measure: str) -> np.ndarray:
    """Of every selection with every other. NaN where the measure has no value."""
    sizes = np.array([len(each) for each in selections])
    _, columns, users = np.unique(np.concatenate(selections), return_inverse=True, return_counts=True)
    # Most neurons have one user, and so cannot be shared.
    is_shared = users > 1
    kept = is_shared[columns]
    uses = np.zeros((len(selections), is_shared.sum()), np.float32)
    uses[np.repeat(np.arange(len(selections)), sizes)[kept], (np.cumsum(is_shared) - 1)[columns[kept]]] = 1
    shared = uses @ uses.T
    np.fill_diagonal(shared, sizes)
    own = sizes.astype(np.float32)
    return measured(shared, own[:, None], own, measure)
