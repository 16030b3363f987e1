"""BERT: attention and feed-forward blocks, each followed by a norm."""

from typing import Any

from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from kattr.engine.attribution.batch import Batch
from kattr.engine.models.network import Network


class Bert(Network):
    def __init__(self, model: Any) -> None:
        self._embeddings = model.bert.embeddings
        self._blocks = list(model.bert.encoder.layer)
        self._transform = model.cls.predictions.transform
        self._heads = model.config.num_attention_heads
        down_projections = [block.output.dense for block in self._blocks]
        super().__init__(model, down_projections, model.cls.predictions.decoder)

    def embed(self, batch: Batch) -> Tensor:
        return self._embeddings(input_ids=batch.token_ids)

    def advance(self, layer: int, stream: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        block = self._blocks[layer]
        # The cut comes before a layer's closing norm, so that norm opens the next step.
        context = self._blocks[layer - 1].output.LayerNorm(stream) if layer else stream
        states = batch.at_answer(context) if layer == self.layers - 1 else context
        attention = block.attention.self
        mixed = scaled_dot_product_attention(
            self._split_heads(attention.query(states)),
            self._split_heads(attention.key(context)),
            self._split_heads(attention.value(context)),
            attn_mask=batch.attended[:, None, None, :],
        )
        states = block.attention.output(mixed.transpose(1, 2).flatten(2), states)
        activations = block.intermediate(states)
        return states + block.output.dense(activations), activations

    def read_out(self, stream: Tensor) -> Tensor:
        return self._transform(self._blocks[-1].output.LayerNorm(stream))

    def _split_heads(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self._heads, -1)).transpose(1, 2)
