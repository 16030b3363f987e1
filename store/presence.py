"""Keeps a workspace to one host at a time, because SQLite's write-ahead log shares memory between its users.

1. Every process that has the workspace open keeps a file in `hosts/`, locks it, and touches it each second.
2. A process makes its file and then looks for another host's. Of two that come at once, at least one sees the other.
3. On its own host, an unlocked file is a dead process's. Another host may not see the lock, so it takes the process
   for dead only after a long silence, and then removes the file.
4. A process touches its file around every write. If the file is gone, it has lost the workspace and writes no more.
   That is also how it learns that the folder was moved or replaced.
"""

import logging
import os
import random
import re
import secrets
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, unquote

from kattr.engine.machine.identity import machine_id
from kattr.prompts.errors import KattrError
from kattr.store import locks

log = logging.getLogger(__name__)
BEAT_SECONDS = 1.0
SILENCE_SECONDS = 30.0
# Long enough for a command on another host to finish, or for an idle worker there to leave.
PATIENCE_SECONDS = 5.0
_MISSED_BEATS = 3
_NAME = re.compile(r"(.*)@[0-9a-f]{16}")
_KNOCK = "wanted"


class InUseElsewhere(KattrError):
    def __init__(self, folder: Path, host: str) -> None:
        super().__init__(
            f"The workspace {folder} is in use on the host {host}, and only one host may use it at a time. "
            "'kattr status' shows its progress. Let it finish, or close kattr there and run 'kattr worker stop', "
            "or choose another workspace with --workspace."
        )
        self.host = host


class Presence:
    """One process's file."""

    def __init__(self, folder: Path, name: str, file: BinaryIO) -> None:
        self.name = name
        self.file = file
        self.lost = False
        self._folder = folder
        self._path = path_of(folder, name)
        self._identity = os.fstat(file.fileno())
        self._left = threading.Event()

    @classmethod
    def create(cls, folder: Path) -> "Presence":
        """Looks for no other host, so on its own it suits only a child of a process that is present."""
        host = quote(socket.gethostname(), safe="")
        if machine_id():
            host += f"+{machine_id()}"
        name = f"{host}@{secrets.token_hex(8)}"
        draft = path_of(folder, f"{name}.new")  # unseen until it is locked
        file = locks.hold(draft)
        draft.rename(path_of(folder, name))
        return cls(folder, name, file)

    def start_beating(self) -> None:
        threading.Thread(target=self._beat_until_left, name="kattr presence", daemon=True).start()

    def beat(self) -> bool:
        """Whether this process still has the workspace."""
        try:
            self.lost = self.lost or not os.path.samestat(self._path.stat(), self._identity)
            if not self.lost:
                os.utime(self._path)  # unlike a look, this cannot be answered from a network client's cache
        except (FileNotFoundError, NotADirectoryError):
            self.lost = True
        return not self.lost

    def is_wanted_elsewhere(self) -> bool:
        """Whether another host is waiting for the workspace."""
        try:
            with path_of(self._folder, _KNOCK).open("rb") as knock:
                asked = os.fstat(knock.fileno()).st_mtime
        except OSError:
            return False
        return os.fstat(self.file.fileno()).st_mtime - asked < _MISSED_BEATS * BEAT_SECONDS

    def leave(self) -> None:
        self._left.set()
        with suppress(OSError):
            if self.beat():
                _clear_own_dead(self._folder)
                self._path.unlink()
        self.lost = True
        self.file.close()

    def _beat_until_left(self) -> None:
        while not self._left.wait(BEAT_SECONDS) and not self.lost:
            with suppress(OSError):  # a server that is away may come back
                self.beat()


def path_of(folder: Path, name: str) -> Path:
    return folder / "hosts" / name


def enter(folder: Path) -> Presence:
    """Waits a little for another host to leave, and for as long as it takes to be sure that one is dead."""
    path_of(folder, "").mkdir(mode=0o700, exist_ok=True)
    _clear_own_dead(folder)
    watch = _Watch(folder)
    while True:
        if not _of_other_hosts(folder):
            presence = Presence.create(folder)
            if not _of_other_hosts(folder):
                path_of(folder, _KNOCK).unlink(missing_ok=True)
                return presence
            presence.leave()
        watch.look()
        time.sleep(random.uniform(0.05, 0.25))  # uneven, so that two who came at once do not meet again


def host_in_use(folder: Path) -> str | None:
    """Another host that seems to have the workspace now. This neither waits nor disturbs it."""
    for path in _of_other_hosts(folder):
        with suppress(FileNotFoundError):
            if locks.is_held(path) or time.time() - path.stat().st_mtime < SILENCE_SECONDS:
                return _host_of(path)
    return None


class _Watch:
    """Watches the other hosts' files for signs of life."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._began = time.monotonic()
        self._first_seen: dict[tuple[Path, float], float] = {}  # by file and its time of change
        self._told = False

    def look(self) -> None:
        knock = path_of(self._folder, _KNOCK)
        knock.touch(mode=0o600)
        now = knock.stat().st_mtime  # by the file system's clock, which may differ from this host's
        for path in _of_other_hosts(self._folder):
            with suppress(FileNotFoundError):
                self._judge(path, now)

    def _judge(self, path: Path, now: float) -> None:
        locked = locks.is_held(path)  # opening the file also refreshes what a network client knows of it
        touched = path.stat().st_mtime
        moment = time.monotonic()
        quiet_for = moment - self._first_seen.setdefault((path, touched), moment)
        out_of_patience = moment - self._began > PATIENCE_SECONDS
        if locked or quiet_for < _MISSED_BEATS * BEAT_SECONDS:
            if out_of_patience:
                raise InUseElsewhere(self._folder, _host_of(path))
        elif max(now - touched, quiet_for) > SILENCE_SECONDS:
            path.unlink(missing_ok=True)
        elif not self._told:
            self._told = True
            log.warning("kattr on %r has gone silent. Waiting up to %d s to be sure.", _host_of(path), SILENCE_SECONDS)


def _files(folder: Path) -> list[Path]:
    return [path for path in path_of(folder, "").glob("*@*") if _NAME.fullmatch(path.name)]


def _host_of(path: Path) -> str:
    return unquote(path.name.rpartition("@")[0].partition("+")[0])


def _is_of_this_host(path: Path) -> bool:
    """A file's name is HOST@TOKEN, or HOST+MACHINE@TOKEN from a machine whose name may change."""
    machine = path.name.rpartition("@")[0].partition("+")[2]
    if machine and machine_id():
        return machine == machine_id()
    return _host_of(path) == socket.gethostname()


def _of_other_hosts(folder: Path) -> list[Path]:
    return [path for path in _files(folder) if not _is_of_this_host(path)]


def _clear_own_dead(folder: Path) -> None:
    for path in _files(folder):
        if _is_of_this_host(path) and not locks.is_held(path):
            path.unlink(missing_ok=True)
