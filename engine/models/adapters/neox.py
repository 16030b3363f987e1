"""GPT-NeoX and Pythia: rotary positions, and usually attention and feed-forward side by side."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from transformers.models.gpt_neox.modeling_gpt_neox import apply_rotary_pos_emb

from kattr.engine.models.decoder import Decoder
from kattr.engine.models.network import split_heads
from kattr.engine.models.pre_norm import Block, Heads


class NeoX(Decoder):
    def __init__(self, model: Any) -> None:
        self._body = model.gpt_neox
        super().__init__(model, [_block(layer) for layer in self._body.layers], self._body.final_layer_norm)
        self.is_parallel = model.config.use_parallel_residual

    def embed(self, token_ids: Tensor, positions: Tensor) -> Tensor:
        return self._body.embed_in(token_ids)

    def split(self, layer: int, projected: Sequence[Tensor]) -> Heads:
        """Each head has its query, its key and its value side by side."""
        query, key, value = split_heads(projected[0], 3 * self.blocks[layer].head_size).chunk(3, -1)
        return query, key, value

    def positioned(self, layer: int, heads: Heads, positions: Tensor) -> Heads:
        query, key, value = heads
        query, key = apply_rotary_pos_emb(query, key, *self._body.rotary_emb(query, positions))
        return query * self._body.layers[layer].attention.scaling, key, value


def _block(layer: Any) -> Block:
    return Block(
        attention_norm=layer.input_layernorm,
        projections=[layer.attention.query_key_value],
        head_size=layer.attention.head_size,
        attention_output=layer.attention.dense,
        feed_forward_norm=layer.post_attention_layernorm,
        ups=[layer.mlp.dense_h_to_4h],
        activation=layer.mlp.act,
        down=layer.mlp.dense_4h_to_h,
    )
