"""Runs a batch's baseline with one of the clean run's values in it.

On the fast path a patch only changes one position of the stream between two layers. So both runs are made once, and
each patch resumes the baseline's from there. In a causal model, the tokens before the first change need no patch.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from kattr.engine.models.batch import Batch
from kattr.engine.models.embeddings import baseline_embeddings, fed
from kattr.engine.models.hooks import hooked_logits
from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.models.query import Query
from kattr.engine.models.sites import site_modules
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.head import Head, totals_at, totals_of
from kattr.engine.scoring.paths.window import LayerPass, Window, layer_passes


class Patcher(Protocol):
    first: int  # no patch before this position changes anything
    clean: Tensor  # the objective's totals, [prompts]
    baseline: Tensor

    def totals(self, layer: int, prompts: np.ndarray, positions: np.ndarray) -> Tensor:
        """One for each prompt and position."""


def patcher_for(network: Network, queries: Sequence[Query], objective: Objective, site: str) -> Patcher:
    if isinstance(network, FastNetwork):
        return _FastPatcher(network, queries, objective, site)
    return _PlainPatcher(network, queries, objective, site)


class _FastPatcher:
    def __init__(self, network: FastNetwork, queries: Sequence[Query], objective: Objective, site: str) -> None:
        self._network = network
        self._site = site
        window = Window(network, queries)
        self.first = window.first
        self._batch = window.batch
        self._head = Head.of(network, objective)
        own = layer_passes(network, window.stream, window.batch)
        other = layer_passes(network, window.stream_of(baseline_embeddings(network, queries)), window.batch)
        self._streams = []
        for layer, (clean, baseline) in enumerate(zip(own, other, strict=True)):
            self._streams.append(self._without_and_with(layer, clean, baseline))
        prompts = np.arange(len(queries))
        self.clean = self._read(clean.leaving, window.batch, prompts)
        self.baseline = self._read(baseline.leaving, window.batch, prompts)

    def totals(self, layer: int, prompts: np.ndarray, positions: np.ndarray) -> Tensor:
        rows, at = (torch.as_tensor(each, device=self._network.device) for each in (prompts, positions))
        batch = self._batch.take(rows)
        unpatched, everywhere = self._streams[layer]
        stream = everywhere[rows].where((batch.positions == at[:, None])[..., None], unpatched[rows])
        for each in layer_passes(self._network, stream, batch, layer + (self._site != "stream")):
            stream = each.leaving
        return self._read(stream, batch, prompts)

    def _without_and_with(self, layer: int, clean: LayerPass, baseline: LayerPass) -> tuple[Tensor, Tensor]:
        """The baseline's stream where a patch resumes, and what each position of it becomes if it is patched."""
        if self._site == "stream":
            return baseline.entering, clean.entering
        if self._site == "attention":
            return baseline.leaving, self._network.feed(layer, baseline.residual, clean.mixed)[0]
        output = partial(self._network.output, layer)
        return baseline.leaving, baseline.leaving + (output(clean.activations) - output(baseline.activations))

    def _read(self, stream: Tensor, batch: Batch, prompts: np.ndarray) -> Tensor:
        return totals_at(self._head, self._network.read_out(batch.at_readout(stream)), batch.answers, prompts)[:, 0]


class _PlainPatcher:
    """Each patch is a whole pass of the unmodified model. The batch holds no padding."""

    first = 0

    def __init__(self, network: Network, queries: Sequence[Query], objective: Objective, site: str) -> None:
        self._network = network
        self._objective = objective
        self._batch = Batch.of(queries, network.device)
        self._words = baseline_embeddings(network, queries)
        self._modules = site_modules(network, site)
        self._values: list[Tensor] = []

        def keep(found: Tensor) -> Tensor:
            self._values.append(found.reshape(*self._batch.token_ids.shape, -1))
            return found

        with ExitStack() as hooks:
            for module in self._modules:
                hooks.enter_context(_changing_input(module, keep))
            self.clean = self._run(self._batch)
        with fed(network, self._words):
            self.baseline = self._run(self._batch)

    def totals(self, layer: int, prompts: np.ndarray, positions: np.ndarray) -> Tensor:
        rows, at = (torch.as_tensor(each, device=self._network.device) for each in (prompts, positions))
        clean = self._values[layer][rows]
        here = torch.arange(clean.shape[1], device=clean.device) == at[:, None]

        def patch(found: Tensor) -> Tensor:
            return clean.where(here[..., None], found.reshape(clean.shape)).reshape(found.shape)

        with fed(self._network, self._words[rows]), _changing_input(self._modules[layer], patch):
            return self._run(self._batch.take(rows))

    def _run(self, batch: Batch) -> Tensor:
        return totals_of(hooked_logits(self._network, batch), batch.answers, self._objective)[:, 0]


def _changing_input(module: nn.Module, change: Callable[[Tensor], Tensor]) -> AbstractContextManager[object]:
    return module.register_forward_pre_hook(partial(_changed_input, change), with_kwargs=True)


def _changed_input(change: Callable[[Tensor], Tensor], _module: nn.Module, given: Any, named: Any) -> tuple[Any, Any]:
    if given:
        return (change(given[0]), *given[1:]), named
    return given, named | {"hidden_states": change(named["hidden_states"])}
