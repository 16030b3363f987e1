"""Masked models in BERT's mould: attention and feed-forward blocks, each followed by a norm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import FastNetwork, Projected, join_heads, split_heads

Function = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Block:
    query: nn.Module
    key: nn.Module
    value: nn.Module
    attention_output: nn.Module
    attention_norm: Function
    up: nn.Module
    activation: Function
    down: nn.Module
    closing_norm: Function


class PostNormEncoder(FastNetwork):
    def __init__(self, model: Any, blocks: Sequence[Block], head: Sequence[Function]) -> None:
        """`head` is what stands between the last block and the unembedding."""
        super().__init__(model, [block.down for block in blocks])
        self._blocks = blocks
        self._head = head
        self._head_size = self.hidden // model.config.num_attention_heads

    def start(self, batch: Batch) -> tuple[Tensor, Batch]:
        return self.model.base_model.embeddings(input_ids=batch.token_ids), batch

    def answer_only(self, layer: int) -> bool:
        return layer == self.layers - 1

    def path_tokens(self, batch: Batch) -> float:
        return batch.token_ids.shape[1]

    def project(self, layer: int, stream: Tensor, batch: Batch) -> Projected:
        block = self._blocks[layer]
        # The cut comes before a layer's closing norm, so that norm opens the next step.
        states = self._blocks[layer - 1].closing_norm(stream) if layer else stream
        if self.answer_only(layer):
            return (states,)
        return states, *(self.linear(each, states) for each in (block.query, block.key, block.value))

    def finish(self, layer: int, projected: Projected, batch: Batch) -> tuple[Tensor, Tensor]:
        block = self._blocks[layer]
        if self.answer_only(layer):
            states = batch.at_answer(projected[0])
            mixed = self._attend_from_answer(block, states, projected[0], batch)
        else:
            states, *parts = projected
            query, key, value = (split_heads(part, self._head_size) for part in parts)
            mixed = join_heads(scaled_dot_product_attention(query, key, value, batch.attended[:, None, None, :]))
        states = block.attention_norm(states + self.linear(block.attention_output, mixed))
        activations = block.activation(self.linear(block.up, states))
        return states + self.linear(block.down, activations), activations

    def read_out(self, stream: Tensor) -> Tensor:
        for step in (self._blocks[-1].closing_norm, *self._head):
            stream = step(stream)
        return stream

    def _attend_from_answer(self, block: Any, states: Tensor, context: Tensor, batch: Batch) -> Tensor:
        """With so few queries, it is cheaper to take them to the context's space than to make keys and values.

        The key's bias adds the same to every position, so it drops out of the softmax.
        """
        to_keys, to_values = (
            each.weight.to(states.dtype).unflatten(0, (-1, self._head_size)) for each in (block.key, block.value)
        )
        query = self.linear(block.query, states).flatten(0, 1).unflatten(1, (-1, self._head_size))
        asked = (query.transpose(0, 1) @ to_keys).transpose(0, 1).reshape(len(states), -1, self.hidden)
        logits = asked @ context.mT * self._head_size**-0.5  # [rows, pieces · heads, length]
        gathered = logits.masked_fill(~batch.attended[:, None], -float("inf")).softmax(-1) @ context
        mixed = gathered.reshape(len(query), -1, self.hidden).transpose(0, 1) @ to_values.mT
        return mixed.transpose(0, 1).reshape(states.shape) + block.value.bias
