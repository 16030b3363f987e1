"""Keeps a workspace's files from other users, whatever the umask and the mode of the workspace's folder are."""

import os
import stat
from contextlib import suppress
from pathlib import Path

_OF_OTHERS = 0o077
# The folder may hold a user's own files too, so only kattr's names are matched.
SCAN_FILES = "[0-9a-f]" * 32 + "*.*"
_OWN_FILES = (
    "kattr.db",
    "kattr.db-*",
    "reserve",
    "worker.log",
    "app.log",
    "progress.json",
    "token-scores*.npy",
    f"scans/{SCAN_FILES}",
    f"scans/.{SCAN_FILES}",
    f"drafts/{'[0-9a-f]' * 12}.*",
    "hosts/*@*",
    "locks/open",
)


def private_opener(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def close_to_others(folder: Path) -> None:
    """Mends the files that an earlier kattr, or a copy of the workspace, left readable."""
    for pattern in _OWN_FILES:
        for file in folder.glob(pattern):
            _close(file)
            if file.parent != folder:
                _close(file.parent)


def _close(path: Path) -> None:
    with suppress(OSError):  # it has just gone, or it is another user's
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & _OF_OTHERS:
            path.chmod(mode & ~_OF_OTHERS)
