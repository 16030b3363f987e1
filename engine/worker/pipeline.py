"""Scores a run with its three stages overlapped: claiming and tokenising, computing, and writing."""

import gc
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from kattr.engine.machine import limits
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.models import Scope
from kattr.engine.records.runs import Run
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.scorer import Answered
from kattr.engine.worker.scoring_setup import ScoringSetup
from kattr.engine.worker.tokenised_tasks import Compute, TokenisedTasks
from kattr.engine.worker.writer import Writer
from kattr.store.store import Store

# A claim is sorted by length before batching, so it should hold many batches.
_CLAIM_SECONDS = 10
_SMALLEST_CLAIM = 256
_LARGEST_CLAIM = 16_384
_COLLECTIONS_PER_FULL_ONE = 1000
T = TypeVar("T")


class Pipeline:
    def __init__(
        self, store: Store, worker_id: int, run: Run, scope: Scope, tokeniser: Tokeniser, setup: ScoringSetup
    ) -> None:
        self._store = store
        self._worker_id = worker_id
        self._run = run
        self._scope = scope
        self._tokeniser = tokeniser
        self._setup = setup
        self._compute: Compute | None = None
        self._clock = time.perf_counter()

    def run(
        self, load: Callable[[], Compute], should_stop: Callable[[], bool], between_claims: Callable[[], None]
    ) -> None:
        """Scores until no task is left or `should_stop`. `load` is called only if needed, and is not timed."""
        store = self._store
        finish = partial(store.queue.finish, self._run, self._scope, self._worker_id)
        with _rare_full_collections(), _stage() as claimer, _stage() as writing:
            writer = Writer(writing, finish)
            claimed = self._claim(ahead=False)
            while claimed.size:
                upcoming = claimer.submit(self._claim, ahead=True)
                for outcomes in claimed.outcomes(partial(self._computed, load)):
                    writer.add(outcomes, self._lap() / store.queue.workers_on(self._run))
                    if should_stop():
                        return writer.flush()
                between_claims()
                if not (claimed := upcoming.result()).size:
                    writer.flush()
                    claimed = self._claim(ahead=False)

    def _claim(self, ahead: bool) -> TokenisedTasks:
        store = self._store
        run = store.runs.get(self._run.id)
        size = int((run.rate or 0) / store.queue.workers_on(run) * _CLAIM_SECONDS)
        tasks = store.queue.claim(run, self._worker_id, min(_LARGEST_CLAIM, max(_SMALLEST_CLAIM, size)), ahead)
        return TokenisedTasks(tasks, self._tokeniser, self._setup, partial(store.results.known, dense=run.dense))

    def _computed(self, load: Callable[[], Compute], questions: Sequence[Question]) -> Iterable[Answered]:
        if self._compute is None:
            before = time.perf_counter()
            self._compute = load()
            self._clock += time.perf_counter() - before
        return self._compute(questions)

    def _lap(self) -> float:
        before = self._clock
        self._clock = time.perf_counter()
        return self._clock - before


def _stage() -> Executor:
    """Returns where a stage runs: in a thread of its own, or between batches if the address space is limited.

    Under such a limit a batch may take all that is left, and a thread beside it would fail the run.
    """
    return _SameThread() if limits.address_space_is_limited() else ThreadPoolExecutor(1)


class _SameThread(Executor):
    def submit(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        done: Future[T] = Future()
        done.set_result(function(*arguments, **keywords))
        return done


@contextmanager
def _rare_full_collections() -> Iterator[None]:
    """Makes full garbage collections rare. A claim's many small objects set them off, and each stops all threads."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, max(old, _COLLECTIONS_PER_FULL_ONE))
    try:
        yield
    finally:
        gc.set_threshold(young, middle, old)
