"""A sampled Shapley value: a candidate's effect on F, averaged over orders in which the candidates are zeroed."""

import numpy as np

from kattr.engine.scoring.methods.ablation import Without, score_candidates
from kattr.engine.scoring.methods.work import Attributions, Work

# Each order is also run backwards, which makes the estimate exact when neurons interact only in pairs.
_DRAWN_ORDERS = 4
_SEED = 0


def attribute(work: Work) -> Attributions:
    return score_candidates(shapley_values, work)


def shapley_values(without: Without, neurons: np.ndarray) -> np.ndarray:
    """They sum to F − F(all candidates zeroed)."""
    rng = np.random.default_rng(_SEED)
    count = len(neurons)
    drawn = [rng.permutation(count) for _ in range(_DRAWN_ORDERS)]
    orders = np.array(drawn + [order[::-1] for order in drawn])
    values = without([neurons[:0], neurons, *(neurons[order[:size]] for order in orders for size in range(1, count))])
    falls = -np.diff(values[2:].reshape(len(orders), count - 1), prepend=values[0], append=values[1])
    return np.take_along_axis(falls, orders.argsort(), 1).mean(0)
