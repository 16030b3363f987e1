"""Exact ablation: how much F falls when one neuron is zeroed, for each of the likeliest neurons."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from kattr.engine.models.query import Query, Scaling
from kattr.engine.scoring.methods.local import gradient_times_activation
from kattr.engine.scoring.methods.work import Attributions, Work
from kattr.engine.scoring.scaling import scaled_values

CANDIDATES = 24
# F with each of several groups of neurons zeroed.
Without = Callable[[Sequence[np.ndarray]], np.ndarray]


def attribute(work: Work) -> Attributions:
    return score_candidates(_single_effects, work)


def score_candidates(measure: Callable[[Without, np.ndarray], np.ndarray], work: Work) -> Attributions:
    """The candidates are the highest by gradient × activation. The other neurons are not measured."""

    def without(query: Query, groups: Sequence[np.ndarray]) -> np.ndarray:
        scalings = [Scaling(query, group, 0) for group in groups]
        return scaled_values(work.network, scalings, work.objective, work.budget)

    screened = gradient_times_activation(work)
    flat = screened.scores.flatten(2)
    candidates = flat.topk(min(CANDIDATES, flat.shape[2])).indices.sort().values
    effects = []
    for query, row in zip(work.queries, candidates.cpu().numpy(), strict=True):
        results = zip(work.by_result(query), row, strict=True)
        effects.append([measure(partial(without, own), neurons) for own, neurons in results])
    scores = torch.zeros_like(flat).scatter(2, candidates, torch.tensor(np.array(effects), device=flat.device))
    return Attributions(scores.unflatten(2, work.network.space), screened.logits, measured=candidates)


def _single_effects(without: Without, neurons: np.ndarray) -> np.ndarray:
    values = without([neurons[:0], *neurons[:, None]])
    return values[0] - values[1:]
