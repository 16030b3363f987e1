"""Whole relations at once: how many neurons their facts have, where, and how many they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Matrix, Series, Table, ViewData
from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.headlines import AT_THESE_THRESHOLDS, NO_INTERVAL
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import busiest_layers, number
from kattr.engine.views.view import View
from kattr.prompts.display import counted

EXAMPLES = tuple(f"{name}-en" for name in ("france", "germany", "italy", "windows", "iphone", "brazil", "egypt"))
MOST_RELATIONS = 500
_FORMATS = {
    "neurons_per_fact": ColumnFormat("neurons a fact"),
    "within": ColumnFormat("shared within", "bar"),
    "between": ColumnFormat("with others", "bar"),
    "centre_layer": ColumnFormat("centre layer"),
    "chance_within": ColumnFormat("chance within"),
    "chance_between": ColumnFormat("chance with others"),
}
_CURVES = 4
_MOST_COUNTED = 20
_MOST_SCORES_READ_AHEAD = 50_000_000  # 200 MB, or 1,356 results of BERT-base


@dataclass(frozen=True, eq=False)
class Selected:
    """Counts of the facts' neurons."""

    names: tuple[str, ...]  # of the relations
    relation: np.ndarray  # [facts]
    by_layer: np.ndarray  # [facts, layers]
    uses: np.ndarray  # [relations, some neurons]: how many facts select each. The others have none.
    first: np.ndarray  # [facts]: the place of the first that is the same fact, which several sets may have
    with_itself: np.ndarray  # [relations]: neurons shared, summed over the ordered pairs of entries for one fact


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    found = _selected(sets, parameters)
    space = sets[0].space
    count = len(found.names)
    facts = np.bincount(found.relation, minlength=count)
    by_layer = found.by_layer
    layered = np.stack([np.bincount(found.relation, layer, count) for layer in by_layer.T], 1)
    uses = found.uses

    # Sums over ordered pairs of facts. The diagonals leave out each fact's pairing with itself.
    entries = np.bincount(found.first)[found.first]
    alike = np.stack([np.bincount(found.first, layer)[found.first] for layer in by_layer.T], 1)
    pairs = np.outer(facts, facts) - np.diag(np.bincount(found.relation, entries, count))
    shared = uses @ uses.T - np.diag(found.with_itself)
    chance = (
        layered @ layered.T - np.diag(np.bincount(found.relation, (by_layer * alike).sum(1), count))
    ) / space.width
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
    reading = "The mean number of neurons that two facts share."
    table = Table("relations", "Relations", columns, reading, _FORMATS)
    matrix = Matrix(
        "matrix", "Overlap of relations", "neurons shared by two facts", found.names, _ratio(shared, pairs), reading
    )
    panels = (table, _sizes(by_layer.sum(1)), _layers(found.names, layered, facts), matrix)
    prompts = sum(len(each.prompts) for each in sets)
    caption = f"n = {counted(prompts, 'prompt')} · {counted(len(found.relation), 'fact')}, {counted(count, 'relation')}"
    repeated = len(np.unique(found.first[entries > 1]))
    note = (
        f"Several sets have {counted(repeated, 'fact')} in common. Each counts for each, but never pairs with itself."
    )
    sample = f"{counted(len(found.relation), 'fact')} in {counted(count, 'relation')}"
    if not by_layer.any():
        headline: tuple[str, ...] = (f"No fact has a neuron {AT_THESE_THRESHOLDS} ({sample}).",)
    else:
        headline = (_answer(float(within), float(between), float(luck), sample), *_verdict(sets, table))
    return ViewData(panels, table, caption, (note,) if repeated else (), headline=headline)


def _answer(within: float, between: float, luck: float, sample: str) -> str:
    if np.isnan(within):
        others = "" if np.isnan(between) else f"; facts of two relations share {number(between)} neurons"
        return f"No relation has two facts to compare{others} ({sample})."
    others = "" if np.isnan(between) else f", and {number(between)} between relations"
    return (
        f"Two facts share {number(within)} neurons within a relation ({number(luck)} by chance){others} "
        f"({sample}, {NO_INTERVAL})."
    )


def _verdict(sets: Sequence[ScoredSet], table: Table) -> list[str]:
    if any(each.derived("lacks relations", partial(_lacks_relations, each)) for each in sets):
        return ["Where facts name no relation, their set stands in for one."]
    if len(table) == 1:
        return ["There is no other relation to compare with."]
    leads = np.asarray(table.columns["within"]) - np.asarray(table.columns["between"])
    leads = leads[~np.isnan(leads)]
    if not len(leads):
        return []
    return [f"Facts share more within than with others in {(leads > 0).sum():,} of {counted(len(leads), 'relation')}."]


def _lacks_relations(scored: ScoredSet) -> bool:
    return "" in scored.labels("relation")


def _selected(sets: Sequence[ScoredSet], parameters: Parameters) -> Selected:
    """Counts each fact's neurons from its prompts' top ones, or where t is below their floor, from dense scores."""
    names, relation, first = sets[0].derived(("relations of facts", *sets[1:]), lambda: _facts_in(sets))
    parts = [each.fact_neurons(parameters) for each in sets]
    starts = np.cumsum([0, *(len(part.floors) for part in parts[:-1])])
    is_deep = np.concatenate([part.floors for part in parts]) > np.float32(parameters.t)
    fact = np.concatenate([start + part.facts for start, part in zip(starts, parts, strict=True)])
    neuron = np.concatenate([part.neurons for part in parts])[~is_deep[fact]]
    fact = fact[~is_deep[fact]]

    space = sets[0].space
    has_column = np.full(space.size, is_deep.any())
    has_column[neuron] = True
    column = np.cumsum(has_column) - 1
    uses = _tally(relation[fact], column[neuron], (len(names), has_column.sum()))
    by_layer = _tally(fact, space.layers_of(neuron), (len(relation), space.layers))
    is_repeated = np.bincount(first)[first] > 1
    repeats = [(first[fact] * space.size + neuron)[is_repeated[fact]]]

    fits = sum(len(each.prompts) * space.size for each in sets) <= _MOST_SCORES_READ_AHEAD
    for start, scored, part in zip(starts, sets, parts, strict=True):
        held = _held_levels(scored, parameters) if fits else {}
        for place in np.flatnonzero(part.floors > np.float32(parameters.t)).tolist():
            levels = held.get(place)
            if levels is None:
                levels = scored.fact_levels(scored.fact_at(place), parameters)
            selected = levels > np.float32(parameters.t)
            by_layer[start + place] = [np.count_nonzero(layer) for layer in selected]
            uses[relation[start + place]] += selected.ravel()
            if is_repeated[start + place]:
                repeats.append(first[start + place] * space.size + np.flatnonzero(selected))
    distinct, times = np.unique(np.concatenate(repeats), return_counts=True)
    with_itself = uses.sum(1) + np.bincount(relation[distinct // space.size], times * (times - 1), len(names))
    return Selected(names, relation, by_layer.astype(float), uses[:, uses.any(0)].astype(float), first, with_itself)


def _facts_in(sets: Sequence[ScoredSet]) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """The `names`, `relation` and `first` of `Selected`.

    A fact that names no relation takes its set's name as one. Names that differ only in letter case are one relation.
    """
    digests = [each.digest() for each in sets]
    spellings = [
        digest.labels[label] or scored.name
        for scored, digest in zip(sets, digests, strict=True)
        for label in digest.first_of_facts["relation"].tolist()
    ]
    names: dict[str, str] = {}
    for spelling in dict.fromkeys(spellings):
        names.setdefault(spelling.casefold(), spelling)
    if len(names) > MOST_RELATIONS:
        raise NothingToShow(f"These sets have {len(names):,} relations, and the view takes at most {MOST_RELATIONS}.")
    places = {folded: place for place, folded in enumerate(names)}
    relation = np.array([places[spelling.casefold()] for spelling in spellings])
    hashes = np.concatenate([digest.first_of_facts["fact"] for digest in digests])
    _, firsts, same = np.unique(hashes + relation, return_index=True, return_inverse=True)
    return tuple(names.values()), relation, firsts[same]


def _held_levels(scored: ScoredSet, parameters: Parameters) -> dict[int, np.ndarray]:
    """The levels of each dense fact, by its place. They are read at once, so that no later t waits for the disk."""
    held: dict[tuple[float, bool], dict[int, np.ndarray]] = scored.derived("held levels", dict)
    chosen = (parameters.p, parameters.absolute)
    if chosen not in held:
        held.clear()  # they are large, so only the latest choice stays
        facts = enumerate(scored.facts() if scored.flags("dense").any() else ())
        dense = [(place, fact) for place, fact in facts if any(each.target.dense for each in fact)]
        held[chosen] = {place: scored.fact_levels(fact, parameters) for place, fact in dense}
    return held[chosen]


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
    largest = np.argsort(-facts, kind="stable")[:_CURVES] if len(names) > 1 else ()
    series = (
        Series.of("all", layered.sum(0) / facts.sum()),
        *(Series.of(names[at], layered[at] / facts[at]) for at in largest),
    )
    reading = (
        f"Most are in {busiest_layers(layered.sum(0))}."
        if layered.any()
        else "No fact has a neuron at this threshold and P."
    )
    return Chart("layers", "Their layers", "layer", "neurons per fact", tuple(range(layered.shape[1])), series, reading)


def _tally(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.where(bottom > 0, top / np.maximum(bottom, 1), np.nan)


VIEW = View(
    "relations",
    "Do the facts of one relation share neurons?",
    compute,
    EXAMPLES,
    uses=("t", "p", "absolute"),
    needs_prompts=False,
    about="Groups facts by their relation, and counts the neurons that two facts share within a relation and between "
    "relations. It suits large sets.",
)
