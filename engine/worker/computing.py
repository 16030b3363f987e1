"""From queries to results. Touches no database, so the same code serves the worker and a cluster's actors."""

import hashlib
import itertools
import json
import logging
import traceback
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from kattr.engine.attribution.batch import MOST_ROWS, Query
from kattr.engine.methods import METHODS
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.encoding import Encoder
from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.settings import Settings
from kattr.engine.worker.batching import plan_batches
from kattr.engine.worker.gpu_faults import first_line, is_out_of_memory, recover
from kattr.engine.worker.summarising import NOT_FINITE, summarise
from kattr.prompts.errors import KattrError
from kattr.store.results import Result

log = logging.getLogger(__name__)
_OUT_OF_MEMORY = "Out of memory, even for this prompt alone."
# Of the budget, for the clean pass. Its projections stay while the other passes use the budget itself.
_CLEAN_SHARE = 0.5
# A prompt's scores and their intermediates take about as much memory as this many of its tokens.
_SCORES_AS_TOKENS = 6
# After this many prompts in a row have failed for one reason, the fault may not be theirs.
_FAILURES_ALIKE = 12
# By key: a result, or the reason why there is none.
Computed = dict[str, Result | str]


@dataclass(frozen=True)
class Assignment:
    """All that decides a result, besides its query."""

    identity: str
    settings: Settings
    dense: bool

    @classmethod
    def of(cls, checkpoint: Checkpoint, settings: Settings, dense: bool) -> "Assignment":
        # The fast path once scored these models, wrongly, and those results must not be found.
        suffix = " by the reference path" if checkpoint.architecture.unusual_attention else ""
        return cls(checkpoint.model.identity + suffix, settings, dense)

    def keys(self, query: Query) -> list[str]:
        """One for each answer."""
        deciding = ([self.identity, self._spec, query.token_ids, query.positions, each] for each in query.answers)
        return [hashlib.sha256(json.dumps(each).encode()).hexdigest()[:32] for each in deciding]

    @cached_property
    def _spec(self) -> str:
        return self.settings.spec


class Computer:
    def __init__(self, network: Network, encoder: Encoder, assignment: Assignment, budget: int) -> None:
        self._network, self._encoder, self._assignment = network, encoder, assignment
        self._budget = max(1, budget)  # in token-layers; halved whenever memory runs out
        self._last_good: Query | None = None
        self._streak: list[str] = []  # the one reason of the latest failures, once for each
        self._logged: set[str] = set()

    def __call__(self, work: list[Query]) -> Iterator[Computed]:
        """A batch at a time. Lack of memory shrinks the batches; other faults single out a prompt."""
        batches, last_good_budget = self._planned(work), self._budget
        while batches:
            batch = batches.popleft()
            outcome = self._attempt(batch)
            if not isinstance(outcome, str):
                last_good_budget = self._budget
                yield outcome
                has_failures = any(isinstance(result, str) for result in outcome.values())
                for query in batch:
                    failed = has_failures and NOT_FINITE in map(outcome.get, self._assignment.keys(query))
                    self._note(query, NOT_FINITE if failed else None)
            elif outcome == _OUT_OF_MEMORY and self._budget > len(batch[0].token_ids) * self._network.layers:
                self._budget //= 2
                batches = self._planned(itertools.chain(batch, *batches))
            elif len(batch) > 1:
                batches.extendleft([batch[len(batch) // 2 :], batch[: len(batch) // 2]])
            else:
                self._budget = last_good_budget  # one prompt was at fault, so the others need not crawl
                batches = self._planned(itertools.chain(*batches)) if outcome == _OUT_OF_MEMORY else batches
                yield dict.fromkeys(self._assignment.keys(batch[0]), outcome)
                self._note(batch[0], outcome)

    def _note(self, query: Query, failure: str | None) -> None:
        """Stops the run when prompts keep failing alike, unless one that worked before still does."""
        if failure is None:
            self._last_good = query
            self._streak = []
            return
        self._streak = [*self._streak, failure] if failure in self._streak else [failure]
        if len(self._streak) < _FAILURES_ALIKE:
            return
        again = self._attempt([self._last_good]) if self._last_good else failure
        if isinstance(again, str) or NOT_FINITE in again.values():
            raise KattrError(f"Stopped, since {_FAILURES_ALIKE} prompts in a row failed alike: {failure}")
        self._streak = []

    def _planned(self, queries: Iterable[Query]) -> deque[list[Query]]:
        tokens, fast = int(_CLEAN_SHARE * self._budget / self._network.layers), isinstance(self._network, FastNetwork)
        # A method of many passes for each prompt gains nothing from a batch, and would hold up the queue.
        many_passes = not fast or self._assignment.settings.method in ("ablation", "shapley")
        most_prompts = 2 if many_passes else min(MOST_ROWS, max(1, tokens // _SCORES_AS_TOKENS))
        return deque(plan_batches(queries, tokens, most_prompts, may_pad=fast))

    def _attempt(self, batch: list[Query]) -> Computed | str:
        """The batch's results, or why it failed."""
        assignment = self._assignment
        try:
            found = METHODS[assignment.settings.method](self._network, batch, assignment.settings, self._budget)
            return dict(summarise(found, batch, [*map(assignment.keys, batch)], self._encoder, assignment.dense))
        except Exception as error:
            reason = _OUT_OF_MEMORY if is_out_of_memory(error) else f"{type(error).__name__}: {first_line(error)}"
            if reason not in self._logged:
                self._logged.add(reason)
                # As text, since a handler that keeps records would keep the batch's tensors with the traceback.
                log.error("A batch of %d failed\n%s", len(batch), traceback.format_exc())
        recover(self._network.device)
        return reason
