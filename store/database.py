"""Opens a workspace's SQLite file safely and hands out transactions. All SQL must run on SQLite 3.26."""

import math
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from kattr.prompts.errors import KattrError
from kattr.store import locks
from kattr.store.connections import Connections
from kattr.store.errors import DAMAGED, DiskFull, explained
from kattr.store.presence import Presence, enter
from kattr.store.privacy import close_to_others
from kattr.store.reserve import Reserve

T = TypeVar("T")
FILE_NAME = "kattr.db"
FORMAT_VERSION = 9
SQLITE_VERSION = sqlite3.sqlite_version
_OLDEST_SQLITE = (3, 26)
Bindings = Sequence[Any] | Mapping[str, Any]
# Three summaries fit in such a page. One of SQLite's usual 4,096 bytes holds one, and is a third empty.
_NEW_PAGE_BYTES = 8192
_MOST_BYTES_IN_LOG = 2**22
_WRITER_CACHE_KILOBYTES = 32_000
_MOST_ROWS_AT_ONCE = 512
_IMPATIENT_MILLISECONDS = 500


class Database:
    def __init__(
        self,
        folder: Path,
        busy_seconds: float,
        presence: Presence | None = None,
        after_migrating: Callable[["Database"], None] = lambda db: None,
    ) -> None:
        """A worker brings the `presence` that its parent made for it."""
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise KattrError(
                f"This Python has SQLite {SQLITE_VERSION}, and kattr needs 3.26 or later. "
                "A Python from conda-forge or uv brings its own."
            )
        self.folder = folder
        self.path = folder / FILE_NAME
        self.migrated = False
        self._reserve = Reserve(self.path)
        self.presence = presence or self._using_reserve(self._enter)
        with explained(self.path):
            self._connections = Connections(self.path, busy_seconds, self.presence)
        self.presence.start_beating()
        # Also when the process exits, or drops the workspace, so that another host can have it at once.
        self.close = weakref.finalize(self, self._connections.close)
        try:
            self._using_reserve(partial(self._migrate, after_migrating))
        except BaseException:
            self.close()
            raise
        close_to_others(folder)
        self._reserve.fill_if_there_is_room()

    def lock_path(self, name: str) -> Path:
        return self.folder / "locks" / name

    def confirm(self) -> None:
        """Raises WorkspaceLost if the folder is no longer this workspace, or no longer this host's."""
        with explained(self.path):
            self._connections.confirm()

    def check_integrity(self) -> None:
        """Reads the whole file."""
        if (verdict := self.value("PRAGMA quick_check(1)")) != "ok":
            raise KattrError(f"{self.path} is damaged: {verdict.splitlines()[-1]}. {DAMAGED}")

    def all(self, sql: str, parameters: Bindings = ()) -> list[sqlite3.Row]:
        with explained(self.path):
            return self._connection.execute(sql, parameters).fetchall()

    def one(self, sql: str, parameters: Bindings = ()) -> Any:
        """The first row, or None."""
        return next(iter(self.all(sql, parameters)), None)

    def value(self, sql: str, parameters: Bindings = ()) -> Any:
        row = self.one(sql, parameters)
        return None if row is None else row[0]

    def change(self, sql: str, parameters: Bindings = ()) -> int:
        """Returns how many rows changed."""
        with self.writing():
            return self._connection.execute(sql, parameters).rowcount

    def change_many(self, sql: str, rows: Iterable[Bindings]) -> int:
        with self.writing():
            return max(0, self._connection.executemany(sql, rows).rowcount)

    def change_at_once(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        """`{rows}` in the statement stands for them as VALUES.

        `change_many` waits for the GIL after every row, which takes milliseconds while another thread is busy.
        """
        if not rows:
            return
        width = len(rows[0])
        most = min(_MOST_ROWS_AT_ONCE, self._connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // width)
        with self.writing():
            start = 0
            while start < len(rows):
                count = 2 ** int(math.log2(min(most, len(rows) - start)))  # so that few statements are ever compiled
                values = ", ".join([f"({', '.join('?' * width)})"] * count)
                self.change(sql.format(rows=f"VALUES {values}"), list(chain.from_iterable(rows[start : start + count])))
                start += count

    def insert(self, table: str, **values: Any) -> int:
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        with self.writing():
            return self._connection.execute(sql, tuple(values.values())).lastrowid or 0

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction. It takes the write lock first, as a read that later writes would fail at once."""
        with explained(self.path):
            connection = self._connection
            if connection.in_transaction:
                yield
                return
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                self._connections.confirm()
                yield
                self._connections.confirm()

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """Shortens the wait for another writer, for a write that can be done without."""
        usual = self.value("PRAGMA busy_timeout")
        self.all(f"PRAGMA busy_timeout = {_IMPATIENT_MILLISECONDS}")
        try:
            yield
        finally:
            self.all(f"PRAGMA busy_timeout = {usual}")

    def urgently(self, change: Callable[[], T]) -> T:
        """One small transaction that must work on a full disk too. It may be tried several times."""

        def transaction() -> T:
            with self.writing():
                return change()

        return change() if self._connection.in_transaction else self._using_reserve(transaction)

    def room_for_results(self) -> int:
        """Refills the reserve, and says how many bytes of results one transaction may write.

        Nothing can be freed until the log is copied into the database, so the log must stay smaller than the reserve.
        """
        with explained(self.path):
            self._connections.confirm()
            self._reserve.fill()
        room = self._reserve.full_size // 4
        pages = min(_MOST_BYTES_IN_LOG, room) // self.value("PRAGMA page_size")
        self.all(f"PRAGMA wal_autocheckpoint = {pages}")
        self.all(f"PRAGMA cache_size = -{_WRITER_CACHE_KILOBYTES}")  # so that no page is logged twice
        return room

    def empty_log(self) -> None:
        """Copies the write-ahead log into the database, which gives back the space of what was deleted."""
        self.confirm()
        self._using_reserve(lambda: self.all("PRAGMA wal_checkpoint(TRUNCATE)"))

    @property
    def _connection(self) -> sqlite3.Connection:
        return self._connections.of_this_thread()

    def _using_reserve(self, attempt: Callable[[], T]) -> T:
        while True:
            try:
                with explained(self.path):
                    return attempt()
            except DiskFull:
                with explained(self.path):
                    has_more = self._reserve.release_some()
                if not has_more:
                    raise

    def _enter(self) -> Presence:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.lock_path("").mkdir(mode=0o700, exist_ok=True)
        with suppress(FileExistsError):  # opening and closing one that exists would drop SQLite's locks on it
            self.path.touch(mode=0o600, exist_ok=False)
        return enter(self.folder)

    def _migrate(self, afterwards: Callable[["Database"], None]) -> None:
        with locks.hold(self.lock_path("open")):
            version = self.value("PRAGMA user_version")
            if version > FORMAT_VERSION:
                raise KattrError(
                    f"{self.path} has format {version}, from a newer kattr; this one reads up to {FORMAT_VERSION}. "
                    "Upgrade kattr, or choose another workspace with --workspace."
                )
            if version == FORMAT_VERSION:
                return
            # Only now, since sqlite-utils imports pandas if it can, which takes longer than all the rest.
            import sqlite_utils

            from kattr.store.schema import migrations

            self.all(f"PRAGMA page_size = {_NEW_PAGE_BYTES}")  # which changes only a file that is still empty
            # Deleting then shrinks the file. VACUUM would need as much space again, just when there is none.
            self.all("PRAGMA auto_vacuum = FULL")
            db = sqlite_utils.Database(self._connection, execute_plugins=False)
            db.enable_wal()
            with self.writing():
                migrations.apply(db)
                afterwards(self)
                self.change(f"PRAGMA user_version = {FORMAT_VERSION}")
            self.migrated = version > 0
