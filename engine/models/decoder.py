"""Causal models. Nothing before the answer can depend on it, so its keys and values are computed once."""

from abc import abstractmethod
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from kattr.engine.models.batch import Batch, Context
from kattr.engine.models.network import FastNetwork, Projected, join_heads, soft_capped

# A prefix token keeps a key and a value for the backward pass; an answer token keeps about five times as much.
_PREFIX_SHARE = 0.2


class Decoder(FastNetwork):
    """An architecture fills in `feed` and the two steps below, each of which treats every position alone."""

    # Padding is computed once, in the prefix, while each round of refinement reads every weight.
    worthwhile_padding = 200
    attention_cap: float | None = None  # the bound of a soft cap on attention's logits

    @abstractmethod
    def embed(self, token_ids: Tensor, positions: Tensor) -> Tensor:
        """[rows, length] -> [rows, length, hidden]"""

    @abstractmethod
    def heads(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The query, already scaled, the key and the value: [rows, heads, length, head size]."""

    def window(self, layer: int) -> int | None:
        """How many of the latest positions the layer attends to, if not all."""
        return None

    def start(self, batch: Batch) -> tuple[Tensor, Batch]:
        token_ids = batch.token_ids[:, : -batch.positions.shape[1]]
        if token_ids.shape[1]:
            positions = torch.arange(token_ids.shape[1], device=self.device).expand_as(token_ids)
            stream = self.embed(token_ids, positions)
            prefix = []
            for layer in range(self.layers):
                query, key, value = self.heads(layer, stream, positions)
                prefix.append((key, value))
                if layer < self.layers - 1:
                    stream, _ = self.feed(layer, stream, self._attend(layer, query, key, value, positions))
            batch = replace(batch, context=Context(tuple(prefix), positions < batch.positions[:, :1]))
        return self.enter(batch), batch

    def enter(self, batch: Batch) -> Tensor:
        return self.embed(batch.token_ids.gather(1, batch.positions), batch.positions)

    def answer_only(self, layer: int) -> bool:
        return True

    def path_tokens(self, batch: Batch) -> float:
        return batch.positions.shape[1] + _PREFIX_SHARE * batch.token_ids.shape[1]

    def project(self, layer: int, stream: Tensor, batch: Batch) -> Projected:
        return stream, *self.heads(layer, stream, batch.positions)

    def attend(self, layer: int, projected: Projected, batch: Batch) -> tuple[Tensor, Tensor]:
        stream, query, key, value = projected
        if not batch.context:
            return stream, self._attend(layer, query, key, value, batch.positions)
        seen, keys, values = batch.context_at(layer)
        key = torch.cat([keys, key], 2)
        value = torch.cat([values, value], 2)
        return stream, self._attend(layer, query, key, value, batch.positions, seen)

    def _attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, positions: Tensor, seen: Tensor | None = None
    ) -> Tensor:
        """Attends over the prefix's keys, as far as `seen` allows them, and then over those of the `positions`."""
        window = self.window(layer)
        if window and window >= key.shape[2]:
            window = None
        is_plain = seen is None and not window and not self.attention_cap
        visible = None if is_plain else _visible(positions, seen, window)[:, None]
        if self.attention_cap:
            assert visible is not None
            return join_heads(_capped_attention(query, key, value, visible, self.attention_cap))
        grouped = key.shape[1] != query.shape[1]
        return join_heads(
            scaled_dot_product_attention(query, key, value, visible, is_causal=is_plain, scale=1, enable_gqa=grouped)
        )


def _visible(positions: Tensor, seen: Tensor | None, window: int | None) -> Tensor:
    """Says which keys each query may attend to: [rows, queries, keys]."""
    asking = positions[:, :, None]
    visible = positions[:, None] <= asking
    if seen is not None:
        visible = torch.cat([seen[:, None].expand(-1, positions.shape[1], -1), visible], -1)
        earlier = torch.arange(seen.shape[1], device=seen.device).expand_as(seen)
        positions = torch.cat([earlier, positions], 1)
    return visible & (positions[:, None] > asking - window) if window else visible


def _capped_attention(query: Tensor, key: Tensor, value: Tensor, visible: Tensor, cap: float) -> Tensor:
    """Computes attention by plain products, since torch's fused attention has no soft cap."""
    by_key = query.unflatten(1, (key.shape[1], -1))  # [rows, key heads, its queries' heads, length, size]
    logits = soft_capped(by_key.flatten(2, 3) @ key.mT, cap).unflatten(2, by_key.shape[2:4])
    weights = logits.masked_fill(~visible[:, :, None], -float("inf")).softmax(-1)
    return (weights.flatten(2, 3) @ value).reshape(query.shape)
