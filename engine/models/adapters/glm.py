"""GLM-4: Gemma's norms under other names, Phi-3's fused gate, and a rotation of neighbouring coordinates."""

from torch import Tensor
from transformers.models.glm4.modeling_glm4 import apply_rotary_pos_emb

from kattr.engine.models.adapters.gemma import NormedLlama


class Glm4(NormedLlama):
    output_norm_name = "post_mlp_layernorm"

    def feed(self, layer: int, stream: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        block = self._body.layers[layer]
        stream = stream + block.post_self_attn_layernorm(self.linear(block.self_attn.o_proj, mixed))
        gate, up = self.linear(block.mlp.gate_up_proj, block.post_attention_layernorm(stream)).chunk(2, -1)
        activations = block.mlp.activation_fn(gate) * up
        return stream + self.output(layer, activations), activations

    def _rotated(self, layer: int, query: Tensor, key: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return apply_rotary_pos_emb(query, key, *self._rotation(layer, query, positions))
