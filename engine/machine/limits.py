"""The memory and cores that this process may use, which a scheduler or a container sets below the machine's."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# For cgroups 2 and then 1: the files of the limit and of the use, and the prefix of the statistics.
_MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))


def total_memory() -> int:
    return min([psutil.virtual_memory().total, *(limit for limit, _ in _memory_limits())])


def free_memory() -> int:
    limits = [*_memory_limits(), *_address_limits()]
    return min([psutil.virtual_memory().available, *(max(0, limit - used) for limit, used in limits)])


def address_space_is_limited() -> bool:
    """Says whether `ulimit -v` or `ulimit -d` is set. These refuse an allocation, where a cgroup kills the process."""
    return any(_address_limits())


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def usable_cores() -> int:
    """Returns how many cores this process can keep busy, given its affinity and its CPU quotas."""
    return min([len(allowed_cores()), *(max(1, math.floor(share)) for share in _cpu_quotas())])


def _address_limits() -> Iterator[tuple[int, int]]:
    """Yields the limits of `ulimit -v` and `ulimit -d`, if they are set, each with its use."""
    for kind, measure in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):
        limit = resource.getrlimit(kind)[0]
        if limit != resource.RLIM_INFINITY:
            yield limit, getattr(psutil.Process().memory_info(), measure, 0)


def _memory_limits() -> Iterator[tuple[int, int]]:
    """Yields each cgroup's memory limit and its use, without the file cache that the kernel can drop."""
    for group in _groups("memory"):
        for limit_file, use_file, prefix in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # the other version's files, or "max" for no limit
                limit = int((group / limit_file).read_text())
                used = int((group / use_file).read_text())
                yield limit, used - _file_cache(group, prefix)


def _file_cache(group: Path, prefix: str) -> int:
    statistics = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    return sum(int(statistics.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))


def _cpu_quotas() -> Iterator[float]:
    """Yields each cgroup's quota of CPU time, as a number of cores."""
    for group in _groups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = (int(word) for file in files for word in (group / file).read_text().split())
                if quota > 0:
                    yield quota / period


def _groups(controller: str) -> Iterator[Path]:
    """Yields this process's cgroup and all above it, since a scheduler limits the job and not the step."""
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for line in lines:
        _, controllers, place = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = _GROUPS / controller if controllers else _GROUPS
            own = Path(place.lstrip("/"))
            yield from (root / each for each in (own, *own.parents))
