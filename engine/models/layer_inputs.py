"""Models that look each token up twice, as Gemma 4 E4B does: for the stream, and for an input to every layer.

A baseline that replaced only the first lookup would leave the prompt's own tokens in every layer. So a token's
embedding is here its two vectors side by side.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from kattr.engine.models.network import Network


class JoinedEmbedding(nn.Module):
    def __init__(self, words: nn.Embedding, layer_inputs: nn.Embedding) -> None:
        super().__init__()
        self._words = words
        self._layer_inputs = layer_inputs

    @property
    def weight(self) -> Tensor:
        """The word embeddings, which give the vocabulary's size."""
        return self._words.weight

    def forward(self, token_ids: Tensor) -> Tensor:
        # Calling `forward` itself passes by the hooks of `standing_in`, which lead back here.
        words = self._words.forward(token_ids)
        return torch.cat([words, self._layer_inputs.forward(token_ids).to(words.device)], -1)

    @contextmanager
    def standing_in(self) -> Iterator[None]:
        """Sends both of the model's lookups through this module until the block ends, so that its hooks apply."""

        def look_up(part: slice, _table: nn.Module, args: Any, own: Tensor) -> Tensor:
            return self(args[0])[..., part].to(own.device, own.dtype)

        size = self._words.embedding_dim
        with ExitStack() as hooks:
            for table, part in ((self._words, slice(size)), (self._layer_inputs, slice(size, None))):
                hooks.enter_context(table.register_forward_hook(partial(look_up, part)))
            yield


class NetworkWithLayerInputs(Network):
    @cached_property
    def embedding(self) -> Any:
        return JoinedEmbedding(self.model.get_input_embeddings(), self.model.get_decoder().embed_tokens_per_layer)


def has_layer_inputs(model: Any) -> bool:
    return hasattr(model.get_decoder(), "embed_tokens_per_layer")
