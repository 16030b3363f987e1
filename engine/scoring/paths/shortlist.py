"""A cheap softmax for states near the clean one: each prompt's likeliest words, and one more that stands for the rest.

That word's vector is the probability-weighted mean of the rest, so the total and gradient are exact at the clean state.
"""

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import occurrences
from kattr.engine.models.product import Product
from kattr.engine.scoring.paths.rivals import Rivals, to_weights
from kattr.engine.scoring.paths.vocabulary import weighted_words

LISTED_WORDS = 2048
# The vectors of so many lists are gathered at once. One of BERT's takes 6 MB, which a CPU's cache can hold.
_CPU_LISTS = 1
_GPU_LISTS = 256


class Shortlist:
    """A list of words for each of the answer's positions. The vocabulary must have more than `LISTED_WORDS`."""

    @torch.no_grad()
    def __init__(self, unembedding: Product, states: Tensor, logits: Tensor, answers: Tensor) -> None:
        """`states` and `logits` are the clean pass's."""
        self._unembedding = unembedding
        # The answers are listed whatever their rank, so that no probability can pass 1.
        rest = logits.scatter(2, answers.mT, float("inf"))
        self._words = rest.topk(LISTED_WORDS, sorted=False).indices  # [prompts, pieces, listed]
        rest.scatter_(2, self._words, -float("inf"))
        highest = rest.amax(-1, keepdim=True)
        weights = to_weights(rest, highest)
        mass = weights.sum(-1, keepdim=True)
        self._rest_vector = weighted_words(unembedding, weights.flatten(0, 1)).view_as(states) / mass
        self._rest_bias = highest + mass.log() - (self._rest_vector * states).sum(-1, keepdim=True)

    def rivals(self, states: Tensor, prompts: np.ndarray, with_vectors: bool) -> Rivals:
        """Puts each prompt's rows side by side, so that one product serves them all."""
        present, groups, counts = np.unique(prompts, return_inverse=True, return_counts=True)
        slots = occurrences(prompts)
        owners, group, slot = (torch.as_tensor(each, device=states.device) for each in (present, groups, slots))
        grouped = states.new_zeros(len(present), states.shape[1], counts.max(), states.shape[2])
        grouped[group, :, slot] = states

        at_once = max(1, (_CPU_LISTS if states.is_cpu else _GPU_LISTS) // states.shape[1])
        parts = map(self._rivals, grouped.split(at_once), owners.split(at_once))
        return Rivals(*(torch.cat(part)[group, :, slot] for part in zip(*parts, strict=True)))

    def _rivals(self, states: Tensor, prompts: Tensor) -> Rivals:
        """`states` is [prompts, pieces, rows, hidden], and the results begin with the same three axes."""
        words = self._words[prompts]
        vectors = torch.nn.functional.embedding(words, self._unembedding.weight).to(states.dtype)
        logits = states @ vectors.mT
        if self._unembedding.bias is not None:
            logits += self._unembedding.bias[words][:, :, None]
        highest, best = logits.max(-1, keepdim=True)
        weights = to_weights(logits, highest).scatter_(-1, best, 0.0)

        rest_vector = self._rest_vector[prompts, :, None]
        rest_weight = to_weights(states @ rest_vector.mT + self._rest_bias[prompts, :, None], highest)
        odds = weights.sum(-1) + rest_weight[..., 0]
        return Rivals(words.gather(-1, best[..., 0]), odds, weights @ vectors + rest_weight * rest_vector)
