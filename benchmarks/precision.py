"""The error that split products, TF32 and bfloat16 add to the scores, and the residual that kattr then reports.

Without a GPU, TF32 is imitated by rounding both sides of each linear layer's products to its ten bits. Split products
are imitated by widening their halves, which leaves out only the order and the rounding of a tensor core's sums.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from transformers import logging

from benchmarks import prompts
from benchmarks.worker import relative_errors
from kattr.engine.models import routines
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.scoring.methods import integrated
from kattr.engine.scoring.methods.work import Work
from kattr.engine.scoring.objectives.probability import Probability
from kattr.engine.scoring.settings import DEFAULT_MODEL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--prompts", type=Path)
    parser.add_argument("--count", type=int, default=16)
    options, device = parser.parse_args(), torch.device("cuda" if torch.cuda.is_available() else "cpu")
    logging.set_verbosity_error()
    checkpoint, exact = Checkpoint(options.model, None), None
    items = prompts.sample(options.prompts, options.count, checkpoint.tokeniser)
    queries = [checkpoint.tokeniser.encode(item.prompt, item.target) for item in items]
    for name in ("float32", "split", "tf32", "bfloat16"):
        imitated = name in ("split", "tf32") and device.type == "cpu"
        precision = "float32" if imitated or name == "split" else name
        checkpoint.unload()
        with ExitStack() as patches:
            if name != "bfloat16":
                routine = routines.SPLIT if name == "split" else routines.PLAIN
                patches.enter_context(mock.patch("kattr.engine.models.network.exact_routine", return_value=routine))
            if imitated:
                patches.enter_context(mock.patch.object(routines, "tensor_core_product", imitated_tensor_cores))
                patches.enter_context(mock.patch.object(routines, "linear", imitated_tf32))
            network = checkpoint.network(device, lambda *_: None, precision)
            # A fixed rule, so that the difference is the rounding's alone.
            found = integrated.attribute(Work(network, queries, Probability(), "gauss:4", precision, 9000))
        assert found.change is not None
        scores, change = found.scores[:, 0].cpu().numpy(), found.change[:, 0].cpu().numpy()
        exact = scores if exact is None else exact
        errors = relative_errors(scores, exact)
        residuals = np.linalg.norm(scores.sum(2) - change, axis=1) / np.linalg.norm(scores, axis=(1, 2))
        numbers = (
            f"median {np.median(errors):.1e}, worst {errors.max():.1e}; median residual {np.median(residuals):.1e}"
        )
        print(f"{name + ' (imitated)' * imitated:17} error: {numbers}", flush=True)


def imitated_tensor_cores(rows: Tensor, weight: Tensor) -> Tensor:
    return rows.float() @ weight.float().T


def imitated_tf32(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    def rounded(values: Tensor) -> Tensor:
        return ((values.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)

    return torch.nn.functional.linear(rounded(states), rounded(weight), bias)


if __name__ == "__main__":
    main()
