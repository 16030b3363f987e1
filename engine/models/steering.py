"""Scales or fixes some neurons, or scales some heads, at every token."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.network import Network
from kattr.engine.models.running import changing
from kattr.engine.models.sites import Place, Site, locate
from kattr.engine.records.space import Space


class _LayerChange:
    """Changes one layer's activations. Its tensors go to a device once, since it runs for every token written."""

    def __init__(self, is_chosen: np.ndarray, doses: np.ndarray, is_fixed: bool) -> None:
        self._arrays = (is_chosen[:, None], doses[:, None])
        self._is_fixed = is_fixed
        self._on_device: dict[torch.device, list[Tensor]] = {}

    def __call__(self, values: Tensor) -> Tensor:
        if values.device not in self._on_device:
            # A tensor that is made in inference mode could not be used in a later pass with gradients.
            with torch.inference_mode(False):
                self._on_device[values.device] = [torch.as_tensor(each, device=values.device) for each in self._arrays]
        is_chosen, doses = self._on_device[values.device]
        by_unit = values.unflatten(-1, (len(doses), -1))  # A neuron has one coordinate, and a head several.
        changed = doses if self._is_fixed else by_unit * doses
        return torch.where(is_chosen, changed.to(values.dtype), by_unit).flatten(-2)


def changes_by_layer(
    space: Space, neurons: np.ndarray, dose: float | np.ndarray, is_fixed: bool
) -> dict[int, Callable[[Tensor], Tensor]]:
    """Returns what multiplies the neurons by `dose`, or with `is_fixed` sets them to it. Each may have its own dose."""
    is_chosen = np.zeros(space, bool)
    doses = np.zeros(space, np.float32)
    is_chosen.flat[neurons] = True
    doses.flat[neurons] = dose
    layers = np.flatnonzero(is_chosen.any(1)).tolist()
    return {layer: _LayerChange(is_chosen[layer], doses[layer], is_fixed) for layer in layers}


@contextmanager
def steered(
    network: Network, neurons: np.ndarray, dose: float | np.ndarray, is_fixed: bool = False, of_heads: bool = False
) -> Iterator[None]:
    """Changes the neurons or heads in every forward pass until the block ends, on the fast path too."""
    space, place = (network.head_space, Place.ATTENTION) if of_heads else (network.space, Place.NEURONS)
    changes = {Site(place, layer): each for layer, each in changes_by_layer(space, neurons, dose, is_fixed).items()}
    network.steering = {locate(network, site)[0]: change for site, change in changes.items()}
    network.forget_prefix()
    try:
        with changing(network, changes):
            yield
    finally:
        network.steering = {}
        network.forget_prefix()
