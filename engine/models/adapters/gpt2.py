"""GPT-2: learned positions, and a norm before each block."""

from typing import Any

from torch import Tensor

from kattr.engine.models.decoder import Decoder
from kattr.engine.models.network import split_heads


class Gpt2(Decoder):
    def __init__(self, model: Any) -> None:
        self._body = model.transformer
        super().__init__(model, [block.mlp.c_proj for block in self._body.h])

    def embed(self, token_ids: Tensor, positions: Tensor) -> Tensor:
        return self._body.wte(token_ids) + self._body.wpe(positions)

    def heads(self, layer: int, stream: Tensor, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        block = self._body.h[layer]
        query, key, value = split_heads(self.linear(block.attn.c_attn, block.ln_1(stream)), block.attn.head_dim).chunk(
            3, 1
        )
        return query * block.attn.scaling, key, value

    def feed(self, layer: int, stream: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        block = self._body.h[layer]
        stream = stream + self.linear(block.attn.c_proj, mixed)
        activations = block.mlp.act(self.linear(block.mlp.c_fc, block.ln_2(stream)))
        return stream + self.output(layer, activations), activations

    def read_out(self, stream: Tensor) -> Tensor:
        return self._body.ln_f(stream)
