"""What tells this machine from others where its host name does not."""

import ctypes
import hashlib
import platform
from functools import cache

_PATIENCE_SECONDS = 5


@cache
def machine_id() -> str:
    """A Mac takes its name from the network that it is on, so it is known by its hardware. Elsewhere this is empty.

    Linux's own machine id would not do, since the nodes of a cluster often boot from one image.
    """
    if platform.system() != "Darwin":
        return ""
    uuid = ctypes.create_string_buffer(16)
    timespec = (ctypes.c_long * 2)(_PATIENCE_SECONDS, 0)
    if ctypes.CDLL(None).gethostuuid(uuid, timespec) != 0:
        return ""
    return hashlib.sha256(uuid.raw).hexdigest()[:12]
