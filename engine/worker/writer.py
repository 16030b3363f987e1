"""Stores a run's outcomes in a thread of its own."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future

from kattr.store.queue import Outcome

# A disk that cannot keep up must not fill the memory.
_MOST_BYTES_BEHIND = 2**25


class Writer:
    """Writes in the background. Batches that arrive while it is busy are stored together, which is far cheaper."""

    def __init__(self, thread: Executor, finish: Callable[[Sequence[Outcome], float], None]) -> None:
        """`finish` takes outcomes and the seconds that they took."""
        self._thread = thread
        self._finish = finish
        self._batches: deque[tuple[Sequence[Outcome], float]] = deque()
        self._writes: deque[tuple[Future[None], int]] = deque()  # each with the bytes of its batch

    def add(self, outcomes: Sequence[Outcome], seconds: float) -> None:
        """Queues a batch for writing, and raises any error of an earlier write."""
        while self._writes and (self._writes[0][0].done() or self._bytes_behind() > _MOST_BYTES_BEHIND):
            self._await_oldest()
        self._batches.append((outcomes, seconds))
        size = sum(each.stored_bytes for each in outcomes)
        self._writes.append((self._thread.submit(self._write), size))

    def flush(self) -> None:
        while self._writes:
            self._await_oldest()

    def _bytes_behind(self) -> int:
        return sum(size for _, size in self._writes)

    def _await_oldest(self) -> None:
        write, _ = self._writes.popleft()
        write.result()

    def _write(self) -> None:
        batches = [self._batches.popleft() for _ in range(len(self._batches))]
        if batches:
            outcomes = [outcome for batch, _ in batches for outcome in batch]
            self._finish(outcomes, sum(seconds for _, seconds in batches))
