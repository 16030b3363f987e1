"""ModernBERT: a masked model with a norm before each block, rotary positions, local attention and a gate."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers.models.modernbert.modeling_modernbert import rotate_half

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import Projected, join_heads, split_heads
from kattr.engine.models.pre_norm import Block, Heads, PreNormNetwork


class ModernBert(PreNormNetwork):
    worthwhile_padding = 24

    def __init__(self, model: Any) -> None:
        self._body = model.model
        super().__init__(model, [_block(layer) for layer in self._body.layers], self._body.final_norm)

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

    def attend_apart(self, layer: int, stream: Tensor, heads: Heads, batch: Batch) -> Tensor:
        return self.attend(layer, (stream, *map(join_heads, heads)), batch)[1]

    def read_out(self, stream: Tensor) -> Tensor:
        return self.model.head(super().read_out(stream))

    def _rotated(self, heads: Tensor, positions: Tensor, kind: str) -> Tensor:
        cos, sin = self._body.rotary_emb(heads, positions, kind)
        return heads * cos[:, None] + rotate_half(heads) * sin[:, None]


def _block(layer: Any) -> Block:
    return Block(
        attention_norm=layer.attn_norm,
        projections=[layer.attn.Wqkv],
        head_size=layer.attn.head_dim,
        attention_output=layer.attn.Wo,
        feed_forward_norm=layer.mlp_norm,
        ups=[layer.mlp.Wi],
        activation=layer.mlp.act,
        down=layer.mlp.Wo,
    )
