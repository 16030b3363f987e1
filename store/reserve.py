"""Disk space set aside, so that a run can still be stopped, and space freed, once the disk is full."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from kattr.store.privacy import private_opener

_SMALLEST = 2**20
_LARGEST = 2**25
_SHARE_OF_DATABASE = 8
_PORTION = 2**17


class Reserve:
    def __init__(self, database: Path) -> None:
        self._database = database
        self._path = database.with_name("reserve")

    @property
    def full_size(self) -> int:
        """The reserve grows with the database, since larger writes need more room to be tidied away."""
        return min(_LARGEST, max(_SMALLEST, _size(self._database) // _SHARE_OF_DATABASE))

    def fill(self) -> None:
        """Raises OSError if there is no room."""
        missing = self.full_size - _size(self._path)
        if missing >= _PORTION:
            with open(self._path, "ab", opener=private_opener) as file:
                file.write(os.urandom(missing))  # a file system that compresses would keep no room for zeros

    def fill_if_there_is_room(self) -> None:
        with suppress(OSError):
            if shutil.disk_usage(self._path.parent).free > 2 * self.full_size:
                self.fill()

    def release_some(self) -> bool:
        """Frees a little of it, since whoever filled the disk may take the rest. Returns False if none was left."""
        size = _size(self._path)
        if size:
            os.truncate(self._path, max(0, size - max(_PORTION, size // 8)))
        return size > 0


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
