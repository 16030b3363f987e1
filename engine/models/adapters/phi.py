"""Phi-3: Mistral with its projections fused, and perhaps only a part of each head rotated."""

from typing import Any

from torch import Tensor
from transformers.models.phi3.modeling_phi3 import apply_rotary_pos_emb

from kattr.engine.models.adapters.llama import Mistral
from kattr.engine.models.network import split_heads


class Phi3(Mistral):
    def heads(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        block = self._body.layers[layer]
        attention = block.self_attn
        fused = split_heads(self.linear(attention.qkv_proj, block.input_layernorm(stream)), attention.head_dim)
        keys = attention.num_key_value_heads
        query, key, value = fused.split([fused.shape[1] - 2 * keys, keys, keys], 1)
        query, key = apply_rotary_pos_emb(query, key, *self._rotation(layer, stream, positions))
        return query * attention.scaling, key, value

    def _activations(self, mlp: Any, states: Tensor) -> Tensor:
        gate, up = self.linear(mlp.gate_up_proj, states).chunk(2, -1)
        return mlp.activation_fn(gate) * up
