"""GLM-4: Gemma's norms under other names, Phi-3's fused gate, and a rotation of neighbouring coordinates."""

from dataclasses import replace
from typing import Any

from torch import Tensor
from transformers.models.glm4.modeling_glm4 import apply_rotary_pos_emb

from kattr.engine.models.adapters.llama import Llama
from kattr.engine.models.pre_norm import Block


class Glm4(Llama):
    output_norm_name = "post_mlp_layernorm"

    def _block(self, layer: Any) -> Block:
        block = super()._block(layer)
        return replace(
            block, attention_output_norm=layer.post_self_attn_layernorm, output_norm=layer.post_mlp_layernorm
        )

    def _rotated(self, layer: int, query: Tensor, key: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return apply_rotary_pos_emb(query, key, *self._rotation(layer, query, positions))
