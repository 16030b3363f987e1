"""Causal models. Nothing before the answer can depend on it, so its keys and values are computed once.

The tokens that begin every prompt of a batch are computed as one row, and are kept for the batches that follow.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from kattr.engine.models.attention import Reach, attention_in_context, causal_attention
from kattr.engine.models.batch import Batch, Context
from kattr.engine.models.network import Projected
from kattr.engine.models.pre_norm import Heads, PreNormNetwork
from kattr.engine.models.query import Query, shared_length

# For each layer, the keys and the values of some positions: [rows, heads, length, head size].
KeysAndValues = list[tuple[Tensor, Tensor]]
_TOKENS_AT_ONCE = 512  # of a shared prefix, since attention takes memory by the square of their number


class _Prefix(NamedTuple):
    token_ids: Sequence[int]
    layers: KeysAndValues


class Decoder(PreNormNetwork):
    """An architecture names its blocks, and fills in the two steps below, each of which treats every position alone."""

    # Padding is computed once, in the prefix, while each round of refinement reads every weight.
    worthwhile_padding = 200
    attention_cap: float | None = None  # the bound of a soft cap on attention's logits
    _kept = _Prefix((), [])  # the latest shared prefix

    @abstractmethod
    def embed(self, token_ids: Tensor, positions: Tensor) -> Tensor:
        """[rows, length] -> [rows, length, hidden]"""

    @abstractmethod
    def positioned(self, layer: int, heads: Heads, positions: Tensor) -> Heads:
        """Makes the projections' heads ready for attention: normed and rotated if the model does so, and scaled."""

    def heads(self, layer: int, stream: Tensor, positions: Tensor) -> Heads:
        return self.positioned(layer, self.projected_heads(layer, self.entering(layer, stream)), positions)

    def window(self, layer: int) -> int | None:
        """How many of the latest positions the layer attends to, if not all."""
        return None

    def start(self, batch: Batch) -> tuple[Tensor, Batch]:
        token_ids = batch.token_ids[:, : -batch.positions.shape[1]]
        if token_ids.shape[1]:
            before_answers = token_ids[:, : int(batch.positions[:, 0].min())]
            common = int((before_answers == before_answers[0]).all(0).cumprod(0).sum())
            shared = self._shared_prefix(token_ids[0, :common].tolist())
            rest = self._continued_once_each(shared, token_ids[:, common:])
            places = torch.arange(common, token_ids.shape[1], device=self.device)
            single = tuple((key[0], value[0]) for key, value in shared or _none_like(rest))
            batch = replace(batch, context=Context(tuple(rest), places < batch.positions[:, :1], single))
        return self.enter(batch), batch

    def enter(self, batch: Batch) -> Tensor:
        return self.embed(batch.token_ids.gather(1, batch.positions), batch.positions)

    def answer_only(self, layer: int) -> bool:
        return True

    def path_tokens(self, batch: Batch) -> float:
        # Each head keeps a weight for every position that it attends to.
        weights = self.head_count * batch.token_ids.shape[1]
        return batch.positions.shape[1] * (1 + weights / self.floats_per_token_layer)

    def clean_tokens(self, query: Query, shared: int) -> float:
        return len(query.positions) + self._prefix_share * (query.positions[0] - shared)

    def project(self, layer: int, stream: Tensor, batch: Batch) -> Projected:
        return stream, *self.heads(layer, stream, batch.positions)

    def attend(self, layer: int, projected: Projected, batch: Batch) -> tuple[Tensor, Tensor]:
        stream, query, key, value = projected
        if batch.context:
            return stream, attention_in_context(query, key, value, self._reach(layer), batch, layer)
        return stream, causal_attention(query, key, value, self._reach(layer))

    def attend_apart(self, layer: int, stream: Tensor, heads: Heads, batch: Batch) -> Tensor:
        """One head of each group attends at a time, so that the context's shared keys need no copies."""
        query, key, value = heads
        group = self.group_size(layer)
        by_member = []
        for member in range(group):
            own = (query, key[:, member::group], value[:, member::group])
            queries, keys, values = self.positioned(layer, own, batch.positions)
            _, mixed = self.attend(layer, (stream, queries[:, member::group], keys, values), batch)
            by_member.append(mixed.unflatten(-1, (keys.shape[1], -1)))
        return torch.stack(by_member, 3).flatten(2)

    def weights_changed(self) -> None:
        super().weights_changed()
        self.forget_prefix()

    def forget_prefix(self) -> None:
        self._kept = _Prefix((), [])

    def _shared_prefix(self, token_ids: Sequence[int]) -> KeysAndValues:
        """Returns these tokens' keys and values, and computes only those that the latest prefix did not have."""
        known = shared_length([token_ids, self._kept.token_ids])
        layers = [(key[:, :, :known], value[:, :, :known]) for key, value in self._kept.layers] if known else []
        for first in range(known, len(token_ids), _TOKENS_AT_ONCE):
            part = torch.tensor([token_ids[first : first + _TOKENS_AT_ONCE]], device=self.device)
            more = self._continued(layers, part)
            layers = [_joined(*pair) for pair in zip(layers, more, strict=True)] if layers else more
            self._kept = _Prefix(token_ids[: first + _TOKENS_AT_ONCE], layers)
        return layers

    def _continued_once_each(self, earlier: KeysAndValues, token_ids: Tensor) -> KeysAndValues:
        """Does what `_continued` does, but computes equal rows once, as the forms of one prompt are."""
        numbers: dict[tuple[int, ...], int] = {}
        places = [numbers.setdefault(tuple(row), len(numbers)) for row in token_ids.tolist()]
        if len(numbers) == len(places) or not token_ids.shape[1]:
            return self._continued(earlier, token_ids)
        distinct = self._continued(earlier, torch.tensor([*numbers], device=self.device))
        rows = torch.tensor(places, device=self.device)
        return [(_repeated(key, rows), _repeated(value, rows)) for key, value in distinct]

    def _continued(self, earlier: KeysAndValues, token_ids: Tensor) -> KeysAndValues:
        """Computes the keys and values of rows of tokens that all follow one `earlier` row, if there is one."""
        if not token_ids.shape[1]:
            return _none_like(earlier, len(token_ids))
        first = earlier[0][0].shape[2] if earlier else 0
        positions = torch.arange(first, first + token_ids.shape[1], device=self.device).expand_as(token_ids)
        stream = self.embed(token_ids, positions)
        found = []
        for layer, device in enumerate(self.layer_devices):
            stream = stream.to(device)
            query, key, value = self.heads(layer, stream, positions.to(device))
            # The heads of keys come first in memory, as the rows' attention reads them.
            found.append((_heads_outermost(key), _heads_outermost(value)))
            if layer < self.layers - 1:
                seen = _joined(earlier[layer], (key, value)) if earlier else (key, value)
                stream, _ = self.feed(layer, stream, causal_attention(query, *seen, self._reach(layer)))
        return found

    def _reach(self, layer: int) -> Reach:
        return Reach(self.window(layer), self.attention_cap)

    @cached_property
    def _prefix_share(self) -> float:
        """The memory of a token before the answer, in tokens: its key and value, and its way through one layer."""
        return self.floats_per_kept_token / self.floats_per_token_layer + 1 / self.layers


def _joined(earlier: tuple[Tensor, Tensor], later: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    """Puts one earlier row's keys and values before those of each later row."""
    key, value = (torch.cat([a.expand(len(b), -1, -1, -1), b], 2) for a, b in zip(earlier, later, strict=True))
    return key, value


def _none_like(layers: KeysAndValues, rows: int = 1) -> KeysAndValues:
    """Makes the keys and values of no positions."""
    empty = [key.new_zeros(rows, key.shape[1], 0, key.shape[3]) for key, _ in layers]
    return [(each, each) for each in empty]


def _repeated(heads: Tensor, rows: Tensor) -> Tensor:
    return heads.transpose(0, 1).index_select(1, rows.to(heads.device)).transpose(0, 1)


def _heads_outermost(heads: Tensor) -> Tensor:
    return heads.transpose(0, 1).contiguous().transpose(0, 1)
