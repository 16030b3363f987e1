"""Runs a model on other word embeddings than its tokens': a baseline's, or some on the way there."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import torch
from torch import Tensor

from kattr.engine.models.network import Network
from kattr.engine.models.query import MEAN_TOKEN, Query


def baseline_embeddings(network: Network, queries: Sequence[Query]) -> Tensor:
    """[rows, length, size], padded as `Batch` pads."""
    longest = max(len(query.baseline) for query in queries)
    padded = [query.baseline + (0,) * (longest - len(query.baseline)) for query in queries]
    token_ids = torch.tensor(padded, device=network.device)
    words = network.embedding(token_ids.clamp(min=0))
    if not any(MEAN_TOKEN in query.baseline for query in queries):
        return words
    return torch.where((token_ids == MEAN_TOKEN)[..., None], network.mean_embedding, words)


def fed(network: Network, words: Tensor) -> AbstractContextManager[object]:
    """Meanwhile the model gets these embeddings, whichever tokens it looks up."""
    return network.embedding.register_forward_hook(lambda _module, _inputs, _own: words)
