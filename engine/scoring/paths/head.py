"""The objective F and its gradient at the unembedding's input, without autograd through the vocabulary."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kattr.engine.models.product import Product
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.vocabulary import all_logits, weighted_words

# Rows of logits held at once. With 100,000 words, 128 rows take 50 MB.
_CPU_ROWS = 128
_GPU_ROWS = 2048


@dataclass(frozen=True)
class Head:
    objective: Objective
    unembedding: Product
    # torch's float32 softmax drops the smallest terms of a large vocabulary, which shifts the scores of a nearly
    # certain answer by up to 1e-3. The rules that exist to reproduce other tools keep that rounding.
    float32_softmax: bool = False


@dataclass(frozen=True)
class Evaluation:
    """∇F = scale · direction. Kept apart so that a tiny probability cannot underflow on the way back."""

    value: Tensor  # [rows, results], float64
    scale: Tensor  # [rows, results], float64
    direction: Tensor  # [rows, results, pieces, hidden]


@torch.no_grad()
def evaluate(head: Head, states: Tensor, answers: Tensor) -> Evaluation:
    """`states` is [rows, pieces, hidden] and `answers` is [rows, answers, pieces]."""
    objective = head.objective
    terms = _logits_of(head.unembedding, states[:, None], answers)
    directions = head.unembedding.weight[answers]
    if objective.term == "log-probability":
        spans = states.flatten(0, 1).split(_CPU_ROWS if states.is_cpu else _GPU_ROWS)
        parts = zip(*(_rivals(head, rows) for rows in spans), strict=True)
        best, odds, pull = (torch.cat(part).unflatten(0, states.shape[:2])[:, None] for part in parts)
        terms = terms - _logits_of(head.unembedding, states[:, None], best) - odds.double().log1p()
        directions = directions - head.unembedding.weight[best] + pull
    total = objective.totals(terms.sum(-1))
    return Evaluation(objective.value(total), objective.slope(total), objective.totals(directions))


def _logits_of(unembedding: Product, states: Tensor, tokens: Tensor) -> Tensor:
    logits = (unembedding.weight[tokens].double() * states.double()).sum(-1)
    return logits if unembedding.bias is None else logits + unembedding.bias[tokens]


def _rivals(head: Head, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Per row: the best token, the odds against it, and the gradient of its log-probability.

    The best token is left out of the sums, because 1 − p would lose its digits when p is near 1.
    """
    unembedding = head.unembedding
    logits = all_logits(unembedding, states)
    highest, best = logits.max(-1, keepdim=True)
    rounded = logits.softmax(-1).gather(-1, best) if head.float32_softmax else None
    # Denormal weights would slow the product below, and are far too small to count.
    weights = logits.sub_(highest).clamp_(min=-70).exp_().scatter_(-1, best, 0.0)
    odds = weights.sum(-1, keepdim=True) if rounded is None else (1 - rounded) / rounded
    pull = (odds * unembedding.weight[best[:, 0]] - weighted_words(unembedding, weights)) / (1 + odds)
    return best[:, 0], odds[:, 0], pull


def totals_of(logits: Tensor, answers: Tensor, objective: Objective) -> Tensor:
    """The plain way, in float64: [rows, pieces, vocabulary] and [rows, answers, pieces] -> [rows, results]."""
    terms = logits.double() if objective.term == "logit" else logits.double().log_softmax(-1)
    return objective.totals(terms.gather(2, answers.mT).sum(1))
