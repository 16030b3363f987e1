"""Methods that need the clean pass alone."""

from collections.abc import Sequence

import torch
from torch import Tensor

from kattr.engine.attribution.batch import Attributions, Batch, Query
from kattr.engine.attribution.hooks import hooked_logits
from kattr.engine.methods.integrated import open_paths
from kattr.engine.models.network import Network
from kattr.engine.settings import Settings


@torch.no_grad()
def activation(network: Network, queries: Sequence[Query], settings: Settings, budget: int) -> Attributions:
    """The mean over the answer's positions, which is the same whatever the answer."""
    means = []

    def keep(_layer: int, activations: Tensor) -> Tensor:
        means.append(activations.double().mean(1))
        return activations

    logits = hooked_logits(network, Batch.of(queries, network.device), keep)
    return Attributions(torch.stack(means, 1)[:, None].expand(-1, len(queries[0].answers), -1, -1), logits)


def gradient_times_activation(
    network: Network, queries: Sequence[Query], settings: Settings, budget: int
) -> Attributions:
    paths = open_paths(network, queries, settings, budget)
    return Attributions(paths.to_neurons(paths.clean.gradient).permute(1, 2, 0, 3), paths.logits)
