"""Prints what torch can use, as JSON. It runs as its own process, so that a broken torch cannot crash its caller."""

import json
from typing import Any

import torch

from kattr.engine.scoring.gpu_faults import first_line
from kattr.engine.worker.devices import prepare_process


def try_card(index: int) -> None:
    """Raises RuntimeError if the card cannot compute. A torch that has no kernels for a card still lists it."""
    ones = torch.ones(2, 2, device=f"cuda:{index}")
    (ones @ ones).sum().item()


def _gpu(index: int) -> dict[str, Any]:
    try:
        try_card(index)
        free, total = torch.cuda.mem_get_info(index)
        return {"name": torch.cuda.get_device_name(index), "free": free, "total": total}
    except RuntimeError as error:
        return {"error": first_line(error)}


if __name__ == "__main__":
    prepare_process()
    gpus = [_gpu(index) for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    print(json.dumps({"cuda": torch.version.cuda, "threads": torch.get_num_threads(), "gpus": gpus}))
