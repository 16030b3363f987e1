"""Exact ablation: how much F falls when one neuron is zeroed, for each of the likeliest neurons."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from kattr.engine.attribution.batch import Attributions, Query
from kattr.engine.interventions.scaling import Scaling, scaled_values
from kattr.engine.methods.local import gradient_times_activation
from kattr.engine.models.network import Network
from kattr.engine.settings import Settings

CANDIDATES = 24
# F with each of several groups of neurons zeroed.
Without = Callable[[Sequence[np.ndarray]], np.ndarray]


def attribute(network: Network, queries: Sequence[Query], settings: Settings, budget: int) -> Attributions:
    return score_candidates(_single_effects, network, queries, settings, budget)


def score_candidates(
    measure: Callable[[Without, np.ndarray], np.ndarray],
    network: Network,
    queries: Sequence[Query],
    settings: Settings,
    budget: int,
) -> Attributions:
    """The candidates are the highest by gradient × activation. The other neurons are not measured."""

    def without(query: Query, groups: Sequence[np.ndarray]) -> np.ndarray:
        return scaled_values(network, [Scaling(query, group, 0) for group in groups], settings.objective, budget)

    screened = gradient_times_activation(network, queries, settings, budget)
    flat = screened.scores.flatten(2)
    candidates = flat.topk(min(CANDIDATES, flat.shape[2])).indices.sort().values
    effects = [
        [
            measure(partial(without, replace(query, answers=(answer,))), neurons)
            for answer, neurons in zip(query.answers, row, strict=True)
        ]
        for query, row in zip(queries, candidates.cpu().numpy(), strict=True)
    ]
    scores = torch.zeros_like(flat).scatter(2, candidates, torch.tensor(np.array(effects), device=flat.device))
    return Attributions(scores.unflatten(2, (network.layers, -1)), screened.logits, measured=candidates)


def _single_effects(without: Without, neurons: np.ndarray) -> np.ndarray:
    values = without([neurons[:0], *neurons[:, None]])
    return values[0] - values[1:]
