"""Chooses the random neurons, random edges and unrelated prompts that an experiment is compared with."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kattr.engine.records.graphs import Edge, Node, Wiring
from kattr.engine.records.space import Space
from kattr.prompts.items import Item
from kattr.prompts.relations import relation_of

_TIES = ("answer", "subject", "relation")


def random_like(neurons: np.ndarray, space: Space, rng: np.random.Generator) -> np.ndarray:
    """Draws a random neuron from the layer of each given one, avoiding the given ones while the layer has others."""
    drawn = np.empty_like(neurons)
    layers = space.layers_of(neurons)
    for layer in np.unique(layers):
        here = layers == layer
        others = np.setdiff1d(space.numbers_in_layer(layer), neurons[here])
        drawn[here] = np.concatenate([rng.permutation(others), rng.permutation(neurons[here])])[: here.sum()]
    return drawn


def notes_on_overlap(neurons: np.ndarray, drawn: np.ndarray, noun: str) -> list[str]:
    if np.isin(drawn, neurons).any():
        return [f"Over half of a layer's {noun}s were chosen, so the random control has some of them too."]
    return []


def random_edges_like(edges: Sequence[Edge], wiring: Wiring, rng: np.random.Generator) -> list[Edge]:
    """Draws a random edge between the two layers of each given one, avoiding the given ones while there are others."""
    source_layers = np.array([Node.named(name).layer for name in wiring.sources])
    target_layers = np.array([Node.named(name).layer for name, _ in wiring.targets])
    exists = wiring.all_edges()
    is_given = wiring.only(edges)
    sources, targets = wiring.places_of(edges)
    drawn = []
    for (below, above), count in Counter(zip(source_layers[sources], target_layers[targets], strict=True)).items():
        rows, columns = np.flatnonzero(source_layers == below), np.flatnonzero(target_layers == above)
        row, column = rng.permutation(np.argwhere(exists[np.ix_(rows, columns)])).T
        order = np.argsort(is_given[rows[row], columns[column]], kind="stable")[:count]
        drawn += [wiring.edge(*ends) for ends in zip(rows[row[order]], columns[column[order]], strict=True)]
    return drawn


def highest(values: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-values, kind="stable")[:count]


def unrelated_to(subjects: Sequence[Item], pool: Sequence[Item]) -> list[Item]:
    """Returns the items of the pool that share no answer, subject or relation with any of the subjects."""
    taken = set().union(*map(_ties, subjects))
    return [item for item in pool if taken.isdisjoint(_ties(item))]


def why_related(subjects: Sequence[Item], pool: Sequence[Item]) -> str:
    """Returns a sentence on why no item of the pool counts as unrelated to the subjects."""
    taken = set().union(*map(_ties, subjects))
    found = {noun for item in pool for noun, _ in taken & _ties(item)}
    shared = [noun for noun in _TIES if noun in found]
    if not shared:
        return "The model can take no prompt of the unrelated set."
    return f"Each prompt of the unrelated set has the tested fact's {' or '.join(shared)}, so none counts as unrelated."


def _ties(item: Item) -> set[tuple[str, str]]:
    values = (item.target.casefold(), item.subject.casefold(), relation_of(item))
    aliases = {("answer", alias.casefold()) for alias in item.aliases}
    return aliases | {(noun, value) for noun, value in zip(_TIES, values, strict=True) if value}
