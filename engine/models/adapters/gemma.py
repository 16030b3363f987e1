"""Gemma 2 and 3: Llama's blocks with a norm after each as well as before, soft caps and sliding windows."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from kattr.engine.models.adapters.llama import Llama
from kattr.engine.models.pre_norm import NO_NORM, Block


class NormedLlama(Llama):
    """Attention's output and the feed-forward output each pass a norm before they join the stream."""

    output_norm_name = "post_feedforward_layernorm"

    def _block(self, layer: Any) -> Block:
        return replace(
            super()._block(layer),
            attention_output_norm=layer.post_attention_layernorm,
            feed_forward_norm=getattr(layer, "pre_feedforward_layernorm", NO_NORM),
            output_norm=layer.post_feedforward_layernorm,
        )


class Gemma2(NormedLlama):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.logit_cap = model.config.final_logit_softcapping
        self.attention_cap = model.config.attn_logit_softcapping


class Gemma3(NormedLlama):
    """Gemma 3, or the text part of one that also sees images. transformers caps only a text model's logits."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.logit_cap = model.config.final_logit_softcapping if model.config.model_type == "gemma3_text" else None

    def _rotation(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return self._body.rotary_emb(stream, positions, self._body.config.layer_types[layer])
