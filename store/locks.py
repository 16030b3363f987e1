"""File locks. Unlike a process id, a lock cannot outlive its holder."""

import fcntl
from pathlib import Path
from typing import BinaryIO


def hold(path: Path, *, shared: bool = False) -> BinaryIO:
    """Waits for the lock. It is held until the file is closed, in this process and any that inherit it."""
    file = path.open("ab")
    fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    return file


def try_hold(path: Path, *, shared: bool = False) -> BinaryIO | None:
    file = path.open("ab")
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def is_held(path: Path) -> bool:
    """Whether anyone holds the lock exclusively. Probes share it, so they never mistake one another."""
    probe = try_hold(path, shared=True)
    if probe:
        probe.close()
    return probe is None
