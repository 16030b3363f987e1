"""Turns a requested device, such as "auto", into a real one that has been seen to compute."""

import hashlib
import warnings

import torch

from kattr.engine.machine import gpu_advice
from kattr.engine.machine.device_names import IN_PROCESS, RAY_PREFIX
from kattr.engine.scoring.gpu_faults import first_line, is_out_of_memory
from kattr.engine.worker.devices import Device
from kattr.engine.worker.probe import try_card
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError


def resolve_device(request: str) -> Device:
    """Returns the device for a request. `auto`, `cuda` and `all` take the working GPU with most free memory."""
    if request == IN_PROCESS:
        raise KattrError(
            "Its model was given to Lab in Python, so only a Lab can go on with it. Ask for it there again."
        )
    if request.startswith(RAY_PREFIX):
        return Device(request, "a Ray cluster", hashlib.sha256(request.encode()).hexdigest()[:16], (request,))
    with warnings.catch_warnings(record=True) as complaints:  # torch reports an old driver only by a warning.
        warnings.simplefilter("always")
        gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    trouble = "" if gpus else _why_unseen([str(each.message) for each in complaints])
    if request == "cpu" or (request in ("auto", "all") and not gpus):
        serves = ("cpu",) if gpus else ("cpu", "auto", "all")
        return Device("cpu", counted(torch.get_num_threads(), "thread"), "cpu", serves, trouble=trouble)

    wanted = request.partition(":")[2]
    if int(wanted or 0) >= gpus:
        seen = counted(gpus, "CUDA GPU") if gpus else "no CUDA GPU"
        advice = trouble or "Use --device auto."
        raise KattrError(f"Cannot use {request}: torch {torch.__version__} sees {seen}. {advice}")
    index = _first_working([int(wanted)] if wanted else _emptiest_first(gpus))
    card = torch.cuda.get_device_properties(index)
    name = f"cuda:{index}"
    siblings = tuple(f"cuda:{other}" for other in range(gpus) if other != index)
    return Device(name, card.name, str(card.uuid), (name, "cuda", "auto", "all"), siblings)


def _why_unseen(complaints: list[str]) -> str:
    """Returns why torch sees no GPU, or "" if the machine has none or they are hidden on purpose."""
    if gpu_advice.gpus_are_hidden():
        return ""
    listing = gpu_advice.driver_listing()
    remedy = gpu_advice.remedy_for_unseen(torch.version.cuda)
    if listing and listing.card:
        return f"torch cannot use the {listing.card}. {remedy}"
    about_cuda = [complaint for complaint in complaints if "CUDA" in complaint]
    return f"torch cannot use the GPU ({about_cuda[0].partition('. ')[0]}). {remedy}" if about_cuda else ""


def _first_working(indices: list[int]) -> int:
    refusals = []
    for index in indices:
        try:
            torch.cuda.set_device(index)
            try_card(index)
            return index
        except RuntimeError as error:
            taken = is_out_of_memory(error) or "busy" in str(error)
            remedy = "Another program has it. Wait, or choose another card." if taken else gpu_advice.NO_KERNELS
            refusals.append(f"torch {torch.__version__} cannot compute on cuda:{index}: {first_line(error)}. {remedy}")
    raise KattrError(f"{refusals[0]} --device cpu does without it.")


def _emptiest_first(gpus: int) -> list[int]:
    free = gpu_advice.free_by_card()
    return sorted(range(gpus), key=lambda gpu: -free.get(str(torch.cuda.get_device_properties(gpu).uuid), 0))
