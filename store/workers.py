"""The workspace's workers. Each holds a lock file, which tells the living from the dead."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kattr.store import locks
from kattr.store.database import Database
from kattr.store.queue import Queue


@dataclass(frozen=True)
class Worker:
    id: int
    pid: int
    device: str
    serves: tuple[str, ...]  # the requested devices whose runs it takes
    version: str
    activity: str
    progress: float | None  # of the activity, from 0 to 1
    memory: str
    stopping: bool


class Workers:
    def __init__(self, db: Database) -> None:
        self._db = db

    def living(self) -> list[Worker]:
        return [worker for worker in self._recorded() if locks.is_held(self.lock_path(worker.id))]

    def lock_path(self, worker_id: int) -> Path:
        return self._db.lock_path(f"worker-{worker_id}")

    def register(self, device: str, version: str) -> int:
        return self._db.insert("workers", device=device, serves=json.dumps([device]), version=version)

    def set_pid(self, worker_id: int, pid: int) -> None:
        self._db.change("UPDATE workers SET pid = ? WHERE id = ?", [pid, worker_id])

    def set_device(self, worker_id: int, device: str, serves: Sequence[str]) -> None:
        sql = "UPDATE workers SET device = ?, serves = ? WHERE id = ?"
        self._db.change(sql, [device, json.dumps(list(serves)), worker_id])

    def report(self, worker_id: int, activity: str, progress: float | None, memory: str) -> None:
        sql = "UPDATE workers SET activity = ?, progress = ?, memory = ? WHERE id = ?"
        self._db.change(sql, [activity, progress, memory, worker_id])

    def mark_stopping(self, worker_id: int) -> None:
        self._db.change("UPDATE workers SET stopping = 1 WHERE id = ?", [worker_id])

    def remove(self, worker_id: int, *, died: bool = False) -> None:
        with self._db.writing():
            Queue(self._db).release(worker_id, died=died)
            self._db.change("DELETE FROM workers WHERE id = ?", [worker_id])
        self.lock_path(worker_id).unlink(missing_ok=True)

    def dead(self) -> list[Worker]:
        return [worker for worker in self._recorded() if not locks.is_held(self.lock_path(worker.id))]

    def _recorded(self) -> list[Worker]:
        rows = self._db.all("SELECT * FROM workers ORDER BY id")
        return [
            replace(Worker(**row), serves=tuple(json.loads(row["serves"])), stopping=bool(row["stopping"]))
            for row in rows
        ]
