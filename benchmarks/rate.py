"""How much arithmetic a prompt takes, and how much the machine can do."""

import time
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from kattr.engine.models.network import Network
from kattr.engine.models.product import product_rates
from kattr.engine.models.query import Query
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
            self.flops += 2 * result.numel() * arguments[-2].shape[-1]
        elif operation.overloadpacket.__name__ == "_linear_pointwise":  # oneDNN's
            self.flops += 2 * result.numel() * arguments[0].shape[-1]
        return result


def machine_rate(device: torch.device) -> float:
    """The best FLOP/s seen for a large float32 product."""
    if device.type == "cpu":
        return max(product_rates(rows=2048, repeats=10))
    square, seconds = torch.randn(8192, 8192, device=device), []
    for _ in range(5):
        torch.cuda.synchronize(device)
        started = time.perf_counter()
        (square @ square).sum().item()
        seconds.append(time.perf_counter() - started)
    return 2 * 8192**3 / min(seconds)
