"""Puts other subjects of the same kind into a prompt, so that an update can be told to spare them.

Without these, the activations at "France" in "The capital of France" mostly say that a country follows "capital of".
An update would then move every capital.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

import torch

from kattr.engine.models.network import Network
from kattr.engine.models.query import Query
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.scans import Passage
from kattr.engine.scoring.editing.keys import activations_in
from kattr.engine.scoring.editing.shifted import shifted_batches

_LOOKALIKES = 75
_READ_WHOLE = 5
_SCALE = 3  # on their activations, so each counts as nine tokens of other text
_CANDIDATES = 80
_STEM = 4  # characters. Tokens that begin alike are taken for spellings of one word.
_WORDS_AT_ONCE = 4096


def lookalikes(network: Network, tokeniser: Tokeniser, wordings: Sequence[Query]) -> list[Query]:
    """Returns the wordings in turn, with each of the subject's tokens replaced by one whose embedding is near it."""
    tokens = sorted({each.token_ids[at] for each in wordings for at in each.moved})
    nearest = zip(tokens, _nearest(network, tokens, len(tokeniser.pretrained)), strict=True)
    others = {token: _other_words(tokeniser, token, own) for token, own in nearest}
    found = []
    for number, query in zip(range(_LOOKALIKES), cycle(wordings)):
        token_ids = list(query.token_ids)
        for at in query.moved:
            own = others[token_ids[at]]
            token_ids[at] = own[number % len(own)]
        found.append(replace(query, token_ids=tuple(token_ids)))
    return found


def activations_to_spare(network: Network, queries: Sequence[Query], layer: int, budget: int) -> torch.Tensor:
    """Returns the activations at each lookalike's last token, and at every token of a few, for the relation's words."""
    at_subject = [each.activations.cpu() for _, each in shifted_batches(network, queries, layer, budget)]
    whole = [Passage(each.token_ids, slice(None)) for each in queries[:_READ_WHOLE]]
    return _SCALE * torch.cat([*at_subject, activations_in(network, whole, layer, budget)]).to(network.dtype)


@torch.no_grad()
def _nearest(network: Network, tokens: Sequence[int], vocabulary: int) -> list[list[int]]:
    def directions(token_ids: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(network.embedding(token_ids) - network.mean_embedding, dim=-1)

    own = directions(torch.tensor(tokens, device=network.device))
    words = torch.arange(min(vocabulary, len(network.embedding.weight)), device=network.device)
    cosines = torch.cat([own @ directions(some).T for some in words.split(_WORDS_AT_ONCE)], 1)
    return cosines.topk(min(_CANDIDATES, len(words))).indices.tolist()


def _other_words(tokeniser: Tokeniser, token: int, candidates: Sequence[int]) -> list[int]:
    stem = tokeniser.words([token])[0].casefold()[:_STEM]
    special = set(tokeniser.pretrained.all_special_ids)
    words = zip(candidates, tokeniser.words(candidates), strict=True)
    return [each for each, word in words if each not in special and not word.casefold().startswith(stem)] or [token]
