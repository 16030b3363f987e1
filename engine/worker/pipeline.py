"""Scores a run with its three stages overlapped: claiming and tokenising, computing, and writing."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from kattr.engine.attribution.batch import Query
from kattr.engine.models.encoding import Encoder
from kattr.engine.worker.computing import Assignment, Computed
from kattr.engine.worker.scoring import Claim
from kattr.store.models import Scope
from kattr.store.run import Run
from kattr.store.store import Store

Compute = Callable[[list[Query]], Iterable[Computed]]
# A claim is sorted by length before batching, so it should hold many batches.
_CLAIM_SECONDS = 10
_SMALLEST_CLAIM, _LARGEST_CLAIM = 256, 16_384


class Pipeline:
    def __init__(
        self, store: Store, worker_id: int, run: Run, scope: Scope, encoder: Encoder, assignment: Assignment
    ) -> None:
        self._store, self._worker_id, self._run, self._scope = store, worker_id, run, scope
        self._encoder, self._assignment = encoder, assignment
        self._compute: Compute | None = None
        self._clock = time.perf_counter()

    def run(
        self, load: Callable[[], Compute], should_stop: Callable[[], bool], between_claims: Callable[[], None]
    ) -> None:
        """`load` is called only if something must be computed, and its time is not counted."""
        store, writing = self._store, Future[None]()
        writing.set_result(None)
        with ThreadPoolExecutor(1) as claimer, ThreadPoolExecutor(1) as writer:
            claim = self._claim(ahead=False)
            while claim.size:
                upcoming = claimer.submit(self._claim, ahead=True)
                for outcomes in claim.outcomes(partial(self._computed, load)):
                    writing.result()  # a disk that cannot keep up must not fill the memory
                    seconds = self._lap() / store.queue.workers_on(self._run)
                    writing = writer.submit(
                        store.queue.finish, self._run, self._scope, self._worker_id, outcomes, seconds
                    )
                    if should_stop():
                        return writing.result()
                between_claims()
                if not (claim := upcoming.result()).size:
                    writing.result()
                    claim = self._claim(ahead=False)

    def _claim(self, ahead: bool) -> Claim:
        store, run = self._store, self._store.runs.get(self._run.id)
        size = int((run.rate or 0) / store.queue.workers_on(run) * _CLAIM_SECONDS)
        tasks = store.queue.claim(run, self._worker_id, min(_LARGEST_CLAIM, max(_SMALLEST_CLAIM, size)), ahead)
        return Claim(tasks, self._encoder, self._assignment, partial(store.results.known, dense=run.dense))

    def _computed(self, load: Callable[[], Compute], work: list[Query]) -> Iterable[Computed]:
        if self._compute is None:
            before = time.perf_counter()
            self._compute = load()
            self._clock += time.perf_counter() - before
        return self._compute(work)

    def _lap(self) -> float:
        before, self._clock = self._clock, time.perf_counter()
        return self._clock - before
