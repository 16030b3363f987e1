"""Integrated gradients as a researcher would write them, with transformers and hooks alone."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.query import Query

_STEPS = 20


def plain_model(checkpoint: Checkpoint, device: torch.device) -> Any:
    """Loads the model afresh, since the one that kattr holds has kattr's products."""
    return checkpoint.architecture.loader.from_pretrained(checkpoint.name, dtype=torch.float32).to(device).eval()


def scores_by_hooks(model: Any, query: Query) -> np.ndarray:
    """Scores a Llama's neurons, [layers, width], by 20 even steps a layer in one batch."""
    rows = torch.tensor([query.token_ids] * _STEPS, device=model.device)
    positions, answer = list(query.positions), list(query.answers[0])
    alphas = torch.linspace(0, 1, _STEPS, device=model.device)[:, None, None]

    def scale(kept: list[Tensor], _module: Any, inputs: tuple[Tensor]) -> Tensor:
        activations = inputs[0].clone()
        kept += [inputs[0][0, positions], (alphas * inputs[0][:, positions]).requires_grad_()]
        activations[:, positions] = kept[1]
        return activations

    scores = []
    for layer in model.requires_grad_(False).model.layers:
        kept: list[Tensor] = []
        with layer.mlp.down_proj.register_forward_pre_hook(partial(scale, kept)):
            logits = model(rows, use_cache=False, logits_to_keep=len(positions)).logits
        probability = logits.log_softmax(-1)[:, range(len(answer)), answer].sum(1).exp()
        [gradient] = torch.autograd.grad(probability.sum(), kept[1])
        scores.append((kept[0] * gradient.mean(0)).sum(0))
    return torch.stack(scores).cpu().numpy()
