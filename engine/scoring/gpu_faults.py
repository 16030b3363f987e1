"""Tells a lack of memory from other failures, and a GPU that can go on from one that cannot."""

import torch

_SIGNS_OF_NO_MEMORY = ("can't allocate memory", "out of memory", "ALLOC_FAILED")


class GpuLost(Exception):
    """Some CUDA errors break a process's context for good. Only a new process can use the card again."""


def is_out_of_memory(error: Exception) -> bool:
    named = any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY)
    return named or isinstance(error, MemoryError | torch.OutOfMemoryError)


def first_line(error: BaseException) -> str:
    """Returns an error's first line, since torch follows a CUDA error with lines of general advice."""
    return str(error).strip().partition("\n")[0].rstrip(".")


def recover(device: torch.device) -> None:
    """Frees a GPU's memory after a failure. Call it outside the handler, whose traceback keeps tensors alive."""
    if device.type != "cuda":
        return
    try:
        torch.cuda.synchronize(device)
        torch.cuda.empty_cache()
    except RuntimeError as error:
        raise GpuLost(first_line(error)) from error
