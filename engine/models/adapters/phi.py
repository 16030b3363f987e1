"""Phi-3: Mistral with its projections fused, and perhaps only a part of each head rotated."""

from torch import Tensor
from transformers.models.phi3.modeling_phi3 import apply_rotary_pos_emb

from kattr.engine.models.adapters.llama import Mistral


class Phi3(Mistral):
    def _rotated(self, layer: int, query: Tensor, key: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return apply_rotary_pos_emb(query, key, *self._rotation(layer, query, positions))
