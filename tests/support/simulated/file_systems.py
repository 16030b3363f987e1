"""A host's name, and `flock` as a cluster's file system has it."""

import errno
import fcntl
import hashlib
import os
import platform
import socket
from pathlib import Path

_flock = fcntl.flock


def install(host, locks):
    socket.gethostname = lambda: host
    platform.system = lambda: "Linux"  # a Mac is known by its hardware, whatever its name
    fcntl.flock = {"": _flock, "nfs": _nfs, "local": _local_to_host, "no-flock": _unsupported}[locks]


def _nfs(file, operation):
    """NFS turns it into a record lock, which needs the file open for reading if shared, and else for writing."""
    unfit = os.O_WRONLY if operation & fcntl.LOCK_SH else os.O_RDONLY
    if fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE == unfit:
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))
    _flock(file, operation)


def _local_to_host(file, operation):
    """As on GPFS, and on Lustre with localflock. Another host's lock never shows, but a host's own do."""
    path = Path(f"/proc/self/fd/{file.fileno()}").readlink()
    owner, at, _ = path.name.partition("@")
    if at and owner != socket.gethostname():
        return
    if at:
        return _flock(file, operation)
    # A file that all hosts lock: each gets one of its own in its place.
    name = hashlib.sha256(f"{socket.gethostname()} {path}".encode()).hexdigest()
    own = os.open(Path(os.environ["SIMULATED_LOCK_FOLDER"], name), os.O_RDWR | os.O_CREAT)
    os.dup2(own, file.fileno(), inheritable=False)
    os.close(own)
    _flock(file, operation)


def _unsupported(_file, _operation):
    raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
