"""Masked models in BERT's mould: attention and feed-forward blocks, each followed by a norm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from kattr.engine.models.batch import Batch, Context
from kattr.engine.models.network import FastNetwork, Projected, join_heads, split_heads

Function = Callable[[Tensor], Tensor]
# Of the memory that a computed position keeps for the backward pass, a frozen one keeps this much.
_FROZEN_SHARE = 0.2
# Up to this many tokens, plain products take about half the time of a CPU's fused attention, unless there is one query.
_SHORT_ROW = 24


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
    worthwhile_padding = 24

    def __init__(self, model: Any, blocks: Sequence[Block], head: Sequence[Function]) -> None:
        """`head` is what stands between the last block and the unembedding."""
        super().__init__(model, [block.down for block in blocks])
        self._blocks = blocks
        self._head = head
        self._head_size = self.hidden // model.config.num_attention_heads

    def start(self, batch: Batch) -> tuple[Tensor, Batch]:
        return self.enter(batch), batch

    def enter(self, batch: Batch) -> Tensor:
        return self.model.base_model.embeddings(input_ids=batch.token_ids)

    def answer_only(self, layer: int) -> bool:
        return layer == self.layers - 1

    def path_tokens(self, batch: Batch) -> float:
        frozen = batch.context.visible.shape[1] if batch.context else 0
        return batch.token_ids.shape[1] + _FROZEN_SHARE * frozen

    def freeze(self, projected: Sequence[Projected], batch: Batch, companions: int) -> tuple[Tensor, Batch]:
        """Does what `start` does, for frozen rows: those compute only the answer's positions and a few `companions`.

        The other positions keep the values that `projected` has from the clean pass.
        """
        live = torch.cat([batch.positions, self._most_read(projected, batch, companions)], 1)
        layers = tuple(parts if self.answer_only(layer) else parts[2:] for layer, parts in enumerate(projected))
        context = Context(layers, batch.attended.scatter(1, live, False))
        first = torch.arange(batch.positions.shape[1], device=self.device).expand_as(batch.positions)
        token_ids, attended = (each.gather(1, live) for each in (batch.token_ids, batch.attended))
        frozen = replace(batch, token_ids=token_ids, attended=attended, positions=first, context=context)
        return projected[0][0].to(self.device).take_along_dim(live[..., None], 1), frozen

    def project(self, layer: int, stream: Tensor, batch: Batch) -> Projected:
        block = self._blocks[layer]
        # The cut comes before a layer's closing norm, so that norm opens the next step.
        states = self._blocks[layer - 1].closing_norm(stream) if layer else stream
        if self.answer_only(layer):
            return (states,)
        return states, *(self.linear(each, states) for each in (block.query, block.key, block.value))

    def attend(self, layer: int, projected: Projected, batch: Batch) -> tuple[Tensor, Tensor]:
        block = self._blocks[layer]
        if self.answer_only(layer):
            states = batch.at_answer(projected[0])
            mixed = self._attend_from_answer(block, states, *_with_context(layer, batch, *projected))
        else:
            states, query, key, value = projected
            visible, key, value = _with_context(layer, batch, key, value)
            query, key, value = (split_heads(part, self._head_size) for part in (query, key, value))
            mixed = join_heads(_mixed(query, key, value, visible))
        return states, mixed

    def feed(self, layer: int, stream: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        block = self._blocks[layer]
        states = block.attention_norm(stream + self.linear(block.attention_output, mixed))
        activations = block.activation(self.linear(block.up, states))
        return states + self.linear(block.down, activations), activations

    def read_out(self, stream: Tensor) -> Tensor:
        for step in (self._blocks[-1].closing_norm, *self._head):
            stream = step(stream)
        return stream

    def _most_read(self, projected: Sequence[Projected], batch: Batch, count: int) -> Tensor:
        """Finds the positions, [rows, count], that the answer reads most in the upper half of the layers."""
        count = min(count, batch.token_ids.shape[1] - batch.positions.shape[1])
        if not count:
            return batch.positions[:, :0]
        taken = torch.zeros_like(batch.token_ids, dtype=torch.float32)
        for _, *parts in projected[self.layers // 2 : -1]:
            query, key, value = (split_heads(each, self._head_size) for each in (batch.at_answer(parts[0]), *parts[1:]))
            attention = _attention(query, key, batch.attended.to(key.device))
            taken += (attention.square().sum(2) * value.square().sum(-1)).sum(1).to(self.device)
        return taken.masked_fill(~batch.attended, -1).scatter(1, batch.positions, -2).topk(count).indices

    def _attend_from_answer(self, block: Any, states: Tensor, visible: Tensor, context: Tensor) -> Tensor:
        """Attends from the answer alone. Its few queries are mapped to the stream's space, to save keys and values.

        The key's bias adds the same to every position, so it drops out of the softmax.
        """
        to_keys, to_values = (
            each.weight.to(states).unflatten(0, (-1, self._head_size)) for each in (block.key, block.value)
        )
        query = self.linear(block.query, states).flatten(0, 1).unflatten(1, (-1, self._head_size))
        asked = (query.transpose(0, 1) @ to_keys).transpose(0, 1).reshape(len(states), -1, self.hidden)
        logits = asked @ context.mT * self._head_size**-0.5  # [rows, pieces · heads, length]
        gathered = logits.masked_fill(~visible[:, None], -float("inf")).softmax(-1) @ context
        mixed = gathered.reshape(len(query), -1, self.hidden).transpose(0, 1) @ to_values.mT
        return mixed.transpose(0, 1).reshape(states.shape) + block.value.bias.to(states)


def _mixed(query: Tensor, key: Tensor, value: Tensor, visible: Tensor) -> Tensor:
    if query.is_cpu and query.shape[2] > 1 and key.shape[2] <= _SHORT_ROW:
        return _attention(query, key, visible) @ value
    return scaled_dot_product_attention(query, key, value, visible[:, None, None])


def _attention(query: Tensor, key: Tensor, visible: Tensor) -> Tensor:
    """Computes attention's weights: [rows, heads, queries, keys]."""
    logits = query @ key.mT * query.shape[-1] ** -0.5
    return logits.masked_fill(~visible[:, None, None], -float("inf")).softmax(-1)


def _with_context(layer: int, batch: Batch, *own: Tensor) -> tuple[Tensor, ...]:
    """Returns the mask of visible positions and then each of `own`, all with the frozen positions put in front."""
    parts = (batch.attended, *own)
    if not batch.context:
        return parts
    return tuple(torch.cat(pair, 1) for pair in zip(batch.context_at(layer), parts, strict=True))
