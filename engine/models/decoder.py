"""Causal models. Nothing before the answer can depend on it, so its keys and values are computed once."""

from abc import abstractmethod
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from kattr.engine.models.batch import Batch, Context
from kattr.engine.models.network import FastNetwork, Projected, join_heads

# A prefix token keeps a key and a value for the backward pass; an answer token keeps about five times as much.
_PREFIX_SHARE = 0.2


class Decoder(FastNetwork):
    """An architecture fills in `feed` and the two steps below, each of which treats every position alone."""

    worthwhile_padding = 200  # it is computed once, in the prefix, while each round of refinement reads every weight

    @abstractmethod
    def embed(self, token_ids: Tensor, positions: Tensor) -> Tensor:
        """[rows, length] -> [rows, length, hidden]"""

    @abstractmethod
    def heads(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The query, already scaled, the key and the value: [rows, heads, length, head size]."""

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
                    stream, _ = self.feed(layer, stream, _attend(query, key, value, None))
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
        visible = None
        if batch.context:
            seen, keys, values = batch.context_at(layer)
            earlier = seen[:, None].expand(-1, stream.shape[1], -1)
            own = batch.positions[:, None, :] <= batch.positions[:, :, None]
            visible = torch.cat([earlier, own], -1)[:, None]
            key = torch.cat([keys, key], 2)
            value = torch.cat([values, value], 2)
        return stream, _attend(query, key, value, visible)


def _attend(query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None) -> Tensor:
    grouped = key.shape[1] != query.shape[1]
    return join_heads(
        scaled_dot_product_attention(query, key, value, visible, is_causal=visible is None, scale=1, enable_gqa=grouped)
    )
