"""How much arithmetic a prompt takes, and how much the machine can do."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from kattr.engine.models.network import Network
from kattr.engine.models.query import Query
from kattr.engine.models.routines import PLAIN
from kattr.engine.models.tuning import exact_routine, rates_of
from kattr.engine.scoring.methods import integrated
from kattr.engine.scoring.methods.work import Work
from kattr.engine.scoring.objectives.probability import Probability


def flops_per_prompt(network: Network, queries: Sequence[Query], rule: str = "auto") -> float:
    """Of matrix products, one prompt at a time, so that padding does not count as work."""
    with _ProductCounter() as counter:
        for query in queries:
            integrated.attribute(Work(network, [query], Probability(), rule, "float32", 10**6))
    return counter.flops / len(queries)


class _ProductCounter(TorchDispatchMode):
    """torch's own FLOP counter does not work under `autograd.grad`."""

    flops = 0

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        result = operation(*arguments, **(options or {}))
        if operation.overloadpacket in (torch.ops.aten.mm, torch.ops.aten.addmm, torch.ops.aten.bmm):
            left = arguments[1 if operation.overloadpacket is torch.ops.aten.addmm else 0]
            self.flops += 2 * result.numel() * left.shape[-1]
        elif operation.overloadpacket.__name__ == "_linear_pointwise":  # oneDNN's
            self.flops += 2 * result.numel() * arguments[0].shape[-1]
        return result


def machine_rate(device: torch.device) -> float:
    """The best FLOP/s seen for a large product at float32's accuracy."""
    side = 2048 if device.type == "cpu" else 8192
    square = torch.randn(side, side, device=device)
    return max(rates_of([PLAIN, exact_routine(device, square.dtype)], square, square))
