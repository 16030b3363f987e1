"""File locks. Unlike a process id, a lock cannot outlive its holder.

A cluster's file system may keep each host's locks to itself, so they only order the processes of one host.
`presence` keeps hosts apart.
"""

import errno
import fcntl
import struct
from pathlib import Path
from typing import BinaryIO

from kattr.store.privacy import private_opener

_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class NoLocks(OSError):
    """The file system has no locks of any kind, without which SQLite cannot work either."""


def hold(path: Path) -> BinaryIO:
    """Waits for the lock. It is held until the file is closed, in this process and any that inherit it."""
    # NFS grants a lock only on a file that is open for what the lock protects.
    file = open(path, "a+b", opener=private_opener)  # noqa: SIM115
    try:
        _lock(file, exclusive=True, wait=True)
    except BaseException:
        file.close()
        raise
    return file


def is_held(path: Path) -> bool:
    """Whether anyone holds the lock. It asks for a shared one, so two that ask at once do not see each other."""
    try:
        with path.open("r+b") as file:
            _lock(file, exclusive=False, wait=False)
    except BlockingIOError:
        return True
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
    return False


def _lock(file: BinaryIO, exclusive: bool, wait: bool) -> None:
    kind = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
    try:
        fcntl.flock(file, kind if wait else kind | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        _lock_as_sqlite_does(file, exclusive, wait)


def _lock_as_sqlite_does(file: BinaryIO, exclusive: bool, wait: bool) -> None:
    """Takes one of Linux's record locks that belong to the open file, as a lock from flock does."""
    command = getattr(fcntl, "F_OFD_SETLKW" if wait else "F_OFD_SETLK", None)
    whole_file = struct.pack("hhqqi4x", fcntl.F_WRLCK if exclusive else fcntl.F_RDLCK, 0, 0, 0, 0)
    if command is None:
        raise NoLocks
    try:
        fcntl.fcntl(file, command, whole_file)
    except OSError as error:
        if error.errno in (*_UNSUPPORTED, errno.EINVAL):
            raise NoLocks from error
        raise
