"""The objective's total and its gradient at the unembedding's input, without autograd through the vocabulary."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.network import Network, soft_capped
from kattr.engine.models.product import Product
from kattr.engine.models.query import NO_ANSWER
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.rivals import AllWords, Rivals, Words, cap_slope
from kattr.engine.scoring.paths.vocabulary import all_logits, weighted_words

_ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Head:
    objective: Objective
    unembedding: Product
    words: Words  # those that the softmax is over
    cap: float | None = None  # the bound of a soft cap on the logits

    @classmethod
    def of(cls, network: Network, objective: Objective, float32_softmax: bool = False) -> "Head":
        """Makes a head whose softmax is over the whole vocabulary."""
        unembedding = network.product(network.unembedding)
        return cls(objective, unembedding, AllWords(unembedding, float32_softmax, network.logit_cap), network.logit_cap)

    def logits(self, states: Tensor) -> Tensor:
        return soft_capped(all_logits(self.unembedding, states), self.cap)


@torch.no_grad()
def evaluate(head: Head, states: Tensor, answers: Tensor, prompts: np.ndarray) -> tuple[Tensor, Tensor]:
    """Returns the totals, [rows, results] in float64, and their gradients, [rows, results, pieces, hidden].

    `states` is [rows, pieces, hidden], `answers` is [rows, answers, pieces], and `prompts` has each row's prompt.
    """
    if not head.objective.is_linear(answers.shape[1]):
        parts = zip(states.split(_ROWS_AT_ONCE), answers.split(_ROWS_AT_ONCE), strict=True)
        totals, gradients = zip(*(_through_all_logits(head, *part) for part in parts), strict=True)
        return torch.cat(totals), torch.cat(gradients)
    directions = _directions_of(head, states[:, None], answers)
    rivals = None
    if head.objective.term == "log-probability":
        rivals = head.words.rivals(states, prompts, with_vectors=True)
        odds = rivals.odds[..., None]
        best = _directions_of(head, states, rivals.best)
        pull = (odds * best - rivals.vectors) / (1 + odds)  # the gradient of the best word's log-probability
        directions = directions - best[:, None] + pull[:, None]
    return _totals(head, states, answers, rivals), head.objective.totals(directions)


@torch.no_grad()
def totals_at(head: Head, states: Tensor, answers: Tensor, prompts: np.ndarray) -> Tensor:
    """Returns the totals as `evaluate` does, at half the cost and with no gradients."""
    if not head.objective.is_linear(answers.shape[1]):
        parts = zip(states.split(_ROWS_AT_ONCE), answers.split(_ROWS_AT_ONCE), strict=True)
        return torch.cat([totals_of(head.logits(own), their, head.objective) for own, their in parts])
    has_softmax = head.objective.term == "log-probability"
    rivals = head.words.rivals(states, prompts, with_vectors=False) if has_softmax else None
    return _totals(head, states, answers, rivals)


def totals_of(logits: Tensor, answers: Tensor, objective: Objective) -> Tensor:
    """Computes totals, [rows, results], from logits [rows, pieces, vocabulary] and answers [rows, answers, pieces]."""
    terms = logits.double() if objective.term == "logit" else logits.double().log_softmax(-1)
    by_answer = terms.gather(2, answers.clamp(min=0).mT).sum(1)
    return objective.totals(by_answer.masked_fill(answers[..., 0] == NO_ANSWER, -torch.inf))


def _through_all_logits(head: Head, states: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
    """Does what `evaluate` does for rows of one result, in memory that does not grow with their answers."""
    logits = all_logits(head.unembedding, states).requires_grad_()
    with torch.enable_grad():
        totals = totals_of(soft_capped(logits, head.cap), answers, head.objective)
        [weights] = torch.autograd.grad(totals.sum(), logits)
    return totals.detach(), weighted_words(head.unembedding, weights.flatten(0, 1)).view_as(states)[:, None]


def _totals(head: Head, states: Tensor, answers: Tensor, rivals: Rivals | None) -> Tensor:
    terms = _logits_of(head, states[:, None], answers)
    if rivals:
        best = _logits_of(head, states, rivals.best)
        terms = terms - best[:, None] - rivals.odds.double().log1p()[:, None]
    return head.objective.totals(terms.sum(-1))


def _logits_of(head: Head, states: Tensor, tokens: Tensor) -> Tensor:
    unembedding = head.unembedding
    logits = (unembedding.weight[tokens].double() * states.double()).sum(-1)
    return soft_capped(logits if unembedding.bias is None else logits + unembedding.bias[tokens], head.cap)


def _directions_of(head: Head, states: Tensor, tokens: Tensor) -> Tensor:
    """Computes the gradients of these tokens' logits by the states."""
    vectors = head.unembedding.weight[tokens].to(states.dtype)
    if not head.cap:
        return vectors
    return vectors * cap_slope(_logits_of(head, states, tokens), head.cap).to(vectors.dtype)[..., None]
