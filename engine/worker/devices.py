"""A device to compute on: its memory, and how a process is set up for it."""

import ctypes
import os
import resource
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import torch

from kattr.engine.machine import limits
from kattr.engine.machine.memory import SHARE_FOR_A_PASS
from kattr.engine.models.fitting import Room, room_to_compute
from kattr.engine.models.hub import Announce
from kattr.engine.models.network import Network
from kattr.engine.models.source import ModelSource
from kattr.engine.scoring.gpu_faults import recover

_CPU_BUDGET_PER_THREAD = 4_500
_LARGEST_GPU_BUDGET = 1_000_000
_SMALL_PASS_BYTES = 10**9
_ABOVE_THE_LEAST = 1.7
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_MMAP_MAX = -4
# glibc would map each large tensor afresh, and faulting its pages in takes a seventh of the time.
_FOR_COMPUTING = {_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: 2**30}
# glibc cannot tell its settings. These are the ones that it reaches by itself in a process with large tensors.
_AS_USUAL = {_M_MMAP_MAX: 65_536, _M_MMAP_THRESHOLD: 2**25, _M_TRIM_THRESHOLD: 2**26}


@dataclass(frozen=True)
class Device:
    name: str  # as torch spells it
    hardware: str
    card: str  # a GPU's UUID, since an index depends on CUDA_VISIBLE_DEVICES
    serves: tuple[str, ...]  # the requested devices, such as "auto", whose runs it takes
    siblings: tuple[str, ...] = ()  # the other GPUs, for a run on `all` or a model that does not fit
    trouble: str = ""  # why this is the CPU, if the machine has a GPU

    @property
    def is_gpu(self) -> bool:
        return self.name.startswith("cuda")

    def load(
        self, source: ModelSource, precision: str, announce: Announce, others: Callable[[], Iterable[str]] = tuple
    ) -> Network:
        """Loads the model here. If it does not fit, it may spread to the `others`, which are asked for only then."""

        def rooms() -> Iterator[Room]:
            yield Room(torch.device(self.name), self.free_bytes())
            yield from sorted(_usable(others()), key=lambda room: -room.free)

        return source.network(torch.device(self.name), announce, precision, rooms)

    def free_bytes(self) -> int:
        return _free_bytes(torch.device(self.name))

    def budget(self, network: Network) -> int:
        """Returns how many token-layers a pass may keep for its backward pass."""
        bytes_each = 4 * network.floats_per_token_layer
        fitting = int(SHARE_FOR_A_PASS * min(map(_free_bytes, network.devices)) / bytes_each)
        # Larger passes than these run no faster, and keep an urgent request waiting.
        if self.is_gpu:
            return min(fitting, _LARGEST_GPU_BUDGET)
        # A host kills what outgrows it, so there the peak stays near what the fit test asked for.
        most_bytes = max(_SMALL_PASS_BYTES, _ABOVE_THE_LEAST * SHARE_FOR_A_PASS * room_to_compute(network))
        return min(fitting, int(most_bytes / bytes_each), _CPU_BUDGET_PER_THREAD * max(2, torch.get_num_threads()))

    def release_memory(self) -> None:
        """Gives freed memory back to the system. glibc would keep it, and tensors of many shapes fragment it."""
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)

    def clean_up(self) -> None:
        """Frees the GPU's cache after a run, since others may need it. Raises GpuLost if the run broke the GPU."""
        self.release_memory()
        if self.is_gpu:
            recover(torch.device(self.name))

    def memory(self, cards: Sequence[str] = ()) -> str:
        """Says how much is in use, on the model's `cards` together, or else here."""
        if self.is_gpu:
            cards = cards or [self.name]
            total = sum(torch.cuda.get_device_properties(card).total_memory for card in cards)
            return f"{sum(map(torch.cuda.memory_reserved, cards)) / 1e9:.1f}/{total / 1e9:.0f} GB"
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return f"{peak / 1e9:.1f} GB"


def _free_bytes(device: torch.device) -> int:
    if device.type == "cpu":
        return limits.free_memory()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def _usable(cards: Iterable[str]) -> Iterator[Room]:
    for card in map(torch.device, cards):
        with suppress(RuntimeError):  # Another program may have the card to itself.
            yield Room(card, _free_bytes(card))


def prepare_process() -> None:
    """Tunes threads and memory for a process that does nothing but compute."""
    # torch counts the machine's cores, whatever share of them a container or a job was given.
    torch.set_num_threads(min(torch.get_num_threads(), limits.usable_cores()))
    # oneDNN keeps a kernel for every shape that it sees, and those pin the heap open.
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "16")
    _set_allocator(_FOR_COMPUTING)


@contextmanager
def prepared_for_a_while() -> Iterator[None]:
    """Tunes a caller's process as a worker's is, until the block ends. Its threads stay as the caller set them."""
    has_own_settings = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    was_enabled = torch.backends.mkldnn.enabled
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    _set_allocator({} if has_own_settings else _FOR_COMPUTING)
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = was_enabled
        _set_allocator({} if has_own_settings else _AS_USUAL)


def _set_allocator(options: dict[int, int]) -> None:
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, value in options.items():
            set_option(option, value)
