"""Opens a workspace's SQLite file safely and hands out connections and transactions."""

import errno
import socket
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from kattr.prompts.errors import KattrError
from kattr.prompts.items import ends_in_answer
from kattr.store import locks

FILE_NAME = "kattr.db"
FORMAT_VERSION = 2
Parameters = Sequence[Any] | Mapping[str, Any]


class Database:
    def __init__(self, folder: Path, busy_seconds: float) -> None:
        self._busy_seconds = busy_seconds
        self.folder, self.path = folder, folder / FILE_NAME
        self._threads = threading.local()
        with self._explained():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / "locks").mkdir(mode=0o700, exist_ok=True)
            with locks.hold(self.lock_path("open")):
                self._in_use = self._claim_for_this_host()
                self._migrate()

    def lock_path(self, name: str) -> Path:
        return self.folder / "locks" / name

    def close(self) -> None:
        if hasattr(self._threads, "db"):
            self._threads.db.close()
            del self._threads.db
        self._in_use.close()

    def check_integrity(self) -> None:
        """Reads the whole file."""
        if (verdict := self.value("PRAGMA quick_check(1)")) != "ok":
            raise KattrError(f"{self.path} is damaged: {verdict.splitlines()[-1]}. {_DAMAGED}")

    def all(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        with self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    def one(self, sql: str, parameters: Parameters = ()) -> Any:
        """The first row, or None."""
        return next(iter(self.all(sql, parameters)), None)

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        row = self.one(sql, parameters)
        return None if row is None else row[0]

    def change(self, sql: str, parameters: Parameters = ()) -> int:
        """Returns how many rows changed."""
        with self._explained():
            return self._connection.execute(sql, parameters).rowcount

    def change_many(self, sql: str, rows: Iterable[Parameters]) -> int:
        with self.writing():
            return max(0, self._connection.executemany(sql, rows).rowcount)

    def insert(self, table: str, **values: Any) -> int:
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        with self._explained():
            return self._connection.execute(sql, tuple(values.values())).lastrowid or 0

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction. It takes the write lock first, as a read that later writes would fail at once."""
        connection = self._connection
        if connection.in_transaction:
            yield
            return
        with self._explained(), connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    @property
    def _connection(self) -> sqlite3.Connection:
        """A connection belongs to one thread."""
        if not hasattr(self._threads, "db"):
            connection = sqlite3.connect(self.path, timeout=self._busy_seconds, isolation_level=None)
            connection.row_factory = sqlite3.Row
            connection.create_function("casefold", 1, str.casefold, deterministic=True)  # lower() knows only ASCII
            connection.create_function("ends_in_answer", 1, ends_in_answer, deterministic=True)
            connection.execute("PRAGMA foreign_keys = ON")
            self._threads.db = connection
        return self._threads.db

    def _claim_for_this_host(self) -> BinaryIO:
        """WAL shares memory between processes, which two hosts on one network disk cannot do."""
        in_use, record, host = self.lock_path("in-use"), self.lock_path("host"), socket.gethostname()
        last_host = record.read_text() if record.exists() else ""
        if last_host != host:
            alone = locks.try_hold(in_use)
            if alone is None:
                raise KattrError(
                    f"The workspace {self.folder} is in use on the host {last_host}. Close kattr there and run "
                    "'kattr worker stop', or choose another workspace with --workspace."
                )
            with alone:
                record.write_text(host)
        return locks.hold(in_use, shared=True)

    def _migrate(self) -> None:
        if not self.path.exists():
            self.path.touch(mode=0o600)
        version = self.value("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise KattrError(
                f"{self.path} has format {version}, from a newer kattr; this one reads up to {FORMAT_VERSION}. "
                "Upgrade kattr, or choose another workspace with --workspace."
            )
        if version < FORMAT_VERSION:
            # Only now, since sqlite-utils imports pandas if it can, which takes longer than all the rest.
            import sqlite_utils

            from kattr.store.schema import migrations

            # Deleting then shrinks the file. VACUUM would need as much space again, just when there is none.
            self.change("PRAGMA auto_vacuum = FULL")
            db = sqlite_utils.Database(self._connection, execute_plugins=False)
            db.enable_wal()
            with self.writing():
                migrations.apply(db)
                self.change(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            remedy = _ADVICE[sqlite3.SQLITE_FULL if error.errno in _NO_SPACE else sqlite3.SQLITE_READONLY]
            raise KattrError(f"Cannot use the workspace {self.folder}: {error.strerror or error}. {remedy}") from error
        except sqlite3.DatabaseError as error:
            advice = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            if advice is None:
                raise
            raise KattrError(f"{self.path}: {error}. {advice}") from error


_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DAMAGED = "Restore it from a backup, or move it aside and kattr will start a new one."
_ADVICE = {
    sqlite3.SQLITE_FULL: "Free some space and try again; what was stored is safe.",
    sqlite3.SQLITE_IOERR: "Check that the disk has space and is reachable; what was stored is safe.",
    sqlite3.SQLITE_BUSY: "Another program is holding it; close that and try again.",
    sqlite3.SQLITE_READONLY: "Make it writable, or choose another workspace with --workspace.",
    sqlite3.SQLITE_CANTOPEN: "Check its permissions, or choose another workspace with --workspace.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}
