"""Identifies a machine whose host name changes."""

import ctypes
import hashlib
import platform
from functools import cache

_PATIENCE_SECONDS = 5


@cache
def machine_id() -> str:
    """Returns a hash of a Mac's hardware id, since its host name changes with the network. Elsewhere it is empty.

    Linux's own machine id would not do, since the nodes of a cluster often boot from one image.
    """
    if platform.system() != "Darwin":
        return ""
    uuid = ctypes.create_string_buffer(16)
    timespec = (ctypes.c_long * 2)(_PATIENCE_SECONDS, 0)
    if ctypes.CDLL(None).gethostuuid(uuid, timespec) != 0:
        return ""
    return hashlib.sha256(uuid.raw).hexdigest()[:12]
