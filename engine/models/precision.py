"""How a model's weights are held, and torch's own setting for the precision of products."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch

from kattr.prompts.errors import KattrError


@dataclass(frozen=True)
class Storage:
    """The blocks' weights are held as `dtype`. The states and every sum are float32."""

    dtype: torch.dtype = torch.float32
    rounds: bool = False  # whether the blocks' products round their other side to `dtype` too
    half_words: bool = False  # whether the embedding and the vocabulary head stay in the half type of their files
    tuned: bool = False  # whether products go by the device's quickest routine, or else by torch's own
    may_copy: bool = False  # whether there is room for converted and packed copies of the weights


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
