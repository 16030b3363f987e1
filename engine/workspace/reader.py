"""Joins sets to their stored results, and keeps what it read for the next view."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial

import numpy as np

from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.engine.records.models import Scope
from kattr.engine.records.results import Summary
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Space
from kattr.prompts.items import Item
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
            return ScoredSet(stored.name, stored.kind, stored.size, [], Space(0, 0), self.scores)
        results = self._store.results
        generation, scored = self._sets.pop((stored, scope.id), (None, None))
        if scored is None or (generation != scope.generation and self._has_grown(scored, stored, scope)):
            prompts = [each for each in self.scored(results.scored_items(scope, stored), scope) if each]
            size = self._store.sets.count_usable(stored, scope.model.causal)
            scored = ScoredSet(
                stored.name, stored.kind, size, prompts, scope.model.space, self.scores, stored.size - size
            )
        self._sets[stored, scope.id] = (scope.generation, scored)
        if len(self._sets) > _SETS_KEPT:
            self._sets.popitem(last=False)
        return scored

    def _has_grown(self, scored: ScoredSet, stored: StoredSet, scope: Scope) -> bool:
        """Whether more prompts are scored now, or more of them in full."""
        count = partial(self._store.results.count_scored, scope, stored)
        if count() != len(scored.prompts):
            return True
        dense = sum(each.dense for each in scored.prompts)
        return dense < len(scored.prompts) and count(dense=True) != dense

    def scored(self, items: Sequence[Item], scope: Scope | None) -> list[Scored | None]:
        """None where an item lacks a result. It keeps nothing, so any thread may call it."""
        targets = self._store.results.first_summaries(scope, items)
        if scope and scope.contrasts:
            return [Scored(item, target) if target else None for item, target in zip(items, targets, strict=True)]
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
