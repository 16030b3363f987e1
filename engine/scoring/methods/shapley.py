"""A sampled Shapley value: a candidate's effect on F, averaged over orders in which the candidates are zeroed."""

import numpy as np

from kattr.engine.scoring.methods.ablation import Without, score_candidates
from kattr.engine.scoring.methods.work import Attributions, Work

# Each order is also run backwards, which makes the estimate exact when neurons interact only in pairs.
_DRAWN_ORDERS = 4
_SEED = 0


def attribute(work: Work) -> Attributions:
    return score_candidates(shapley_values, work)


def shapley_values(without: Without, places: np.ndarray) -> np.ndarray:
    """Estimates the candidates' Shapley values, which sum to F − F(all candidates zeroed)."""
    rng = np.random.default_rng(_SEED)
    count = len(places)
    drawn = [rng.permutation(count) for _ in range(_DRAWN_ORDERS)]
    orders = np.array(drawn + [order[::-1] for order in drawn])
    values = without([places[:0], places, *(order[:size] for order in orders for size in range(1, count))])
    # For each order, which of those values have 0, 1, … and all of the candidates zeroed.
    between = 2 + np.arange(len(orders) * (count - 1)).reshape(len(orders), -1)
    along = np.pad(between, ((0, 0), (1, 1)), constant_values=(0, 1))
    falls = -np.diff(values[..., along])
    return falls[..., np.arange(len(orders))[:, None], orders.argsort()].mean(-2)
