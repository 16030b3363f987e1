"""Llama, Mistral and Qwen: rotary positions, grouped keys and a gated feed-forward block."""

from typing import Any

from torch import Tensor
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from kattr.engine.models.decoder import Decoder
from kattr.engine.models.network import split_heads


class Llama(Decoder):
    def __init__(self, model: Any) -> None:
        self._body = model.model
        super().__init__(model, [block.mlp.down_proj for block in self._body.layers])

    def embed(self, token_ids: Tensor, positions: Tensor) -> Tensor:
        return self._body.embed_tokens(token_ids)

    def heads(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        block = self._body.layers[layer]
        attention = block.self_attn
        states = block.input_layernorm(stream)
        projections = (attention.q_proj, attention.k_proj, attention.v_proj)
        query, key, value = (split_heads(self.linear(each, states), attention.head_dim) for each in projections)
        if hasattr(attention, "q_norm"):  # Qwen 3
            query = attention.q_norm(query)
            key = attention.k_norm(key)
        query, key = apply_rotary_pos_emb(query, key, *self._body.rotary_emb(stream, positions))
        return query * attention.scaling, key, value

    def feed(self, layer: int, stream: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        block = self._body.layers[layer]
        stream = stream + self.linear(block.self_attn.o_proj, mixed)
        mlp = block.mlp
        states = block.post_attention_layernorm(stream)
        activations = mlp.act_fn(self.linear(mlp.gate_proj, states)) * self.linear(mlp.up_proj, states)
        return stream + self.linear(mlp.down_proj, activations), activations

    def read_out(self, stream: Tensor) -> Tensor:
        return self._body.norm(stream)
