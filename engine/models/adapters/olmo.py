"""OLMo 2 and 3: norms after their blocks and none before, and one over all heads of the query and of the key."""

from torch import Tensor
from transformers.models.olmo2.modeling_olmo2 import apply_rotary_pos_emb

from kattr.engine.models.adapters.gemma import NormedLlama
from kattr.engine.models.network import split_heads


class Olmo2(NormedLlama):
    def heads(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        attention = self._body.layers[layer].self_attn
        query = split_heads(attention.q_norm(self.linear(attention.q_proj, stream)), attention.head_dim)
        key = split_heads(attention.k_norm(self.linear(attention.k_proj, stream)), attention.head_dim)
        value = split_heads(self.linear(attention.v_proj, stream), attention.head_dim)
        query, key = apply_rotary_pos_emb(query, key, *self._rotation(layer, stream, positions))
        return query * attention.scaling, key, value


class Olmo3(Olmo2):
    """Layers with a window have one rotation, and the others another."""

    def _rotation(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return self._body.rotary_emb(stream, positions, self._body.config.layer_types[layer])
