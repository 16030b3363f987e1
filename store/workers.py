"""The workspace's workers. Each holds a lock on its presence file, which tells the living from the dead."""

import json
from collections.abc import Sequence
from dataclasses import replace

from kattr.engine.records.workers import Worker
from kattr.store import locks
from kattr.store.database import Database
from kattr.store.presence import path_of
from kattr.store.queue import Queue


class Workers:
    def __init__(self, db: Database) -> None:
        self._db = db

    def living(self) -> list[Worker]:
        return [worker for worker in self._recorded() if self.is_alive(worker)]

    def dead(self) -> list[Worker]:
        return [worker for worker in self._recorded() if not self.is_alive(worker)]

    def is_alive(self, worker: Worker) -> bool:
        return bool(worker.presence) and locks.is_held(path_of(self._db.folder, worker.presence))

    def own(self) -> Worker | None:
        """The worker that this process is."""
        return next((worker for worker in self._recorded() if worker.presence == self._db.presence.name), None)

    def register(self, device: str, version: str, origin: str, presence: str) -> int:
        serves = json.dumps([device])
        return self._db.insert(
            "workers", device=device, serves=serves, version=version, origin=origin, presence=presence
        )

    def set_pid(self, worker_id: int, pid: int) -> None:
        self._db.change("UPDATE workers SET pid = ? WHERE id = ?", [pid, worker_id])

    def take_card(self, worker: Worker, card: str, device: str, serves: Sequence[str]) -> bool:
        """Claims a GPU. Returns False if a worker from the same surroundings has it, and will take these runs too."""
        with self._db.writing():
            rivals = [other for other in self.living() if (other.card, other.origin) == (card, worker.origin)]
            if any(not other.stopping for other in rivals):
                return False
            sql = "UPDATE workers SET card = ?, device = ?, serves = ? WHERE id = ?"
            self._db.change(sql, [card, device, json.dumps(list(serves)), worker.id])
        return True

    def announce(self, worker_id: int, activity: str, progress: float | None, memory: str) -> None:
        sql = "UPDATE workers SET activity = ?, progress = ?, memory = ? WHERE id = ?"
        self._db.urgently(lambda: self._db.change(sql, [activity, progress, memory, worker_id]))

    def mark_stopping(self, worker_id: int) -> None:
        self._db.urgently(lambda: self._db.change("UPDATE workers SET stopping = 1 WHERE id = ?", [worker_id]))

    def remove(self, worker_id: int, *, died: bool = False) -> None:
        def removal() -> None:
            Queue(self._db).release(worker_id, died=died)
            self._db.change("DELETE FROM workers WHERE id = ?", [worker_id])

        self._db.urgently(removal)

    def _recorded(self) -> list[Worker]:
        rows = self._db.all("SELECT * FROM workers ORDER BY id")
        return [
            replace(Worker(**row), serves=tuple(json.loads(row["serves"])), stopping=bool(row["stopping"]))
            for row in rows
        ]
