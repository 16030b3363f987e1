"""The objective F and its gradient at the unembedding's input, without autograd through the vocabulary."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kattr.engine.attribution.vocabulary import all_logits, weighted_words
from kattr.engine.models.product import Product

# Rows of logits held at once. With 100,000 words, 128 rows take 50 MB.
_CPU_ROWS, _GPU_ROWS = 128, 2048


@dataclass(frozen=True)
class Objective:
    name: str
    # torch's float32 softmax drops the smallest terms of a large vocabulary, which shifts the scores of a nearly
    # certain answer by up to 1e-3. The rules that exist to reproduce other tools keep that rounding.
    float32_softmax: bool = False


@dataclass(frozen=True)
class Evaluation:
    """∇F = scale · direction. Kept apart so that a tiny probability cannot underflow on the way back."""

    value: Tensor  # [rows, answers], float64
    scale: Tensor  # [rows, answers], float64
    direction: Tensor  # [rows, answers, pieces, hidden]


@torch.no_grad()
def evaluate(objective: Objective, unembedding: Product, states: Tensor, answers: Tensor) -> Evaluation:
    """`states` is [rows, pieces, hidden] and `answers` is [rows, answers, pieces]."""
    answer_vectors = unembedding.weight[answers]
    logits = _logits_of(unembedding, states[:, None], answers)
    if objective.name == "logit":
        value = logits.sum(-1)
        return Evaluation(value, torch.ones_like(value), answer_vectors)

    parts = [
        _rivals(objective, unembedding, rows)
        for rows in states.flatten(0, 1).split(_CPU_ROWS if states.is_cpu else _GPU_ROWS)
    ]
    best, odds, pull = (torch.cat(part).unflatten(0, states.shape[:2])[:, None] for part in zip(*parts, strict=True))
    log_probability = logits - _logits_of(unembedding, states[:, None], best) - odds.double().log1p()
    value = log_probability.sum(-1).exp()
    return Evaluation(value, value, answer_vectors - unembedding.weight[best] + pull)


def _logits_of(unembedding: Product, states: Tensor, tokens: Tensor) -> Tensor:
    logits = (unembedding.weight[tokens].double() * states.double()).sum(-1)
    return logits if unembedding.bias is None else logits + unembedding.bias[tokens]


def _rivals(objective: Objective, unembedding: Product, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Per row: the best token, the odds against it, and the gradient of its log-probability.

    The best token is left out of the sums, because 1 − p would lose its digits when p is near 1.
    """
    logits = all_logits(unembedding, states)
    highest, best = logits.max(-1, keepdim=True)
    rounded = logits.softmax(-1).gather(-1, best) if objective.float32_softmax else None
    # Denormal weights would slow the product below, and are far too small to count.
    weights = logits.sub_(highest).clamp_(min=-70).exp_().scatter_(-1, best, 0.0)
    odds = weights.sum(-1, keepdim=True) if rounded is None else (1 - rounded) / rounded
    pull = (odds * unembedding.weight[best[:, 0]] - weighted_words(unembedding, weights)) / (1 + odds)
    return best[:, 0], odds[:, 0], pull
