"""From tasks to outcomes. Touches no database, so any process that has the model can run it."""

import hashlib
import itertools
import json
import logging
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import torch

from kattr.engine.attribution.batch import Query
from kattr.engine.methods import METHODS
from kattr.engine.models.encoding import Encoder
from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.settings import Settings
from kattr.engine.worker.batching import plan_batches
from kattr.engine.worker.summarising import summarise
from kattr.prompts.errors import KattrError
from kattr.store.queue import Outcome, Task
from kattr.store.results import Lookup, Result

log = logging.getLogger(__name__)
# Leaves room for several of each prompt's paths in one pass, and keeps a CPU batch to a few seconds.
_ROWS_PER_PROMPT = 4
_OUT_OF_MEMORY = "Out of memory, even for this prompt alone."


@dataclass
class _Pending:
    """A task whose answers are not all scored yet."""

    outcome: Outcome
    missing: set[str] = field(default_factory=set)


class Scorer:
    def __init__(
        self, identity: str, encoder: Encoder, settings: Settings, budget_for: Callable[[Network], int], dense: bool
    ) -> None:
        self._identity, self._encoder, self.settings = identity, encoder, settings
        self._budget_for, self._dense = budget_for, dense
        self.budget = 0  # in token-layers; set once the model is loaded, and halved whenever memory runs out

    def score(
        self, tasks: Sequence[Task], known: Callable[[list[str]], set[str]], network: Callable[[], Network]
    ) -> Iterator[list[Outcome]]:
        """Outcomes, a batch at a time. `network` is called only if `known` lacks some result's key."""
        settled, encoded = [], []
        for task in tasks:
            try:
                queries = [self._encoder.encode(task.prompt, answer) for answer in task.answers]
                encoded.append((task, queries, [self._key(query) for query in queries]))
            except KattrError as error:
                settled.append(Outcome(task, error=str(error)))
        stored = known([key for _, _, keys in encoded for key in keys])

        waiting: dict[str, list[_Pending]] = defaultdict(list)
        work: list[Query] = []
        for task, queries, keys in encoded:
            by_key = dict(zip(keys, queries, strict=True))
            lookups = tuple(Lookup(task.prompt, *pair) for pair in zip(task.answers, keys, strict=True))
            pending = _Pending(Outcome(task, lookups), by_key.keys() - stored)
            work += _merged([query for key, query in by_key.items() if key in pending.missing and key not in waiting])
            for key in pending.missing:
                waiting[key].append(pending)
            if not pending.missing:
                settled.append(pending.outcome)
        if settled:
            yield settled
        if work:
            yield from self._deliver(network(), work, waiting)

    def _deliver(
        self, network: Network, work: list[Query], waiting: dict[str, list[_Pending]]
    ) -> Iterator[list[Outcome]]:
        self.budget = self.budget or max(1, self._budget_for(network))
        for results in self._batches(network, work):
            finished = []
            for key, result in results.items():
                for index, pending in enumerate(waiting.pop(key)):
                    outcome = pending.outcome
                    if isinstance(result, str):
                        pending.outcome = replace(outcome, error=result)
                    else:
                        fresh = outcome.computed or index == 0  # later askers count as cached
                        pending.outcome = replace(outcome, results=(*outcome.results, result), computed=fresh)
                    pending.missing.remove(key)
                    if not pending.missing:
                        finished.append(pending.outcome)
            yield finished

    def _batches(self, network: Network, work: list[Query]) -> Iterator[dict[str, Result | str]]:
        """A result or a reason for each answer. Lack of memory shrinks batches; other faults single out a prompt."""

        def planned(queries: Iterable[Query]) -> deque[list[Query]]:
            return deque(
                plan_batches(
                    queries, self.budget // (_ROWS_PER_PROMPT * network.layers), isinstance(network, FastNetwork)
                )
            )

        batches, last_good_budget = planned(work), self.budget
        while batches:
            batch = batches.popleft()
            outcome = self._attempt(network, batch)
            if not isinstance(outcome, str):
                last_good_budget = self.budget
                yield outcome
            elif outcome == _OUT_OF_MEMORY and self.budget > len(batch[0].token_ids) * network.layers:
                self.budget //= 2
                batches = planned(itertools.chain(batch, *batches))
            elif len(batch) > 1:
                batches.extendleft([batch[len(batch) // 2 :], batch[: len(batch) // 2]])
            else:
                self.budget = last_good_budget  # one prompt was at fault, so the others need not crawl
                batches = planned(itertools.chain(*batches)) if outcome == _OUT_OF_MEMORY else batches
                yield {self._key(replace(batch[0], answers=(answer,))): outcome for answer in batch[0].answers}

    def _attempt(self, network: Network, batch: list[Query]) -> dict[str, Result | str] | str:
        """The batch's results, or why it failed."""
        try:
            return self._compute(network, batch)
        except Exception as error:
            log.exception("A batch of %d failed", len(batch))
            reason = _OUT_OF_MEMORY if _is_out_of_memory(error) else f"{type(error).__name__}: {error}"
        # Outside the handler, whose traceback would keep the failed batch's tensors alive.
        if network.device.type == "cuda":
            _recover(network.device)
        return reason

    def _compute(self, network: Network, batch: list[Query]) -> dict[str, Result | str]:
        found = METHODS[self.settings.method](network, batch, self.settings, self.budget)
        keys = [[self._key(replace(query, answers=(answer,))) for answer in query.answers] for query in batch]
        return dict(summarise(found, batch, keys, self._encoder, self._dense))

    def _key(self, query: Query) -> str:
        deciding = [self._identity, self.settings.spec, query.token_ids, query.positions, query.answers[0]]
        return hashlib.sha256(json.dumps(deciding).encode()).hexdigest()[:32]


def _merged(queries: list[Query]) -> list[Query]:
    """A good and a bad form of equal length have the same input, and share its forward passes."""
    if len(queries) == 2 and queries[0].token_ids == queries[1].token_ids:
        return [replace(queries[0], answers=queries[0].answers + queries[1].answers)]
    return queries


def _is_out_of_memory(error: Exception) -> bool:
    signs = ("can't allocate memory", "out of memory", "ALLOC_FAILED")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def _recover(gpu: torch.device) -> None:
    try:
        torch.cuda.synchronize(gpu)
        torch.cuda.empty_cache()
    except RuntimeError as error:
        # Some CUDA errors break the context for good. Dying hands the claim to a fresh worker.
        raise SystemExit(f"The GPU can no longer be used: {error}") from error
