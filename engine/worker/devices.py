"""Resolves a requested device to a real one."""

import ctypes
import re
import resource
import subprocess
import sys
from dataclasses import dataclass

import torch

from kattr.engine.models.network import Network
from kattr.prompts.errors import KattrError

# About 300 MB of saved activations for BERT-base.
DEFAULT_BUDGET = 9_000
_SHARE_OF_FREE_GPU_MEMORY = 0.4
_LARGEST_GPU_BUDGET = 1_000_000


@dataclass(frozen=True)
class Device:
    name: str  # as torch spells it
    hardware: str
    lock_name: str  # by UUID, since an index depends on CUDA_VISIBLE_DEVICES
    serves: tuple[str, ...]  # the requests that it satisfies

    @property
    def is_gpu(self) -> bool:
        return self.name != "cpu"

    def budget(self, network: Network) -> int:
        """How many token-layers a pass may keep for its backward pass."""
        bytes_each = 4 * (7 * network.hidden + network.width)
        if self.is_gpu:
            free, _ = torch.cuda.mem_get_info(self.name)
            cached = torch.cuda.memory_reserved(self.name) - torch.cuda.memory_allocated(self.name)
            return min(_LARGEST_GPU_BUDGET, int(_SHARE_OF_FREE_GPU_MEMORY * (free + cached) / bytes_each))
        return min(DEFAULT_BUDGET, 310_000_000 // bytes_each)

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


def resolve_device(request: str) -> Device:
    """`auto` and `cuda` take the GPU with most free memory."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if request == "cpu" or (request == "auto" and not gpus):
        return Device("cpu", f"{torch.get_num_threads()} threads", "device-cpu", ("cpu",) if gpus else ("cpu", "auto"))
    wanted = request.partition(":")[2]
    if int(wanted or 0) >= gpus:
        seen = f"{gpus} CUDA GPU(s)" if gpus else "no CUDA GPU"
        raise KattrError(f"Cannot use {request}: torch {torch.__version__} sees {seen}. Use --device auto.")
    index = int(wanted) if wanted else _emptiest(gpus)
    torch.cuda.set_device(index)
    card = torch.cuda.get_device_properties(index)
    return Device(f"cuda:{index}", card.name, f"device-{card.uuid}", (f"cuda:{index}", "cuda", "auto"))


def _emptiest(gpus: int) -> int:
    """Asks nvidia-smi, because asking torch would take memory on every card, other people's too."""
    query = ["nvidia-smi", "--query-gpu=uuid,memory.free", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=30, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return 0
    free = {uuid: int(megabytes) for uuid, megabytes in re.findall(r"GPU-(\S+), (\d+)", listing)}
    return max(range(gpus), key=lambda gpu: free.get(str(torch.cuda.get_device_properties(gpu).uuid), 0))
