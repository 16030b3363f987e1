"""Gemma 2 and 3: Llama's blocks with a norm after each as well as before, soft caps and sliding windows."""

from typing import Any

from torch import Tensor

from kattr.engine.models.adapters.llama import Llama


class NormedLlama(Llama):
    """Attention's output and the feed-forward output each pass a norm before they join the stream."""

    output_norm_name = "post_feedforward_layernorm"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.output_norms = [getattr(block, self.output_norm_name) for block in self._body.layers]

    def feed(self, layer: int, stream: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        block = self._body.layers[layer]
        stream = stream + block.post_attention_layernorm(self.linear(block.self_attn.o_proj, mixed))
        states = block.pre_feedforward_layernorm(stream) if hasattr(block, "pre_feedforward_layernorm") else stream
        activations = self._activations(block.mlp, states)
        return stream + self.output(layer, activations), activations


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
