"""Puts an edit's value vectors into a loaded model, and takes them out again."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from kattr.engine.models.network import Network
from kattr.engine.records.edits import Overlay


@contextmanager
def overlaid(network: Network, overlay: Overlay) -> Iterator[None]:
    """Writes to copies, so the original weights, which may be mapped from their file, come back untouched."""
    originals: list[tuple[Any, torch.Tensor]] = []
    # Half weights that stand for float32 ones must not round the edit.
    dtype = network.storage.dtype if network.storage.rounds else network.dtype
    try:
        for layer in np.unique(network.space.layers_of(overlay.changed)).tolist():
            weight: Any = network.down_projections[layer].weight
            originals.append((weight, weight.data))
            weight.data = weight.data.to(dtype, copy=True)
            _change(network, layer, overlay)
        network.weights_changed()
        yield
    finally:
        for weight, data in originals:
            weight.data = data
        network.weights_changed()


def _change(network: Network, layer: int, overlay: Overlay) -> None:
    columns = network.value_vectors(layer)
    layers, indices = network.space.unravel(overlay.neurons)
    if (here := layers == layer).any():
        columns[:, indices[here]] = torch.tensor(overlay.vectors[here].T).to(columns)
    for shift in overlay.shifts:
        layers, indices = network.space.unravel(shift.neurons)
        here = layers == layer
        vector, weights = (torch.tensor(each, device=columns.device) for each in (shift.vector, shift.weights[here]))
        # Each shift is rounded as it is added, so a stack gives the same weights as one edit after another.
        columns[:, indices[here]] = (columns[:, indices[here]] + torch.outer(vector, weights)).to(columns.dtype)
