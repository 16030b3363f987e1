"""Runs a batch's baseline with one of the clean run's values in it.

On the fast path a patch only changes the stream between two layers. So both runs are made once, and
each patch resumes the baseline's from there. In a causal model, the tokens before the first change need no patch.
"""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.models.query import Query
from kattr.engine.models.running import record, run, with_embeddings
from kattr.engine.models.sites import Place, Site
from kattr.engine.records.places import HEADS
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.head import Head, totals_at, totals_of
from kattr.engine.scoring.paths.window import LayerPass, Window, layer_passes

# A patch of all the neurons at a position is a patch of the feed-forward output there.
_PLACES = {"mlp": Place.NEURONS, "attention": Place.ATTENTION, "stream": Place.STREAM, HEADS: Place.ATTENTION}


class Patcher(Protocol):
    first: int  # no patch before this position changes anything
    clean: Tensor  # the objective's totals, [prompts]
    baseline: Tensor

    def totals(self, layer: int, prompts: np.ndarray, parts: np.ndarray) -> Tensor:
        """Returns the objective's total for each pair of a prompt and its patched part: a position, or a head."""


def patcher_for(network: Network, queries: Sequence[Query], objective: Objective, site: str) -> Patcher:
    if isinstance(network, FastNetwork):
        return _FastPatcher(network, queries, objective, site)
    return _PlainPatcher(network, queries, objective, site)


class _FastPatcher:
    def __init__(self, network: FastNetwork, queries: Sequence[Query], objective: Objective, site: str) -> None:
        self._network = network
        self._place = _PLACES[site]
        self._by_head = site == HEADS
        window = Window(network, queries)
        self.first = window.first
        self._batch = window.batch
        self._head = Head.of(network, objective)
        own = layer_passes(network, window.stream, window.batch)
        other = layer_passes(network, window.stream_of(network.baseline_embeddings(queries)), window.batch)
        self._streams = []
        for layer, (clean, baseline) in enumerate(zip(own, other, strict=True)):
            self._streams.append([each.to(network.device) for each in self._without_and_with(layer, clean, baseline)])
        prompts = np.arange(len(queries))
        self.clean = self._read(clean.leaving, window.batch, prompts)
        self.baseline = self._read(baseline.leaving, window.batch, prompts)

    def totals(self, layer: int, prompts: np.ndarray, parts: np.ndarray) -> Tensor:
        rows, at = (torch.as_tensor(each, device=self._network.device) for each in (prompts, parts))
        batch = self._batch.copies_of(prompts)
        unpatched, everywhere, *residual = (each[rows] for each in self._streams[layer])
        if self._by_head:
            mixed = everywhere.where(_of_heads(self._network, at, everywhere), unpatched)
            device = self._network.layer_devices[layer]
            stream, _ = self._network.feed(layer, residual[0].to(device), mixed.to(device))
        else:
            stream = everywhere.where((batch.positions == at[:, None])[..., None], unpatched)
        next_layer = layer if self._place is Place.STREAM else layer + 1
        for each in layer_passes(self._network, stream, batch, next_layer):
            stream = each.leaving
        return self._read(stream, batch, prompts)

    def _without_and_with(self, layer: int, clean: LayerPass, baseline: LayerPass) -> tuple[Tensor, ...]:
        """Returns the baseline's stream where a patch resumes, and what each position becomes if it is patched.

        Heads are patched before they join the stream. So for them it returns attention's outputs, and that stream.
        """
        if self._by_head:
            return baseline.mixed, clean.mixed, baseline.residual
        if self._place is Place.STREAM:
            return baseline.entering, clean.entering
        if self._place is Place.ATTENTION:
            return baseline.leaving, self._network.feed(layer, baseline.residual, clean.mixed)[0]
        output = partial(self._network.output, layer)
        return baseline.leaving, baseline.leaving + (output(clean.activations) - output(baseline.activations))

    def _read(self, stream: Tensor, batch: Batch, prompts: np.ndarray) -> Tensor:
        states = self._network.read_out(batch.at_readout(stream).to(self._network.device))
        return totals_at(self._head, states, batch.answers, prompts)[:, 0]


class _PlainPatcher:
    """Each patch is a whole pass of the model. The batch holds no padding."""

    first = 0

    def __init__(self, network: Network, queries: Sequence[Query], objective: Objective, site: str) -> None:
        self._network = network
        self._objective = objective
        self._place = _PLACES[site]
        self._by_head = site == HEADS
        self._batch = batch = Batch.of(queries, network.device)
        self._words = network.baseline_embeddings(queries)
        logits, self._clean_values = record(network, batch, self._place)
        self.clean = self._read(logits, batch)
        self.baseline = self._read(run(network, batch, with_embeddings(self._words)), batch)

    def totals(self, layer: int, prompts: np.ndarray, parts: np.ndarray) -> Tensor:
        rows, at = (torch.as_tensor(each, device=self._network.device) for each in (prompts, parts))
        batch = self._batch.copies_of(prompts)
        clean = self._clean_values[layer][rows]
        if self._by_head:
            here = _of_heads(self._network, at, clean)
        else:
            here = (torch.arange(clean.shape[1], device=clean.device) == at[:, None])[..., None]

        def patch(values: Tensor) -> Tensor:
            return clean.to(values.device).where(here.to(values.device), values)

        changes = with_embeddings(self._words[rows]) | {Site(self._place, layer): patch}
        return self._read(run(self._network, batch, changes), batch)

    def _read(self, logits: Tensor, batch: Batch) -> Tensor:
        return totals_of(logits, batch.answers, self._objective)[:, 0]


def _of_heads(network: Network, heads: Tensor, mixed: Tensor) -> Tensor:
    """Marks each row's head among the coordinates of attention's output, as [rows, 1, coordinates]."""
    size = mixed.shape[-1]
    owners = torch.arange(size, device=heads.device) * network.head_count // size
    return (owners == heads[:, None])[:, None]
