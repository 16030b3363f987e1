"""Chooses a device's routines. One is taken only after it has been seen there to agree with torch's and be quicker."""

import logging
import time
from functools import cache

import torch
from torch import Tensor

from kattr.engine.machine import limits
from kattr.engine.models.routines import ONEDNN, PLAIN, ROUNDED, ROUNDED_ONEDNN, SPLIT, Routine

log = logging.getLogger(__name__)
# Each routine has costs that the timing does not show, such as oneDNN's kernel for each new shape.
_WORTHWHILE_GAIN = 1.1
_WORTHWHILE_GAIN_OF_ROUNDING = 1.4
# These are relative errors of one product. A split one errs by about 5e-6, TF32 by 3e-4 and bfloat16 by 3e-3.
_EXACT = 3e-5
_ROUGH = 1e-2
_CHECKED_ROWS = 16
# The shapes are rows, inputs and outputs. On a CPU, few rows tell the routines apart most clearly.
_CPU_SHAPE = (48, 3072, 768)
_GPU_SHAPE = (1024, 4096, 2048)
_REPEATS = 12


def exact_routine(device: torch.device, dtype: torch.dtype) -> Routine:
    """Returns the quickest routine that has float32's accuracy, for weights of this type."""
    if device.type == "cuda":
        return SPLIT if _pays(SPLIT, PLAIN, device, dtype, _EXACT, _WORTHWHILE_GAIN) else PLAIN
    pays = _may_use_onednn() and _pays(ONEDNN, PLAIN, device, torch.float32, _EXACT, _WORTHWHILE_GAIN)
    return ONEDNN if pays else PLAIN


def rounded_routine(device: torch.device) -> Routine:
    """Returns the quickest routine that computes in bfloat16."""
    if device.type == "cuda" or not _may_use_onednn():
        return ROUNDED
    exact = exact_routine(device, torch.float32)
    pays = _pays(ROUNDED_ONEDNN, exact, device, torch.bfloat16, _ROUGH, _WORTHWHILE_GAIN_OF_ROUNDING)
    return ROUNDED_ONEDNN if pays else ROUNDED


def rates_of(routines: list[Routine], rows: Tensor, weight: Tensor, repeats: int = _REPEATS) -> list[float]:
    """Measures each routine's FLOP/s, on a weight that it has already converted and packed."""
    weights = [each.pack(_readable(each, weight)) for each in routines]
    # They take turns, so that a busy moment does not count against one of them.
    turns = [[_seconds(*pair, rows) for pair in zip(routines, weights, strict=True)] for _ in range(repeats)]
    return [2 * len(rows) * weight.numel() / min(seconds) for seconds in zip(*turns, strict=True)]


def _may_use_onednn() -> bool:
    # When oneDNN is refused memory for a kernel, it crashes or fails from then on, so smaller batches cannot help.
    return torch.backends.mkldnn.is_available() and not limits.address_space_is_limited()


@cache
def _pays(
    routine: Routine, usual: Routine, device: torch.device, dtype: torch.dtype, error: float, gain: float
) -> bool:
    rows, inputs, outputs = _GPU_SHAPE if device.type == "cuda" else _CPU_SHAPE
    name = f"{type(routine).__name__} products with {dtype} weights on {device}"
    try:
        few = _random(_CHECKED_ROWS, inputs, device)
        weight = _random(outputs // _CHECKED_ROWS, inputs, device).to(dtype)
        truth = few.double() @ weight.double().T
        found = float((routine.multiply(few, _readable(routine, weight), None) - truth).norm() / truth.norm())
        if not found < error:
            log.info("%s err by %.1e, and are not used", name, found)
            return False
        many = few.repeat(rows // _CHECKED_ROWS, 1)
        new, old = rates_of([routine, usual], many, weight.repeat(_CHECKED_ROWS, 1))
    except (RuntimeError, TypeError) as refusal:  # from a device or a version of torch that lacks the product
        log.info("%s are not to be had: %s", name, str(refusal).partition("\n")[0])
        return False
    log.info("%s err by %.1e, and are %.1f times as fast", name, found, new / old)
    return new > gain * old


def _random(rows: int, columns: int, device: torch.device) -> Tensor:
    """Draws from a generator of its own, since the process may be a caller's."""
    generator = torch.Generator().manual_seed(rows)
    return torch.randn(rows, columns, generator=generator, dtype=torch.float32, device="cpu").to(device)


def _readable(routine: Routine, weight: Tensor) -> Tensor:
    return weight if routine.can_read(weight) else routine.convert(weight)


def _seconds(routine: Routine, weight: Tensor, rows: Tensor) -> float:
    started = time.perf_counter()
    routine.multiply(rows, weight, None)
    if rows.is_cuda:
        torch.cuda.synchronize(rows.device)
    return time.perf_counter() - started
