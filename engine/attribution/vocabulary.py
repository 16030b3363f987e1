"""Products with the unembedding, which has few rows on one side and a whole vocabulary on the other.

On a CPU such a product runs about half as fast again in blocks of words that fit the cache.
"""

import torch
from torch import Tensor, nn

_BLOCK = 1024


def all_logits(unembedding: nn.Linear, states: Tensor) -> Tensor:
    """[..., hidden] -> [..., vocabulary]"""
    blocks, rest = _split(unembedding.weight)
    rows = states.flatten(0, -2)
    blocked = torch.bmm(blocks, rows.T.expand(len(blocks), -1, -1)).flatten(0, 1)
    logits = torch.cat([blocked.T, rows @ rest.T], 1).unflatten(0, states.shape[:-1])
    return logits if unembedding.bias is None else logits.add_(unembedding.bias)


def weighted_words(unembedding: nn.Linear, weights: Tensor) -> Tensor:
    """[rows, vocabulary] -> [rows, hidden]"""
    blocks, rest = _split(unembedding.weight)
    head, tail = weights.split([len(blocks) * _BLOCK, len(rest)], 1)
    return torch.bmm(head.unflatten(1, (len(blocks), _BLOCK)).transpose(0, 1), blocks).sum(0) + tail @ rest


def _split(words: Tensor) -> tuple[Tensor, Tensor]:
    count = len(words) // _BLOCK if words.is_cpu else 0
    return words[: count * _BLOCK].unflatten(0, (count, _BLOCK)), words[count * _BLOCK :]
