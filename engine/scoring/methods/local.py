"""Methods that need the clean pass alone."""

import torch
from torch import Tensor

from kattr.engine.models.hooks import hooked_logits
from kattr.engine.scoring.methods.integrated import open_paths
from kattr.engine.scoring.methods.work import Attributions, Work


@torch.no_grad()
def activation(work: Work) -> Attributions:
    """The mean over the answer's positions, which is the same whatever the answer."""
    means = []

    def keep(_layer: int, activations: Tensor) -> Tensor:
        means.append(activations.double().mean(1))
        return activations

    logits = hooked_logits(work.network, work.batch(), keep)
    results = len(work.by_result(work.queries[0]))
    return Attributions(torch.stack(means, 1)[:, None].expand(-1, results, -1, -1), logits)


def gradient_times_activation(work: Work) -> Attributions:
    paths = open_paths(work)
    return Attributions(paths.to_neurons(paths.clean.gradient).permute(1, 2, 0, 3), paths.logits)
