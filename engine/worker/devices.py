"""Resolves a requested device to a real one."""

import ctypes
import hashlib
import os
import re
import resource
import subprocess
import sys
from dataclasses import dataclass

import psutil
import torch

from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.hub import Report
from kattr.engine.models.network import Network
from kattr.engine.settings import RAY_PREFIX
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError

_SHARE_OF_FREE_MEMORY = 0.3
_CPU_BUDGET_PER_THREAD, _LARGEST_GPU_BUDGET = 4_500, 1_000_000
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Device:
    name: str  # as torch spells it
    hardware: str
    lock_name: str  # by UUID, since an index depends on CUDA_VISIBLE_DEVICES
    serves: tuple[str, ...]  # the requests that it satisfies
    siblings: tuple[str, ...] = ()  # the other GPUs, which a run on `all` also takes

    @property
    def is_gpu(self) -> bool:
        return self.name.startswith("cuda")

    def load(self, checkpoint: Checkpoint, precision: str, report: Report) -> Network:
        return checkpoint.network(torch.device(self.name), report, precision, self.free_bytes)

    def free_bytes(self) -> int:
        if not self.is_gpu:
            return psutil.virtual_memory().available
        cached = torch.cuda.memory_reserved(self.name) - torch.cuda.memory_allocated(self.name)
        return torch.cuda.mem_get_info(self.name)[0] + cached

    def budget(self, network: Network) -> int:
        """How many token-layers a pass may keep for its backward pass."""
        # A gated block keeps three tensors of its width, and a plain one keeps one.
        bytes_each = 4 * (7 * network.hidden + network.width * (3 if network.gated else 1))
        fitting = int(_SHARE_OF_FREE_MEMORY * self.free_bytes() / bytes_each)
        # Larger passes than these run no faster, and keep an urgent request waiting.
        return min(
            fitting, _LARGEST_GPU_BUDGET if self.is_gpu else _CPU_BUDGET_PER_THREAD * max(2, torch.get_num_threads())
        )

    def release_memory(self) -> None:
        """glibc keeps freed memory, and tensors of ever-changing shapes fragment it into gigabytes."""
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)

    def memory(self) -> str:
        if self.is_gpu:
            total = torch.cuda.get_device_properties(self.name).total_memory
            return f"{torch.cuda.memory_reserved(self.name) / 1e9:.1f}/{total / 1e9:.0f} GB"
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return f"{peak / 1e9:.1f} GB"


def prepare_process() -> None:
    """For a process that does nothing but compute."""
    # oneDNN keeps a kernel for every shape that it sees, and those pin the heap open.
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "16")
    # glibc would map each large tensor afresh, and faulting its pages in takes a seventh of the time.
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_MMAP_MAX, 0)
        set_option(_M_TRIM_THRESHOLD, 2**30)


def resolve_device(request: str) -> Device:
    """`auto`, `cuda` and `all` take the GPU with most free memory."""
    if request.startswith(RAY_PREFIX):
        return Device(
            request, "a Ray cluster", f"device-{hashlib.sha256(request.encode()).hexdigest()[:16]}", (request,)
        )
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if request == "cpu" or (request in ("auto", "all") and not gpus):
        return Device(
            "cpu",
            counted(torch.get_num_threads(), "thread"),
            "device-cpu",
            ("cpu",) if gpus else ("cpu", "auto", "all"),
        )
    wanted = request.partition(":")[2]
    if int(wanted or 0) >= gpus:
        seen = f"{gpus} CUDA GPU(s)" if gpus else "no CUDA GPU"
        raise KattrError(f"Cannot use {request}: torch {torch.__version__} sees {seen}. Use --device auto.")
    index = int(wanted) if wanted else _emptiest(gpus)
    torch.cuda.set_device(index)
    card = torch.cuda.get_device_properties(index)
    name, siblings = f"cuda:{index}", tuple(f"cuda:{other}" for other in range(gpus) if other != index)
    return Device(name, card.name, f"device-{card.uuid}", (name, "cuda", "auto", "all"), siblings)


def _emptiest(gpus: int) -> int:
    """Asks nvidia-smi, because asking torch would take memory on every card, other people's too."""
    query = ["nvidia-smi", "--query-gpu=uuid,memory.free", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=30, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return 0
    free = {uuid: int(megabytes) for uuid, megabytes in re.findall(r"GPU-(\S+), (\d+)", listing)}
    return max(range(gpus), key=lambda gpu: free.get(str(torch.cuda.get_device_properties(gpu).uuid), 0))
