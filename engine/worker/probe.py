"""Prints what torch can use, as JSON. A process of its own, so that a broken torch cannot take its caller down."""

import json
from typing import Any

import torch


def _gpu(index: int) -> dict[str, Any]:
    try:
        # A build without kernels for this card still lists it.
        (torch.ones(2, 2, device=index) @ torch.ones(2, 2, device=index)).sum().item()
        free, total = torch.cuda.mem_get_info(index)
        return {"name": torch.cuda.get_device_name(index), "free": free, "total": total}
    except RuntimeError as error:
        return {"error": str(error).strip().splitlines()[0]}


if __name__ == "__main__":
    gpus = [_gpu(index) for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    print(json.dumps({"cuda": torch.version.cuda, "threads": torch.get_num_threads(), "gpus": gpus}))
