"""Products with the unembedding, which has few rows on one side and a whole vocabulary on the other.

With a CPU's default routine, such a product runs about half as fast again in blocks of words that fit the cache.
"""

import torch
from torch import Tensor

from kattr.engine.models.product import Product
from kattr.engine.models.routines import PLAIN

_BLOCK = 1024


def all_logits(unembedding: Product, states: Tensor) -> Tensor:
    """[..., hidden] -> [..., vocabulary]"""
    if not _is_blocked(unembedding):
        return unembedding.forward(states)
    rows = states.flatten(0, -2)
    blocks, rest = _split(unembedding.weight)
    logits = rows.new_empty(len(rows), len(unembedding.weight))
    head, tail = logits.split([len(blocks) * _BLOCK, len(rest)], 1)
    _by_block(head).copy_(torch.bmm(rows.expand(len(blocks), -1, -1), blocks.mT))
    tail.copy_(rows @ rest.T)
    return (logits if unembedding.bias is None else logits.add_(unembedding.bias)).unflatten(0, states.shape[:-1])


def weighted_words(unembedding: Product, weights: Tensor) -> Tensor:
    """[rows, vocabulary] -> [rows, hidden]"""
    if not _is_blocked(unembedding):
        return unembedding.backward(weights)
    blocks, rest = _split(unembedding.weight)
    head, tail = weights.split([len(blocks) * _BLOCK, len(rest)], 1)
    return torch.bmm(_by_block(head), blocks).sum(0) + tail @ rest


def _is_blocked(unembedding: Product) -> bool:
    weight = unembedding.weight
    return weight.is_cpu and unembedding.routine is PLAIN and PLAIN.can_read(weight) and len(weight) >= 2 * _BLOCK


def _split(words: Tensor) -> tuple[Tensor, Tensor]:
    count = len(words) // _BLOCK
    return words[: count * _BLOCK].unflatten(0, (count, _BLOCK)), words[count * _BLOCK :]


def _by_block(values: Tensor) -> Tensor:
    """[rows, blocks · words] -> a view [blocks, rows, words]"""
    return values.unflatten(1, (-1, _BLOCK)).transpose(0, 1)
