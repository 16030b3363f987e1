"""Why torch cannot use a GPU that the machine has, and what to do about it. Needs no torch."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass

NO_KERNELS = "Install a build of torch that supports this card, as pytorch.org shows."
_NONE_VISIBLE = ("", "-1", "NoDevFiles")
_ANSWER_SECONDS = 30


@dataclass(frozen=True)
class Listing:
    """What nvidia-smi says of the machine's GPUs."""

    card: str = ""  # the first one, with its driver's version
    complaint: str = ""


def driver_listing() -> Listing | None:
    """Asks nvidia-smi for the first card. Returns None on a machine with no NVIDIA driver."""
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, timeout=_ANSWER_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return Listing(complaint="It gave no answer.")
    first_line = (answer.stdout + answer.stderr).strip().partition("\n")[0]
    if answer.returncode or not first_line:
        return Listing(complaint=first_line)
    name, _, driver = first_line.partition(", ")
    return Listing(f"{name} (driver {driver})" if driver else name)


def free_by_card() -> dict[str, int]:
    """Returns each card's free bytes by UUID. It asks nvidia-smi, because torch would take memory on every card."""
    return {uuid: free for uuid, free in _cards().items() if free is not None}


def free_on_visible_cards() -> list[int | None]:
    """Returns the free bytes of cuda:0, cuda:1 and so on. None is for a card whose memory nvidia-smi does not tell."""
    cards = {} if gpus_are_hidden() else _cards()
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None or not cards:
        return [*cards.values()]
    if chosen.startswith("MIG-"):
        return [None]
    visible = {}
    for entry in chosen.split(","):
        uuid = _card_named(entry.strip(), [*cards])
        if uuid is None:  # CUDA ignores all that follows an entry which names no card.
            break
        visible[uuid] = cards[uuid]
    return [*visible.values()]


def _card_named(entry: str, uuids: list[str]) -> str | None:
    """Finds a card by its index, or by a start of its UUID that no other card has."""
    if entry.isdecimal():
        return uuids[int(entry)] if int(entry) < len(uuids) else None
    matching = [uuid for uuid in uuids if entry.startswith("GPU-") and f"GPU-{uuid}".startswith(entry)]
    return matching[0] if len(matching) == 1 else None


def _cards() -> dict[str, int | None]:
    query = ["nvidia-smi", "--query-gpu=uuid,memory.free", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=_ANSWER_SECONDS, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        listing = ""
    found = re.findall(r"GPU-(\S+), (\d*)", listing)
    return {uuid: int(megabytes) * 2**20 if megabytes else None for uuid, megabytes in found}


def gpus_are_hidden() -> bool:
    """Returns whether the user or a scheduler has hidden all GPUs from this process."""
    return os.environ.get("CUDA_VISIBLE_DEVICES") in _NONE_VISIBLE


def remedy_for_unseen(cuda_build: str | None) -> str:
    if cuda_build is None:
        return "This torch is built for the CPU alone. Install a CUDA build, as pytorch.org shows."
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if gpus_are_hidden():
        return f"CUDA_VISIBLE_DEVICES is '{visible}', which hides it."
    advice = f"The driver may be too old for torch's CUDA {cuda_build}. Install a build for an older CUDA."
    return advice if visible is None else f"{advice} Also check CUDA_VISIBLE_DEVICES, which is '{visible}'."
