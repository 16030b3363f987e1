"""What scoring and interventions need from an architecture."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from kattr.engine.machine import memory
from kattr.engine.models.batch import Batch, padded_ids
from kattr.engine.models.norms import Norm
from kattr.engine.models.precision import Storage
from kattr.engine.models.product import Product, weight_of
from kattr.engine.models.query import MEAN_TOKEN, Query
from kattr.engine.models.rounding import block_linears, widen_all_but
from kattr.engine.models.routines import PLAIN, ROUNDED_ONEDNN, Routine
from kattr.engine.models.tuning import exact_routine, rounded_routine
from kattr.engine.records.space import HeadSpace, Space
from kattr.prompts.errors import KattrError

# What a layer's attention needs at each position, such as the residual, the query, the key and the value.
Projected = tuple[Tensor, ...]
_WORDS_AT_ONCE = 4096
_SMALLEST_ROUGH = 256  # With a narrower stream than this, rounding takes as long as it saves.
_LAYER_NAME = re.compile(r".+\.\d+(?=\.)")
_ATTENTION_OUTPUT = re.compile(r".*(attn|attention)\.(output\.dense|dense|o_proj|out_proj|c_proj|out_lin|Wo|o)")
_GATE_NAMES = ("act_fn", "activation_fn", "act")


class Network:
    """A model whose feed-forward layers are known. That is enough to run it with changes, and so to score it slowly."""

    # One more batch costs about as much as this many tokens of padding, since small products run below their full
    # rate. Only an architecture with an adapter is trusted to ignore padding.
    worthwhile_padding = 0

    def __init__(self, model: Any, down_projections: Sequence[nn.Module]) -> None:
        self.model = model.eval().requires_grad_(False)
        self.down_projections = list(down_projections)
        self.unembedding: nn.Linear = model.get_output_embeddings()
        self.layers = len(down_projections)
        self.hidden, self.width = self.value_vectors(0).shape
        self.space = Space(self.layers, self.width)
        self.device = self.unembedding.weight.device
        self.layer_devices = [weight_of(down).device for down in down_projections]
        self.gated = _is_gated(model, self.down_projections[0])
        self.output_norms: list[nn.Module] = []  # the RMS norm on each layer's feed-forward output, if there is one
        self.logit_cap: float | None = None  # the bound of a soft cap on the logits
        self.storage = Storage()
        # The fast path calls no hook, so it finds here what is being done to a module's input at every token.
        self.steering: dict[nn.Module, Callable[[Tensor], Tensor]] = {}
        self._products: dict[nn.Module, dict[Routine | None, Product]] = {}
        self._way_back: Routine | None = None  # if gradients go by another routine than the usual

    def is_worth_padding(self, rows: int, longest: int, length: int) -> bool:
        """The planner's rule for queries: whether to pad a batch's rows so that a longer one can join them."""
        return rows * (length - longest) <= self.worthwhile_padding

    def clean_tokens(self, query: Query, shared: int) -> float:
        """The memory that the clean pass keeps for a query, in tokens. Its first `shared` are those of its batch."""
        return len(query.token_ids)

    @property
    def floats_per_token_layer(self) -> int:
        return memory.floats_per_token_layer(self.hidden, self.width, self.gated)

    @cached_property
    def head_count(self) -> int:
        """The heads of one layer's attention. Where several share their keys, each still counts."""
        return self.model.config.get_text_config().num_attention_heads

    @property
    def head_space(self) -> HeadSpace:
        return HeadSpace(self.layers, self.head_count)

    @cached_property
    def floats_per_kept_token(self) -> float:
        """The size of one layer's key and value for a token, which a causal model keeps while it goes on."""
        # Gemma 4 refuses to give these as attributes, since they differ from layer to layer.
        config = self.model.config.get_text_config().to_dict()
        heads = config.get("num_attention_heads") or 1
        head_size = config.get("head_dim") or self.hidden / heads
        return 2 * head_size * (config.get("num_key_value_heads") or heads)

    @property
    def devices(self) -> list[torch.device]:
        """Every device that the model lies on. Inputs and results are on the first."""
        return list(dict.fromkeys([self.device, *self.layer_devices]))

    @property
    def dtype(self) -> torch.dtype:
        """The type of the states."""
        return torch.promote_types(self.unembedding.weight.dtype, torch.float32)

    @property
    def embedding(self) -> nn.Embedding:
        return self.model.get_input_embeddings()

    @cached_property
    def layer_modules(self) -> list[nn.Module]:
        """The module of each whole layer, which is the numbered one above its down projection."""
        names = {module: name for name, module in self.model.named_modules()}
        prefixes = [found for down in self.down_projections for found in _LAYER_NAME.findall(names[down])]
        return [self.model.get_submodule(prefix) for prefix in prefixes]

    @cached_property
    def attention_projections(self) -> list[nn.Module]:
        """The output projection of each layer's attention."""
        projections = []
        for layer in self.layer_modules:
            found = [part for name, part in layer.named_modules() if _ATTENTION_OUTPUT.fullmatch(name)]
            if len(found) != 1:
                raise KattrError("The output of this model's attention was not found, so that site cannot be traced.")
            projections += found
        return projections

    @cached_property
    def gates(self) -> list[nn.Module]:
        """The non-linearity of each gated block. The list is empty if there are no gates, or they cannot be found."""
        downs = set(self.down_projections)
        blocks = [each for each in self.model.modules() if not downs.isdisjoint(each.children())]
        gates = [gate for block in blocks for name, gate in block.named_children() if name in _GATE_NAMES]
        return gates if self.gated and len(set(gates)) == len(gates) == self.layers else []

    def baseline_embeddings(self, queries: Sequence[Query]) -> Tensor:
        """The word embeddings of the queries' baselines, [rows, length, size], padded as a `Batch` is."""
        token_ids = padded_ids([query.baseline for query in queries], self.device)
        words = self.embedding(token_ids.clamp(min=0))
        if not any(MEAN_TOKEN in query.baseline for query in queries):
            return words
        return torch.where((token_ids == MEAN_TOKEN)[..., None], self.mean_embedding, words)

    @cached_property
    def mean_embedding(self) -> Tensor:
        """The mean over the vocabulary, taken from the module's output, since some modules scale their weights."""
        words = torch.arange(len(self.embedding.weight), device=self.device)
        sums = [self.embedding(some).double().sum(0) for some in words.split(_WORDS_AT_ONCE)]
        return (torch.stack(sums).sum(0) / len(words)).to(self.dtype)

    def value_vectors(self, layer: int) -> Tensor:
        """Returns the down projection's weight, [hidden, width]. Column i is what neuron i adds to the stream."""
        return weight_of(self.down_projections[layer])

    def output(self, layer: int, activations: Tensor) -> Tensor:
        """What the layer's feed-forward block adds to the stream."""
        projected = self.steered_linear(self.down_projections[layer], activations)
        return self.output_norms[layer](projected) if self.output_norms else projected

    def held_gain(self, layer: int, projected: Tensor) -> Tensor:
        """Computes the factor by which the layer's output norm multiplies this input, in each coordinate."""
        return self.norm(self.output_norms[layer]).gain(projected)

    def norm(self, module: nn.Module) -> Norm:
        if isinstance(module, nn.LayerNorm | nn.Identity):
            return Norm(module, getattr(module, "eps", 0))
        return Norm(module, self.model.config.get_text_config().rms_norm_eps)

    def narrow_modules(self, storage: Storage) -> list[Any]:
        """Lists the modules whose weights take 2 bytes each under this storage."""
        if storage.dtype == torch.float32:
            return []
        if not storage.half_words:
            return block_linears(self.model)
        alike = [each for each in self.model.modules() if type(each) is type(self.embedding)]
        tables = [each for each in alike if each.num_embeddings == self.embedding.num_embeddings]
        return [*block_linears(self.model), self.unembedding, *tables]

    def hold_as(self, storage: Storage) -> None:
        """Prepares a model that was loaded as `storage.dtype`. Its own passes then use the same products."""
        self.storage = storage
        self._products = {}
        self.weights_changed()
        narrow = self.narrow_modules(storage)
        widen_all_but(narrow, self.model)
        is_tuned = storage.tuned and isinstance(self, FastNetwork)
        for module in [*narrow, *([*block_linears(self.model), self.unembedding] if is_tuned else [])]:
            module.forward = partial(_look_up if isinstance(module, nn.Embedding) else self.linear, module)

    def linear(self, module: nn.Module, states: Tensor) -> Tensor:
        """Computes `module(states)` for a linear layer, by the machine's fastest product."""
        return self.product(module)(states, self.product(module, self._way_back))

    def logits(self, states: Tensor) -> Tensor:
        """Computes every word's logit from the unembedding's input."""
        return soft_capped(self.linear(self.unembedding, states), self.logit_cap)

    def steered_linear(self, module: nn.Module, states: Tensor) -> Tensor:
        """Does what `linear` does, for a module whose input may be steered."""
        return self.linear(module, self.steering[module](states) if module in self.steering else states)

    def product(self, module: nn.Module, routine: Routine | None = None) -> Product:
        """Returns the module's product by this routine, or else by the one that its storage and its device allow."""
        found = self._products.setdefault(module, {})
        if routine not in found:
            found[routine] = Product(module, routine or self._routine_for(module), self.storage.may_copy)
        return found[routine]

    @contextmanager
    def rough_gradients(self) -> Iterator[None]:
        """Lets the passes that begin in this block come back in bfloat16, on a CPU where that pays.

        The way up stays exact, since rounding there would move the probability that weighs every gradient.
        """
        has_copies = self.storage.tuned and self.storage.may_copy and not self.storage.rounds
        pays = has_copies and self.hidden >= _SMALLEST_ROUGH and rounded_routine(self.device) is ROUNDED_ONEDNN
        self._way_back = ROUNDED_ONEDNN if pays else None
        try:
            yield
        finally:
            self._way_back = None

    def _routine_for(self, module: nn.Module) -> Routine:
        weight = weight_of(module)
        if self.storage.rounds and module is not self.unembedding:
            return rounded_routine(weight.device)
        return exact_routine(weight.device, weight.dtype) if self.storage.tuned else PLAIN

    def forget_prefix(self) -> None:
        """Forgets what was kept of earlier passes."""

    def weights_changed(self) -> None:
        """Forgets whatever was derived from the value vectors."""
        for down in self.down_projections:
            self._products.pop(down, None)


class FastNetwork(Network, ABC):
    """A model cut just after each feed-forward block's output joins the residual stream.

    Scaling a layer's activations only shifts the stream at that cut, so the fast path resumes from there.
    """

    @abstractmethod
    def start(self, batch: Batch) -> tuple[Tensor, Batch]:
        """Returns the stream that enters layer 0, and the batch with whatever all its passes can share."""

    @abstractmethod
    def enter(self, batch: Batch) -> Tensor:
        """Returns the stream that enters layer 0, for a batch that `start` has given."""

    @abstractmethod
    def answer_only(self, layer: int) -> bool:
        """Whether the stream after `layer` holds just the answer's positions."""

    @abstractmethod
    def path_tokens(self, batch: Batch) -> float:
        """The memory that one row takes in one layer, in tokens."""

    @abstractmethod
    def project(self, layer: int, stream: Tensor, batch: Batch) -> Projected:
        """Runs the part of a layer before attention, which treats each position alone."""

    @abstractmethod
    def attend(self, layer: int, projected: Projected, batch: Batch) -> tuple[Tensor, Tensor]:
        """Returns the residual stream, and attention's result before its output projection."""

    @abstractmethod
    def feed(self, layer: int, stream: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        """Runs the rest of a layer, each position alone, and returns the stream after it and its activations."""

    def begin(self, layer: int, stream: Tensor, batch: Batch) -> Projected:
        """Brings the stream to the layer's device, and projects it there."""
        device = self.layer_devices[layer]
        return self.project(layer, stream.to(device), batch.on(device))

    def finish(self, layer: int, projected: Projected, batch: Batch) -> tuple[Tensor, Tensor]:
        """Attends and feeds. The results stay on the layer's device, which is most often the next one's too."""
        return self.feed(layer, *self.attend(layer, projected, batch.on(self.layer_devices[layer])))

    @abstractmethod
    def read_out(self, stream: Tensor) -> Tensor:
        """Turns the last layer's stream into the unembedding's input: [rows, pieces, hidden]."""


def _look_up(table: Any, token_ids: Tensor) -> Tensor:
    """Runs a half embedding as if it were float32. Its own `forward` is used, since some scale what they find."""
    needed = copy.copy(table)
    needed.padding_idx = None
    needed._parameters = {"weight": table.weight[token_ids.flatten().to(table.weight.device)].float()}
    places = torch.arange(token_ids.numel(), device=table.weight.device).view(token_ids.shape)
    return type(table).forward(needed, places).to(token_ids.device)


def _is_gated(model: nn.Module, down: nn.Module) -> bool:
    """Whether the block multiplies two projections. It then projects to twice its width, in one layer or in two."""
    block = next(each for each in model.modules() if down in each.children())
    ups = [each for each in block.children() if isinstance(each, nn.Linear | Conv1D) and each is not down]
    return sum(len(weight_of(up)) for up in ups) == 2 * weight_of(down).shape[1]


def split_heads(states: Tensor, head_size: int) -> Tensor:
    """[rows, length, heads · size] -> [rows, heads, length, size]"""
    return states.unflatten(-1, (-1, head_size)).transpose(1, 2)


def join_heads(states: Tensor) -> Tensor:
    return states.transpose(1, 2).flatten(2)


def soft_capped(values: Tensor, cap: float | None) -> Tensor:
    return cap * (values / cap).tanh() if cap else values
