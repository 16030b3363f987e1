"""GPT-2: learned positions, and a norm before each block."""

from typing import Any

from torch import Tensor

from kattr.engine.models.decoder import Decoder
from kattr.engine.models.pre_norm import Block, Heads


class Gpt2(Decoder):
    def __init__(self, model: Any) -> None:
        self._body = model.transformer
        super().__init__(model, [_block(layer) for layer in self._body.h], self._body.ln_f)

    def embed(self, token_ids: Tensor, positions: Tensor) -> Tensor:
        return self._body.wte(token_ids) + self._body.wpe(positions)

    def positioned(self, layer: int, heads: Heads, positions: Tensor) -> Heads:
        query, key, value = heads
        return query * self._body.h[layer].attn.scaling, key, value


def _block(layer: Any) -> Block:
    return Block(
        attention_norm=layer.ln_1,
        projections=[layer.attn.c_attn],
        head_size=layer.attn.head_dim,
        attention_output=layer.attn.c_proj,
        feed_forward_norm=layer.ln_2,
        ups=[layer.mlp.c_fc],
        activation=layer.mlp.act,
        down=layer.mlp.c_proj,
    )
