"""Integrated gradients written as the formula reads, with hooks on the unmodified model.

    score[l, i] = a[l, i] · ∫₀¹ ∂F/∂a[l, i] (α·a[l]) dα

A norm on that layer's output keeps the divisor that it had in the clean pass.
Slow, and meant to be checked by eye. The fast path is tested against it.
"""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from kattr.engine.models.query import Query
from kattr.engine.scoring.rules.quadrature import Quadrature

_OUTPUT_NORMS = ("post_feedforward_layernorm", "post_mlp_layernorm")


@torch.enable_grad()
def reference_scores(
    model: nn.Module, down_projections: list[nn.Module], query: Query, rule: Quadrature, objective: str
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the first answer's scores, [layers, width], and each layer's F(1) − F(layer zeroed)."""
    scores = []
    changes = []
    for down in down_projections:
        with _norm_held(model, down):
            clean_value, a = _run(model, down, query, objective, alpha=1.0)
            zeroed_value, _ = _run(model, down, query, objective, alpha=0.0)
            integral = torch.zeros_like(a)
            for alpha, weight in zip(rule.nodes.tolist(), rule.weights.tolist(), strict=True):
                value, scaled = _run(model, down, query, objective, alpha)
                integral += weight * torch.autograd.grad(value, scaled)[0]
        scores.append((a * integral).sum(0))
        changes.append(clean_value - zeroed_value)
    return torch.stack(scores).detach().cpu().numpy(), torch.stack(changes).detach().cpu().numpy()


def _norm_held(model: nn.Module, down: nn.Module) -> AbstractContextManager[object]:
    """Until the block ends, any norm after `down` multiplies by the factor that it had on the first pass."""
    blocks = [each for each in model.modules() if down in each.modules()]
    norm = next((part for block in blocks for name, part in block.named_children() if name in _OUTPUT_NORMS), None)
    gains: list[Tensor] = []

    def hold(_module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        if not gains:
            gains.append((output / inputs[0]).detach().nan_to_num())
        return inputs[0] * gains[0]

    return norm.register_forward_hook(hold) if norm else nullcontext()


def _run(model: nn.Module, down: nn.Module, query: Query, objective: str, alpha: float) -> tuple[Tensor, Tensor]:
    """Returns F when the activations entering `down` at the answer are scaled by α, and those scaled activations."""
    positions = list(query.positions)
    scaled = []

    def scale(_module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        activations = inputs[0].reshape(len(query.token_ids), -1).clone()
        scaled.append((alpha * activations[positions]).detach().requires_grad_())
        activations[positions] = scaled[0]
        return activations.reshape(inputs[0].shape)

    with down.register_forward_pre_hook(scale):
        logits = (
            model(torch.tensor([query.token_ids], device=next(down.parameters()).device)).logits[0, positions].double()
        )
    return _objective(objective, logits, query), scaled[0]


def _objective(name: str, logits: Tensor, query: Query) -> Tensor:
    """Computes F without any code of `objectives`. The foil is the query's second answer."""
    pieces = list(range(len(logits)))
    probabilities = [logits.softmax(-1)[pieces, list(answer)].prod() for answer in query.answers]
    return {
        "probability": probabilities[0],
        "logit": logits[pieces, list(query.answers[0])].sum(),
        "log-probability": probabilities[0].log(),
        "margin": probabilities[0].log() - probabilities[-1].log(),
    }[name]
