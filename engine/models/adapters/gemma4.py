"""Gemma 4, if it has no shared keys and no inputs for each layer: Gemma 3 with normed values and layer scalars.

A layer ends by multiplying the whole stream by its scalar. The fast path cuts the model before that, where the
feed-forward output has just joined, so each step here begins with the scalar of the layer below.
"""

from typing import Any

from torch import Tensor

from kattr.engine.models.adapters.gemma import Gemma3
from kattr.engine.models.network import split_heads

_PLACEHOLDERS = ("image_token_id", "video_token_id", "audio_token_id")


class Gemma4(Gemma3):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.logit_cap = self._body.config.final_logit_softcapping

    def embed(self, token_ids: Tensor, positions: Tensor) -> Tensor:
        """A model that also takes images and sound reads their placeholders in a text as padding."""
        for name in _PLACEHOLDERS:
            if (placeholder := getattr(self.model.config, name, None)) is not None:
                token_ids = token_ids.where(token_ids != placeholder, self._body.config.pad_token_id)
        return super().embed(token_ids, positions)

    def heads(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        block = self._body.layers[layer]
        attention = block.self_attn
        states = block.input_layernorm(self._entering(layer, stream))
        query = split_heads(self.linear(attention.q_proj, states), attention.head_dim)
        key = value = split_heads(self.linear(attention.k_proj, states), attention.head_dim)
        if attention.v_proj is not None:
            value = split_heads(self.linear(attention.v_proj, states), attention.head_dim)
        query, key = self._rotated(layer, attention.q_norm(query), attention.k_norm(key), positions)
        return query * attention.scaling, key, attention.v_norm(value)

    def feed(self, layer: int, stream: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        return super().feed(layer, self._entering(layer, stream), mixed)

    def read_out(self, stream: Tensor) -> Tensor:
        return super().read_out(self._entering(self.layers, stream))

    def _entering(self, layer: int, stream: Tensor) -> Tensor:
        """Turns the stream at the cut into the one that enters the layer."""
        return stream * self._body.layers[layer - 1].layer_scalar.to(stream.device) if layer else stream
