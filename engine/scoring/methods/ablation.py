"""Exact ablation: how much F falls when one neuron is zeroed, for each of the likeliest neurons."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from kattr.engine.models.query import Scaling
from kattr.engine.scoring.methods.local import gradient_times_activation
from kattr.engine.scoring.methods.work import Attributions, Work
from kattr.engine.scoring.scaling import scaled_values

CANDIDATES = 24
# It is given groups of indices of candidates, and returns every result's F with each group zeroed: [..., groups].
Without = Callable[[Sequence[np.ndarray]], np.ndarray]


def attribute(work: Work) -> Attributions:
    return score_candidates(_single_effects, work)


def score_candidates(measure: Callable[[Without, np.ndarray], np.ndarray], work: Work) -> Attributions:
    """Measures the candidates, which are the highest neurons by gradient × activation. The others score 0."""
    screened = gradient_times_activation(work)
    flat = screened.scores.flatten(2)
    candidates = flat.topk(min(CANDIDATES, flat.shape[2])).indices.sort().values
    queries = [own for query in work.queries for own in work.by_result(query)]
    by_result = list(zip(queries, candidates.flatten(0, 1).cpu().numpy(), strict=True))

    def without(groups: Sequence[np.ndarray]) -> np.ndarray:
        scalings = [Scaling(query, neurons[group], 0) for query, neurons in by_result for group in groups]
        return scaled_values(work.network, scalings, work.objective, work.budget).reshape(*flat.shape[:2], -1)

    effects = torch.as_tensor(measure(without, np.arange(candidates.shape[2])), device=flat.device)
    scores = torch.zeros_like(flat).scatter(2, candidates, effects)
    return Attributions(scores.unflatten(2, work.network.space), screened.logits, measured=candidates)


def _single_effects(without: Without, places: np.ndarray) -> np.ndarray:
    values = without([places[:0], *places[:, None]])
    return values[..., :1] - values[..., 1:]
