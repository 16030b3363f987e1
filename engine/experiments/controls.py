"""What an intervention is compared with."""

from collections.abc import Sequence

import numpy as np

from kattr.engine.records.space import Space
from kattr.prompts.items import Item


def random_like(neurons: np.ndarray, space: Space, rng: np.random.Generator) -> np.ndarray:
    """For each neuron, another from its layer. They avoid the given ones as far as the layer has others."""
    drawn = np.empty_like(neurons)
    layers = space.layers_of(neurons)
    for layer in np.unique(layers):
        here = layers == layer
        others = np.setdiff1d(space.in_layer(layer), neurons[here])
        drawn[here] = np.concatenate([rng.permutation(others), rng.permutation(neurons[here])])[: here.sum()]
    return drawn


def highest(values: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-values, kind="stable")[:count]


def unrelated_to(subjects: Sequence[Item], pool: Sequence[Item]) -> list[Item]:
    """Those that share no answer, subject or relation with any of the subjects."""
    fields = ("target", "subject", "relation")
    taken = {name: {getattr(item, name).casefold() for item in subjects} - {""} for name in fields}
    return [item for item in pool if all(getattr(item, name).casefold() not in taken[name] for name in fields)]
