"""Gemma 4, if it has no shared keys and no inputs for each layer: Gemma 3 with normed values and layer scalars.

A layer ends by multiplying the whole stream by its scalar. The fast path cuts the model before that, where the
feed-forward output has just joined, so each step here begins with the scalar of the layer below.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from kattr.engine.models.adapters.gemma import Gemma3
from kattr.engine.models.pre_norm import Heads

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

    def entering(self, layer: int, stream: Tensor) -> Tensor:
        return stream * self._body.layers[layer - 1].layer_scalar.to(stream.device) if layer else stream

    def split(self, layer: int, projected: Sequence[Tensor]) -> Heads:
        """In some layers one projection gives both the key and the value."""
        return super().split(layer, [projected[0], projected[1], projected[-1]])

    def _normed(self, attention: Any, heads: Heads) -> Heads:
        query, key, value = super()._normed(attention, heads)
        return query, key, attention.v_norm(value)
