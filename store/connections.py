"""A process's connections to one database file, one for each thread, for as long as that file is its workspace's."""

import ctypes
import os
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path

from kattr.prompts.errors import KattrError
from kattr.prompts.items import ends_in_answer
from kattr.store.presence import Presence


class WorkspaceLost(KattrError):
    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"The workspace {folder} was moved or replaced, or another host took it over while this kattr was "
            "suspended. Nothing more was written to it. Start kattr again."
        )


class Connections:
    def __init__(self, path: Path, busy_seconds: float, presence: Presence) -> None:
        self._path = path
        self._busy_seconds = busy_seconds
        self._presence = presence
        self._identity = path.stat()
        self._process = os.getpid()
        self._by_thread: dict[threading.Thread, sqlite3.Connection] = {}

    def of_this_thread(self) -> sqlite3.Connection:
        if self._presence.lost:
            raise WorkspaceLost(self._path.parent)
        thread = threading.current_thread()
        if thread not in self._by_thread:
            self._by_thread[thread] = self._connect()
            self._close_those_of_ended_threads()
        return self._by_thread[thread]

    def confirm(self) -> None:
        """Raises unless the path still leads to this workspace, and this host still has it."""
        if not self._is_ours():
            raise WorkspaceLost(self._path.parent)

    def close(self) -> None:
        if os.getpid() != self._process:  # a forked child's copy
            return
        is_ours = False
        with suppress(OSError):
            is_ours = self._is_ours()
        for connection in self._by_thread.values():
            if is_ours:
                connection.close()
            else:
                # Closing would copy this host's stale log into the database. This keeps Python from ever doing so.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(connection))
        self._by_thread.clear()
        self._presence.leave()

    def _is_ours(self) -> bool:
        try:
            return self._presence.beat() and os.path.samestat(self._path.stat(), self._identity)
        except FileNotFoundError:
            return False

    def _connect(self) -> sqlite3.Connection:
        # With mode=rw, a thread that starts after the file is gone does not make a new one.
        self.confirm()
        address = f"{self._path.absolute().as_uri()}?mode=rw"
        connection = sqlite3.connect(
            address, timeout=self._busy_seconds, isolation_level=None, check_same_thread=False, uri=True
        )
        connection.row_factory = sqlite3.Row
        connection.create_function("casefold", 1, str.casefold, deterministic=True)  # lower() knows only ASCII
        connection.create_function("ends_in_answer", 1, ends_in_answer, deterministic=True)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA temp_store = MEMORY")  # or a statement of many rows would need a temporary file
        return connection

    def _close_those_of_ended_threads(self) -> None:
        for thread in list(self._by_thread):
            if not thread.is_alive() and (connection := self._by_thread.pop(thread, None)):
                connection.close()
