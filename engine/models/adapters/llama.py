"""Llama, Mistral and Qwen: rotary positions, grouped keys and a gated feed-forward block."""

from typing import Any

from torch import Tensor
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from kattr.engine.models.decoder import Decoder
from kattr.engine.models.network import split_heads


class Llama(Decoder):
    def __init__(self, model: Any) -> None:
        self._body = model.get_decoder()
        super().__init__(model, [block.mlp.down_proj for block in self._body.layers])

    def embed(self, token_ids: Tensor, positions: Tensor) -> Tensor:
        return self._body.embed_tokens(token_ids)

    def window(self, layer: int) -> int | None:
        return getattr(self._body.layers[layer].self_attn, "sliding_window", None)

    def heads(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        block = self._body.layers[layer]
        attention = block.self_attn
        states = block.input_layernorm(stream) if hasattr(block, "input_layernorm") else stream
        projections = (attention.q_proj, attention.k_proj, attention.v_proj)
        query, key, value = (split_heads(self.linear(each, states), attention.head_dim) for each in projections)
        if hasattr(attention, "q_norm"):  # Qwen 3, Gemma 3 and EXAONE 4
            query = attention.q_norm(query)
            key = attention.k_norm(key)
        query, key = self._rotated(layer, query, key, positions)
        return query * attention.scaling, key, value

    def feed(self, layer: int, stream: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        block = self._body.layers[layer]
        stream = stream + self.linear(block.self_attn.o_proj, mixed)
        activations = self._activations(block.mlp, block.post_attention_layernorm(stream))
        return stream + self.output(layer, activations), activations

    def read_out(self, stream: Tensor) -> Tensor:
        return self._body.norm(stream)

    def _rotated(self, layer: int, query: Tensor, key: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return apply_rotary_pos_emb(query, key, *self._rotation(layer, query, positions))

    def _rotation(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return self._body.rotary_emb(stream, positions)

    def _activations(self, mlp: Any, states: Tensor) -> Tensor:
        return mlp.act_fn(self.linear(mlp.gate_proj, states)) * self.linear(mlp.up_proj, states)


class Mistral(Llama):
    def window(self, layer: int) -> int | None:
        """All layers have one window, unless the config has `layer_types`, which makes the model a Ministral."""
        return getattr(self._body.layers[layer].self_attn, "sliding_window", self._body.config.sliding_window)
