"""GPT-NeoX and Pythia: rotary positions, and usually attention and feed-forward side by side."""

from typing import Any

from torch import Tensor
from transformers.models.gpt_neox.modeling_gpt_neox import apply_rotary_pos_emb

from kattr.engine.models.decoder import Decoder
from kattr.engine.models.network import split_heads


class NeoX(Decoder):
    def __init__(self, model: Any) -> None:
        self._body = model.gpt_neox
        super().__init__(model, [block.mlp.dense_4h_to_h for block in self._body.layers])

    def embed(self, token_ids: Tensor, positions: Tensor) -> Tensor:
        return self._body.embed_in(token_ids)

    def heads(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        block = self._body.layers[layer]
        fused = self.linear(block.attention.query_key_value, block.input_layernorm(stream))
        query, key, value = split_heads(fused, 3 * block.attention.head_size).chunk(3, -1)
        query, key = apply_rotary_pos_emb(query, key, *self._body.rotary_emb(stream, positions))
        return query * block.attention.scaling, key, value

    def feed(self, layer: int, stream: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        block = self._body.layers[layer]
        attended = stream + self.linear(block.attention.dense, mixed)
        states = block.post_attention_layernorm(stream if block.use_parallel_residual else attended)
        activations = block.mlp.act(self.linear(block.mlp.dense_h_to_4h, states))
        return attended + self.output(layer, activations), activations

    def read_out(self, stream: Tensor) -> Tensor:
        return self._body.final_layer_norm(stream)
