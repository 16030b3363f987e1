"""What to tell the user when the disk or SQLite refuses."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kattr.prompts.errors import KattrError
from kattr.store.locks import NoLocks

DAMAGED = "Restore it from a backup, or move it aside and kattr will start a new one."
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NOT_ALLOWED = (errno.EACCES, errno.EPERM, errno.EROFS)
_ELSEWHERE = "choose another workspace with --workspace."
_ADVICE = {
    sqlite3.SQLITE_FULL: "Free some space and try again; what was stored is safe.",
    sqlite3.SQLITE_IOERR: "Check that the disk has space and is reachable; what was stored is safe.",
    sqlite3.SQLITE_BUSY: "Another program is holding it; close that and try again.",
    sqlite3.SQLITE_READONLY: f"Make it writable, or {_ELSEWHERE}",
    sqlite3.SQLITE_CANTOPEN: f"Check its permissions, or {_ELSEWHERE}",
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: DAMAGED,
}


class DiskFull(KattrError):
    """The disk is full, or a quota is used up, which SQLite reports as a plain I/O error."""


@contextmanager
def explained(database: Path) -> Iterator[None]:
    cannot = f"Cannot use the workspace {database.parent}"
    try:
        yield
    except NoLocks as error:
        raise KattrError(
            f"{cannot}: its file system has no locks, which SQLite needs. Have it mounted with them "
            f"(on Lustre, flock or localflock), or {_ELSEWHERE}"
        ) from error
    except OSError as error:
        problem = f"{cannot}: {error.strerror or error}."
        if error.errno in _NO_SPACE:
            raise DiskFull(f"{problem} {_ADVICE[sqlite3.SQLITE_FULL]}") from error
        remedy = "Make it writable" if error.errno in _NOT_ALLOWED else "Check that it is a folder and can be reached"
        raise KattrError(f"{problem} {remedy}, or {_ELSEWHERE}") from error
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code not in _ADVICE:
            raise
        kind = DiskFull if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR) else KattrError
        raise kind(f"{database}: {error}. {_ADVICE[code]}") from error
