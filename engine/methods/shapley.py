"""A sampled Shapley value: a candidate's effect on F, averaged over orders in which the candidates are zeroed."""

from collections.abc import Sequence

import numpy as np

from kattr.engine.attribution.batch import Attributions, Query
from kattr.engine.methods.ablation import Without, score_candidates
from kattr.engine.models.network import Network
from kattr.engine.settings import Settings

# Each order is also run backwards, which makes the estimate exact when neurons interact only in pairs.
_DRAWN_ORDERS = 4
_SEED = 0


def attribute(network: Network, queries: Sequence[Query], settings: Settings, budget: int) -> Attributions:
    return score_candidates(shapley_values, network, queries, settings, budget)


def shapley_values(without: Without, neurons: np.ndarray) -> np.ndarray:
    """They sum to F − F(all candidates zeroed)."""
    rng, count = np.random.default_rng(_SEED), len(neurons)
    drawn = [rng.permutation(count) for _ in range(_DRAWN_ORDERS)]
    orders = np.array(drawn + [order[::-1] for order in drawn])
    values = without([neurons[:0], neurons, *(neurons[order[:size]] for order in orders for size in range(1, count))])
    falls = -np.diff(values[2:].reshape(len(orders), count - 1), prepend=values[0], append=values[1])
    return np.take_along_axis(falls, orders.argsort(), 1).mean(0)
