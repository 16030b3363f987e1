"""Joins sets to their stored results, and keeps what it read for the next view."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from kattr.engine.analysis.digest import DIGEST_EDITION, Digest, digest_of
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet, UnreadPrompts
from kattr.engine.records.models import Scope
from kattr.engine.records.results import Summary
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Space
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item
from kattr.store.digest_pages import read_page
from kattr.store.results import SCORES_REMOVED
from kattr.store.store import Store

# A callback for the share of a set that has been read so far. It is not called for a set in memory.
Advance = Callable[[float], None]
_PAGE = 2048
_SCORE_BYTES_KEPT = 600_000_000
_SETS_KEPT = 1024
# A digest serves any t down to this share of the t it was made for. Serving all would take far more room.
_DIGEST_REACH = 2 / 3


class Reader:
    """Reads scored sets and remembers them. Only one thread may use it at a time."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sets: OrderedDict[tuple[StoredSet, int, bool], tuple[int, ScoredSet]] = OrderedDict()
        self._scores: OrderedDict[str, np.ndarray] = OrderedDict()
        self._score_bytes = 0

    def scored_set(
        self, stored: StoredSet, scope: Scope | None, advance: Advance | None = None, only_for: Parameters | None = None
    ) -> ScoredSet:
        """Returns the set with its scores. With `only_for` it reads just a digest for those parameters, for speed."""
        if scope is None:
            return ScoredSet(stored.name, stored.kind, stored.size, [], Space(0, 0), self.scores)
        if only_for:
            scope = self._store.models.scope(scope.id)  # The caller's scope may be of an earlier generation.
        key = (stored, scope.id, only_for is None)
        generation, scored = self._sets.pop(key, (None, None))
        if scored and only_for and not scored.digest().serves(only_for.absolute, only_for.t):
            scored = None
        if scored is None or (generation != scope.generation and self._has_grown(scored, stored, scope)):
            scored = self._read(stored, scope, advance or (lambda share: None), only_for)
        self._sets[key] = (scope.generation, scored)
        if len(self._sets) > _SETS_KEPT:
            self._sets.popitem(last=False)
        return scored

    def _has_grown(self, scored: ScoredSet, stored: StoredSet, scope: Scope) -> bool:
        """Whether more prompts are scored now, or more of them in full."""
        count = partial(self._store.results.count_scored, scope, stored)
        if count() != len(scored.prompts):
            return True
        dense = scored.flags("dense").sum()
        return dense < len(scored.prompts) and count(dense=True) != dense

    def _read(self, stored: StoredSet, scope: Scope, advance: Advance, only_for: Parameters | None) -> ScoredSet:
        prompts: Sequence[Scored]
        if only_for:
            digest = self._digest(stored, scope, only_for, advance)
            prompts = UnreadPrompts(digest, partial(self._prompts_at, stored, scope))
        else:
            items = self._store.results.scored_items(scope, stored)
            pages = (items[page.start : page.stop] for page in _pages(len(items), advance))
            prompts = [each for page in pages for each in self.scored(page, scope) if each]
        size = self._store.sets.count_usable(stored, scope.model.causal)
        by_token = self._store.results.token_scores if scope.by_token else None
        skipped = stored.size - size
        described = (stored.name, stored.kind, size)
        return ScoredSet(*described, prompts, scope.model.space, self.scores, skipped, 0, by_token, scope.chat)

    def _digest(self, stored: StoredSet, scope: Scope, parameters: Parameters, advance: Advance) -> Digest:
        store = self._store
        recipe = f"{DIGEST_EDITION} {stored.kind}"
        arrays = store.digests.get(scope, stored, recipe)
        if arrays and (kept := Digest.from_arrays(arrays)).serves(parameters.absolute, parameters.t):
            return kept
        pages = (read_page(store.db, scope, stored, page) for page in _pages(stored.size, advance))
        digest = digest_of(pages, stored.kind, parameters.absolute, parameters.t * _DIGEST_REACH)
        store.digests.put(scope, stored, recipe, digest.arrays())
        return digest

    def _prompts_at(self, stored: StoredSet, scope: Scope, positions: list[int]) -> list[Scored]:
        prompts = [each for each in self.scored(self._store.sets.items(stored, positions), scope) if each]
        if len(prompts) < len(positions):
            raise KattrError(SCORES_REMOVED)
        return prompts

    def scored(self, items: Sequence[Item], scope: Scope | None) -> list[Scored | None]:
        """Returns each item with its results, or None if it lacks one. It caches nothing, so any thread may call it."""
        targets = self._store.results.first_summaries(scope, items)
        precision = scope.precision if scope else ""
        if scope and scope.contrasts:
            found_with = zip(items, targets, strict=True)
            return [Scored(item, target, None, precision) if target else None for item, target in found_with]
        pairs = [(item.prompt, scope.answers(item)[1] if scope else "") for item in items if item.foil]
        found = iter(self._store.results.summaries(scope, pairs))
        foils = [next(found) if item.foil else None for item in items]
        return [
            Scored(item, target, foil, precision) if target and (foil or not item.foil) else None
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


def _pages(size: int, advance: Advance) -> Iterator[range]:
    """Yields the positions up to `size` in pages. There is always one page, which may be empty."""
    for start in range(0, max(1, size), _PAGE):
        advance(start / max(1, size))
        yield range(start, min(size, start + _PAGE))
    advance(1)
