"""Whole relations at once: how many neurons their facts have, where, and how many they share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kattr.engine.analysis.data import Chart, Matrix, Series, Table, ViewData
from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import busiest_layers, number
from kattr.engine.views.view import View
from kattr.prompts.display import counted

EXAMPLES = tuple(f"{name}-en" for name in ("france", "germany", "italy", "windows", "iphone", "brazil", "egypt"))
MOST_RELATIONS = 500
_CURVES = 4
_MOST_COUNTED = 20


@dataclass(frozen=True, eq=False)
class Selected:
    """Each pair of a fact and one of its neurons."""

    names: tuple[str, ...]  # of the relations
    relation: np.ndarray  # [facts]
    fact: np.ndarray
    neuron: np.ndarray


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    found = _selected(sets, parameters)
    space = sets[0].space
    count = len(found.names)
    of_pair = found.relation[found.fact]
    facts = np.bincount(found.relation, minlength=count)
    by_layer = _tally(found.fact, space.layers_of(found.neuron), (len(found.relation), space.layers))
    layered = _tally(of_pair, space.layers_of(found.neuron), (count, space.layers))
    _, column = np.unique(found.neuron, return_inverse=True)
    uses = _tally(of_pair, column, (count, column.max(initial=-1) + 1))

    # Sums over ordered pairs of facts. The diagonals leave out each fact's pairing with itself.
    pairs = np.outer(facts, facts) - np.diag(facts)
    shared = uses @ uses.T - np.diag(uses.sum(1))
    chance = (layered @ layered.T - np.diag(np.bincount(found.relation, (by_layer**2).sum(1), count))) / space.width
    own = np.eye(count, dtype=bool)
    columns = {
        "relation": found.names,
        "facts": facts,
        "neurons_per_fact": layered.sum(1) / facts,
        "within": _ratio(shared[own], pairs[own]),
        "between": _ratio((shared * ~own).sum(1), (pairs * ~own).sum(1)),
        "centre_layer": _ratio(layered @ np.arange(space.layers), layered.sum(1)),
        "chance_within": _ratio(chance[own], pairs[own]),
        "chance_between": _ratio((chance * ~own).sum(1), (pairs * ~own).sum(1)),
    }
    within, between, luck = (
        _ratio(top[where].sum(), pairs[where].sum()) for top, where in ((shared, own), (shared, ~own), (chance, own))
    )
    reading = (
        f"Two facts share {number(within)} neurons within a relation (chance {number(luck)}), "
        f"and {number(between)} between relations."
    )
    table = Table("relations", "Relations", columns, reading)
    matrix = Matrix(
        "matrix", "Overlap of relations", "neurons shared by two facts", found.names, _ratio(shared, pairs), reading
    )
    panels = (table, _sizes(by_layer.sum(1)), _layers(found.names, layered, facts), matrix)
    prompts = sum(len(each.prompts) for each in sets)
    return ViewData(
        panels, table, f"n = {prompts:,} · {counted(len(found.relation), 'fact')}, {counted(count, 'relation')}"
    )


def _selected(sets: Sequence[ScoredSet], parameters: Parameters) -> Selected:
    """A fact that names no relation takes its set's name as one."""
    relations = [fact[0].item.relation or each.name for each in sets for fact in each.facts()]
    places = {name: place for place, name in enumerate(dict.fromkeys(relations))}
    if len(places) > MOST_RELATIONS:
        raise NothingToShow(f"These sets have {len(places):,} relations, and the view takes at most {MOST_RELATIONS}.")
    starts = np.cumsum([0, *(len(each.facts()) for each in sets)])
    parts = [each.selected_by_fact(parameters) for each in sets]
    fact = np.concatenate([start + own for start, (own, _) in zip(starts, parts, strict=False)])
    return Selected(
        tuple(places), np.array([places[name] for name in relations]), fact, np.concatenate([n for _, n in parts])
    )


def _sizes(per_fact: np.ndarray) -> Chart:
    counts = np.bincount(np.minimum(per_fact.astype(int), _MOST_COUNTED), minlength=_MOST_COUNTED + 1)
    reading = (
        f"A fact has {number(per_fact.mean())} neurons on average, and {number(np.median(per_fact))} at the median. "
        f"Facts with none: {counts[0]:,}."
    )
    x_label = f"neurons ({_MOST_COUNTED} means {_MOST_COUNTED} or more)"
    series = (Series.of("facts", counts),)
    return Chart("sizes", "Neurons per fact", x_label, "facts", tuple(range(len(counts))), series, reading, "bar")


def _layers(names: Sequence[str], layered: np.ndarray, facts: np.ndarray) -> Chart:
    largest = np.argsort(-facts, kind="stable")[: _CURVES * (len(names) > 1)]
    series = (
        Series.of("all", layered.sum(0) / facts.sum()),
        *(Series.of(names[at], layered[at] / facts[at]) for at in largest),
    )
    reading = (
        f"Most are in {busiest_layers(layered.sum(0))}." if layered.any() else "No fact has a neuron at this t and P."
    )
    return Chart("layers", "Their layers", "layer", "neurons per fact", tuple(range(layered.shape[1])), series, reading)


def _tally(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape).astype(float)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.where(bottom > 0, top / np.maximum(bottom, 1), np.nan)


VIEW = View("relations", "Do the facts of one relation share neurons?", compute, EXAMPLES, uses=("t", "p", "absolute"))
