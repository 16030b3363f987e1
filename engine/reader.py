"""Joins sets to their stored results, and keeps what it read for the next view."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial

import numpy as np

from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.prompts.items import Item
from kattr.store.models import Scope
from kattr.store.results import Summary
from kattr.store.sets import StoredSet
from kattr.store.store import Store

_SCORE_BYTES_KEPT = 600_000_000
_SETS_KEPT = 256


class Reader:
    """For use from one thread at a time."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sets: OrderedDict[tuple[StoredSet, int], tuple[int, ScoredSet]] = OrderedDict()
        self._scores: OrderedDict[str, np.ndarray] = OrderedDict()
        self._score_bytes = 0

    def scored_set(self, stored: StoredSet, scope: Scope | None) -> ScoredSet:
        if scope is None:
            return ScoredSet(stored.name, stored.kind, stored.size, [], (0, 0), self.scores)
        results = self._store.results
        revision, scored = self._sets.pop((stored, scope.id), (None, None))
        if scored is None or (revision != scope.revision and self._has_grown(scored, stored, scope)):
            prompts = [each for each in self.scored(results.scored_items(scope, stored), scope) if each]
            shape = (scope.model.layers, scope.model.width)
            size = self._store.sets.count_usable(stored, scope.model.causal)
            scored = ScoredSet(stored.name, stored.kind, size, prompts, shape, self.scores, stored.size - size)
        self._sets[stored, scope.id] = (scope.revision, scored)
        if len(self._sets) > _SETS_KEPT:
            self._sets.popitem(last=False)
        return scored

    def _has_grown(self, scored: ScoredSet, stored: StoredSet, scope: Scope) -> bool:
        count, dense = (
            partial(self._store.results.count_scored, scope, stored),
            sum(each.dense for each in scored.prompts),
        )
        return count() != len(scored.prompts) or (dense < len(scored.prompts) and count(dense=True) != dense)

    def scored(self, items: Sequence[Item], scope: Scope | None) -> list[Scored | None]:
        """Keeps nothing, so any thread may call it."""
        targets = self._store.results.summaries(scope, [(item.prompt, item.target) for item in items])
        pairs = [(item.prompt, item.foil) for item in items if item.foil]
        found = iter(self._store.results.summaries(scope, pairs))
        foils = [next(found) if item.foil else None for item in items]
        return [
            Scored(item, target, foil) if target and (foil or not item.foil) else None
            for item, target, foil in zip(items, targets, foils, strict=True)
        ]

    def scores(self, summary: Summary) -> np.ndarray:
        if summary.key not in self._scores:
            self._scores[summary.key] = scores = self._store.results.scores(summary)
            self._score_bytes += scores.nbytes
            while self._score_bytes > _SCORE_BYTES_KEPT and len(self._scores) > 1:
                self._score_bytes -= self._scores.popitem(last=False)[1].nbytes
        self._scores.move_to_end(summary.key)
        return self._scores[summary.key]
