"""How a model's weights are held, given the precision asked for and the memory that there is."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch

from kattr.engine.machine.limits import SHARE_FOR_WEIGHTS
from kattr.prompts.display import size_text
from kattr.prompts.errors import KattrError

HALVES = (torch.float16, torch.bfloat16)
# Packed products keep two more copies.
_BYTES_WHEN_PACKED = 12
_SHARE_FOR_PACKING = 0.5


@dataclass(frozen=True)
class Storage:
    """The blocks' weights are held as `dtype`. All else, and every sum, is float32."""

    dtype: torch.dtype = torch.float32
    rounds: bool = False  # whether products round their other side to `dtype` too
    may_use_onednn: bool = False  # for float32 weights on a CPU
    may_pack: bool = False


def choose_storage(name: str, precision: str, parameters: int, saved_as: Any, free_bytes: int) -> Storage:
    """Chooses how to hold the weights. Those saved in half precision may stay so, since widening them is exact."""
    room = SHARE_FOR_WEIGHTS * free_bytes
    if precision != "bfloat16" and 4 * parameters <= room:
        may_pack = _BYTES_WHEN_PACKED * parameters < _SHARE_FOR_PACKING * free_bytes
        return Storage(may_use_onednn=True, may_pack=may_pack)
    if 2 * parameters > room:
        problem = f"needs {size_text(2 * parameters)} even in half precision"
        advice = "Free some memory, or use another device"
    elif precision == "bfloat16":
        return Storage(torch.bfloat16, rounds=True)
    elif saved_as in HALVES:
        return Storage(saved_as)
    else:
        problem = f"needs {size_text(4 * parameters)} in float32"
        advice = "--precision bfloat16 halves that"
    raise KattrError(f"'{name}' {problem}, and the device has {size_text(free_bytes)} free. {advice}.")


def use_precision(precision: str, device: torch.device) -> None:
    if precision == "tf32" and device.type != "cuda":
        raise KattrError("TF32 needs a CUDA GPU. Use --precision float32.")
    torch.set_float32_matmul_precision("high" if precision == "tf32" else "highest")


@contextmanager
def precision_restored() -> Iterator[None]:
    """Undoes `use_precision`. Since 2.9 torch also has a setting for each backend, and callers use either."""
    backends: list[Any] = [torch.backends.cuda.matmul, getattr(torch.backends.mkldnn, "matmul", None)]
    by_backend = [(each, each.fp32_precision) for each in backends if hasattr(each, "fp32_precision")]
    overall = "highest"
    with suppress(RuntimeError):  # torch will not say, once a backend's own has been set
        overall = torch.get_float32_matmul_precision()
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for backend, chosen in by_backend:
            backend.fp32_precision = chosen
