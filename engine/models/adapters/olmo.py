"""OLMo 2 and 3: norms after their blocks and none before, and one over all heads of the query and of the key."""

from typing import Any

from torch import Tensor

from kattr.engine.models.adapters.gemma import NormedLlama
from kattr.engine.models.network import join_heads, split_heads
from kattr.engine.models.pre_norm import Heads


class Olmo2(NormedLlama):
    def _normed(self, attention: Any, heads: Heads) -> Heads:
        query, key, value = heads
        query = split_heads(attention.q_norm(join_heads(query)), attention.head_dim)
        key = split_heads(attention.k_norm(join_heads(key)), attention.head_dim)
        return query, key, value


class Olmo3(Olmo2):
    """Layers with a window have one rotation, and the others another."""

    def _rotation(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return self._body.rotary_emb(stream, positions, self._body.config.layer_types[layer])
