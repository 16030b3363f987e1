"""A causal model's attention. Queries, keys and values are [rows, heads, length, size], and keys may be grouped."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import join_heads, soft_capped


class Reach(NamedTuple):
    """How one layer attends."""

    window: int | None  # how many of the latest positions it sees, if not all
    cap: float | None  # the bound of a soft cap on its logits


def causal_attention(query: Tensor, key: Tensor, value: Tensor, reach: Reach) -> Tensor:
    """Attends from the last positions over all the keys, which begin at position 0."""
    length = key.shape[2]
    is_plain = query.shape[2] == length and not reach.cap and (reach.window or length) >= length
    places = torch.arange(length, device=key.device)
    visible = None if is_plain else _can_see(places[-query.shape[2] :], places, reach)
    if reach.cap:
        assert visible is not None
        return join_heads(_capped_attention(query, key, value, visible, reach.cap))
    grouped = key.shape[1] != query.shape[1]
    return join_heads(
        scaled_dot_product_attention(query, key, value, visible, is_causal=is_plain, scale=1, enable_gqa=grouped)
    )


def attention_in_context(query: Tensor, key: Tensor, value: Tensor, reach: Reach, batch: Batch, layer: int) -> Tensor:
    """Attends over the prefix that all rows share, the rest of each row's prompt, and the row's own positions.

    No key or value is copied for a row. The rows' queries are put side by side instead, and meet them in one product.
    """
    assert batch.context
    shared_key, shared_value = batch.context.shared[layer]
    prompt_key, prompt_value = (each.transpose(0, 1) for each in batch.context.layers[layer])
    rows, _, pieces, size = query.shape
    lengths = (shared_key.shape[1], prompt_key.shape[2], pieces)
    # From here on the axes are the keys' heads, the rows, and the queries of one head of keys.
    asking = query.reshape(rows, key.shape[1], -1, size).transpose(0, 1).contiguous()

    far = soft_capped(_times_shared(asking, shared_key.mT), reach.cap)
    if reach.window:
        far = _hidden_but(_can_see(batch.positions, torch.arange(lengths[0], device=far.device), reach), far)
    near = torch.cat([_times_prompts(asking, prompt_key.mT, batch), asking @ key.transpose(0, 1).mT], -1)
    near = _hidden_but(_visible_nearby(batch, lengths[0], reach), soft_capped(near, reach.cap))
    on_shared, on_prompt, on_own = torch.cat([far, near], -1).softmax(-1).split(lengths, -1)

    mixed = _times_shared(on_shared, shared_value) + _times_prompts(on_prompt, prompt_value, batch)
    mixed = mixed + on_own @ value.transpose(0, 1)
    return mixed.unflatten(2, (-1, pieces)).permute(1, 3, 0, 2, 4).flatten(2)


def _times_shared(by_row: Tensor, shared: Tensor) -> Tensor:
    """[heads, rows, queries, m] and [heads, m, n] -> [heads, rows, queries, n]"""
    return (by_row.flatten(1, 2) @ shared).unflatten(1, by_row.shape[1:3])


def _times_prompts(by_row: Tensor, by_prompt: Tensor, batch: Batch) -> Tensor:
    """[heads, rows, queries, m] and [heads, prompts, m, n] -> [heads, rows, queries, n], each row with its prompt's."""
    heads, _, queries, inner = by_row.shape
    _, prompts, _, outer = by_prompt.shape
    copies = batch.most_copies
    seats = batch.prompt * copies + batch.copy
    seated = by_row.new_zeros(heads, prompts * copies, queries, inner).index_copy_(1, seats, by_row)
    product = seated.view(heads, prompts, copies * queries, inner) @ by_prompt
    return product.view(heads, prompts * copies, queries, outer).index_select(1, seats)


def _visible_nearby(batch: Batch, first: int, reach: Reach) -> Tensor:
    """Says which of its prompt's keys, from position `first` on, and then of its own, each query may attend to."""
    assert batch.context
    asking = batch.positions
    present = batch.context.visible.to(asking.device)[batch.prompt]
    places = torch.arange(first, first + present.shape[1], device=asking.device)
    return torch.cat([_can_see(asking, places, reach) & present[:, None], _can_see(asking, asking, reach)], -1)


def _can_see(asking: Tensor, places: Tensor, reach: Reach) -> Tensor:
    """Turns the positions of queries and of keys into a mask, [..., queries, keys]."""
    distance = asking[..., :, None] - places[..., None, :]
    return (distance >= 0) & (distance < reach.window) if reach.window else distance >= 0


def _hidden_but(visible: Tensor, logits: Tensor) -> Tensor:
    """`visible` is [rows, pieces, keys], and `logits` is [heads, rows, a multiple of the pieces, keys]."""
    return logits.masked_fill(~visible.repeat(1, logits.shape[2] // visible.shape[1], 1), -float("inf"))


def _capped_attention(query: Tensor, key: Tensor, value: Tensor, visible: Tensor, cap: float) -> Tensor:
    """Computes attention by plain products, since torch's fused attention has no soft cap."""
    logits = soft_capped(query.unflatten(1, (key.shape[1], -1)) @ key[:, :, None].mT, cap)
    return (logits.masked_fill(~visible, -float("inf")).softmax(-1) @ value[:, :, None]).flatten(1, 2)
