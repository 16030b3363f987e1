"""Follows each fact's neurons through checkpoints, fine-tunes or edits of one model."""

from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.overlap import measured
from kattr.engine.records.space import Space


class NeuronHistory:
    """Which models have each use, which is a pair of a fact and one of its neurons. Counts are [models, facts]."""

    def __init__(self, selections: Sequence[tuple[np.ndarray, np.ndarray]], facts: int, space: Space) -> None:
        """Each model's selection is its uses: their facts and their neurons."""
        own = [fact * space.size + neuron for fact, neuron in selections]
        uses = np.unique(np.concatenate(own))
        self.facts, self.neurons = np.divmod(uses, space.size)
        self.present = np.stack([np.isin(uses, each) for each in own])  # [models, uses]
        self._fact_count = facts

    def overlap_with_last(self, measure: str) -> np.ndarray:
        sizes = self._by_fact(self.present)
        return measured(self._by_fact(self.present & self.present[-1]), sizes, sizes[-1], measure)

    def turnover(self) -> tuple[np.ndarray, np.ndarray]:
        """Counts neurons gained and lost since the previous model, each as [models, facts]. Row 0 is NaN."""
        earlier = self.present[:-1]
        later = self.present[1:]
        none = np.full((1, self._fact_count), np.nan)
        return np.vstack([none, self._by_fact(later & ~earlier)]), np.vstack([none, self._by_fact(earlier & ~later)])

    @property
    def first_seen(self) -> np.ndarray:
        return self.present.argmax(0)

    @property
    def last_seen(self) -> np.ndarray:
        return len(self.present) - 1 - self.present[::-1].argmax(0)

    @property
    def settled_from(self) -> np.ndarray:
        """The model from which each use stays to the end, or their number if the last lacks it."""
        return len(self.present) - self.present[::-1].cumprod(0).sum(0)

    def _by_fact(self, flags: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(self.facts, each, self._fact_count) for each in flags]).astype(float)
