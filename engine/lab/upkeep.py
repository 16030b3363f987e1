"""`lab.upkeep`: the workers, the disk and the app's preferences. It is for the app and the commands, and may change."""

from pathlib import Path
from typing import Any

from kattr.engine.records.garbage import UnusedData
from kattr.engine.records.workers import Bulletin, Worker
from kattr.engine.workspace.bulletin import bulletin_of, read_bulletin
from kattr.engine.workspace.workspace import Workspace, workspace_folder
from kattr.store.presence import InUseElsewhere, host_in_use


class Upkeep:
    def __init__(self, workspace: Workspace) -> None:
        self._store = workspace.store
        self._supervisor = workspace.supervisor

    @property
    def folder(self) -> Path:
        return self._store.folder

    @property
    def origin(self) -> str:
        return self._supervisor.origin

    @property
    def stopped_because(self) -> str:
        return self._supervisor.stopped_because

    def workers(self) -> list[Worker]:
        return self._store.workers.living()

    def wake(self) -> None:
        self._supervisor.wake()

    def revive(self) -> None:
        self._supervisor.revive()

    def stop_workers(self) -> list[Worker]:
        return self._supervisor.stop()

    def stop_own_workers(self) -> None:
        self._supervisor.stop_own()

    def disk_use(self) -> int:
        return self._store.garbage.disk_use()

    def find_litter(self, keep_sets: bool = True) -> UnusedData:
        return self._store.garbage.find(keep_sets)

    def collect(self, litter: UnusedData) -> int:
        return self._store.garbage.collect(litter)

    def preference(self, name: str, default: Any = None) -> Any:
        return self._store.preferences.get(name, default)

    def remember(self, name: str, value: Any) -> None:
        self._store.preferences.set(name, value)


def is_at_hand(given: str | None) -> bool:
    """Whether the workspace exists, and would open without waiting for another host."""
    folder = workspace_folder(given)
    return folder.is_dir() and not host_in_use(folder)


def latest_bulletin(given: str | None, most_failures: int) -> tuple[Bulletin, bool]:
    """With whether it comes from another host, which has the workspace."""
    folder = workspace_folder(given)
    host = host_in_use(folder)
    if host is None:
        try:
            return bulletin_of(Workspace(folder).store, most_failures), False
        except InUseElsewhere as error:  # it came just now
            host = error.host
    return read_bulletin(folder, host), True
