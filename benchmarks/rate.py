"""How much arithmetic a prompt takes, and how much the machine can do."""

import time
from collections.abc import Sequence

import torch

from kattr.engine.attribution.batch import Query
from kattr.engine.methods import integrated
from kattr.engine.models.network import Network
from kattr.engine.models.precision import Storage
from kattr.engine.models.product import product_rates
from kattr.engine.settings import Settings


def flops_per_prompt(network: Network, queries: Sequence[Query]) -> float:
    """Of matrix products, one prompt at a time, so that padding does not count as work."""
    network.hold_as(Storage())  # the profiler does not know the packed product
    total = 0
    for query in queries:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], with_flops=True) as profile:
            integrated.attribute(network, [query], Settings(), 10**6)
        total += sum(event.flops or 0 for event in profile.events() if event.name.endswith("mm"))
    return total / len(queries)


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
