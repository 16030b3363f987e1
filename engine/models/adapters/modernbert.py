"""ModernBERT: a masked model with a norm before each block, rotary positions, local attention and a gate."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers.models.modernbert.modeling_modernbert import rotate_half

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import FastNetwork, Projected, join_heads, split_heads


class ModernBert(FastNetwork):
    worthwhile_padding = 24

    def __init__(self, model: Any) -> None:
        self._body = model.model
        super().__init__(model, [block.mlp.Wo for block in self._body.layers])

    def start(self, batch: Batch) -> tuple[Tensor, Batch]:
        return self.enter(batch), batch

    def enter(self, batch: Batch) -> Tensor:
        return self._body.embeddings(input_ids=batch.token_ids)

    def answer_only(self, layer: int) -> bool:
        return layer == self.layers - 1

    def path_tokens(self, batch: Batch) -> float:
        return batch.token_ids.shape[1]

    def project(self, layer: int, stream: Tensor, batch: Batch) -> Projected:
        """The query and the key are not rotated yet, since the stream may hold any of the positions."""
        block = self._body.layers[layer]
        return stream, *self.linear(block.attn.Wqkv, block.attn_norm(stream)).chunk(3, -1)

    def attend(self, layer: int, projected: Projected, batch: Batch) -> tuple[Tensor, Tensor]:
        block = self._body.layers[layer]
        stream, query, key, value = projected
        positions = asking = torch.arange(stream.shape[1], device=stream.device)[None]
        if self.answer_only(layer):
            stream, query, asking = batch.at_answer(stream), batch.at_answer(query), batch.positions
        query, key, value = (split_heads(each, block.attn.head_dim) for each in (query, key, value))
        visible = batch.attended[:, None]
        if block.attention_type == "sliding_attention":
            distance = (asking[:, :, None] - positions[:, None]).abs()
            # Padding far from every token must still see something.
            visible = (visible & (distance <= self.model.config.sliding_window)) | (distance == 0)
        query = self._rotated(query, asking, block.attention_type)
        key = self._rotated(key, positions, block.attention_type)
        return stream, join_heads(scaled_dot_product_attention(query, key, value, visible[:, None]))

    def feed(self, layer: int, stream: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        block = self._body.layers[layer]
        stream = stream + self.linear(block.attn.Wo, mixed)
        gate, up = self.linear(block.mlp.Wi, block.mlp_norm(stream)).chunk(2, -1)
        activations = block.mlp.act(gate) * up
        return stream + self.output(layer, activations), activations

    def read_out(self, stream: Tensor) -> Tensor:
        return self.model.head(self._body.final_norm(stream))

    def _rotated(self, heads: Tensor, positions: Tensor, kind: str) -> Tensor:
        cos, sin = self._body.rotary_emb(heads, positions, kind)
        return heads * cos[:, None] + rotate_half(heads) * sin[:, None]
