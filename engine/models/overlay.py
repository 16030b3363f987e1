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
    layers, indices = network.space.unravel(overlay.neurons)
    originals: list[tuple[Any, torch.Tensor]] = []
    # Half weights that stand for float32 ones must not round the edit.
    dtype = network.storage.dtype if network.storage.rounds else network.dtype
    try:
        for layer in np.unique(layers).tolist():
            weight: Any = network.down_projections[layer].weight
            originals.append((weight, weight.data))
            weight.data = weight.data.to(dtype, copy=True)
            here = layers == layer
            network.value_vectors(layer)[:, indices[here]] = torch.tensor(overlay.vectors[here].T).to(weight)
        network.weights_changed()
        yield
    finally:
        for weight, data in originals:
            weight.data = data
        network.weights_changed()
