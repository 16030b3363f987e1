"""Llama, Mistral and Qwen: rotary positions, grouped keys and a gated feed-forward block."""

from typing import Any

from torch import Tensor
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from kattr.engine.models.decoder import Decoder
from kattr.engine.models.pre_norm import NO_NORM, Block, Heads


class Llama(Decoder):
    def __init__(self, model: Any) -> None:
        self._body = model.get_decoder()
        super().__init__(model, [self._block(layer) for layer in self._body.layers], self._body.norm)

    def embed(self, token_ids: Tensor, positions: Tensor) -> Tensor:
        return self._body.embed_tokens(token_ids)

    def window(self, layer: int) -> int | None:
        return getattr(self._body.layers[layer].self_attn, "sliding_window", None)

    def positioned(self, layer: int, heads: Heads, positions: Tensor) -> Heads:
        attention = self._body.layers[layer].self_attn
        query, key, value = self._normed(attention, heads)
        query, key = self._rotated(layer, query, key, positions)
        return query * attention.scaling, key, value

    def _block(self, layer: Any) -> Block:
        return Block(
            attention_norm=getattr(layer, "input_layernorm", NO_NORM),
            projections=_present(layer.self_attn, "qkv_proj", "q_proj", "k_proj", "v_proj"),
            head_size=layer.self_attn.head_dim,
            attention_output=layer.self_attn.o_proj,
            feed_forward_norm=layer.post_attention_layernorm,
            ups=_present(layer.mlp, "gate_up_proj", "gate_proj", "up_proj"),
            activation=_present(layer.mlp, "act_fn", "activation_fn")[0],
            down=layer.mlp.down_proj,
        )

    def _normed(self, attention: Any, heads: Heads) -> Heads:
        query, key, value = heads
        if hasattr(attention, "q_norm"):  # Qwen 3, Gemma 3 and EXAONE 4
            return attention.q_norm(query), attention.k_norm(key), value
        return heads

    def _rotated(self, layer: int, query: Tensor, key: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return apply_rotary_pos_emb(query, key, *self._rotation(layer, query, positions))

    def _rotation(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return self._body.rotary_emb(stream, positions)


class Mistral(Llama):
    def window(self, layer: int) -> int | None:
        """All layers have one window, unless the config has `layer_types`, which makes the model a Ministral."""
        return getattr(self._body.layers[layer].self_attn, "sliding_window", self._body.config.sliding_window)


def _present(module: Any, *names: str) -> list[Any]:
    """Returns the module's parts of these names. Some families fuse projections that others keep apart."""
    return [part for name in names if (part := getattr(module, name, None)) is not None]
