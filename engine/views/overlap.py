"""Figures 5-7: the neurons that two facts share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kattr.engine.analysis import overlap
from kattr.engine.analysis.between_facts import FactOverlap, compare_facts
from kattr.engine.analysis.data import Chart, ColumnFormat, Matrix, Panel, Series, Table, ViewData
from kattr.engine.analysis.headlines import AT_THESE_THRESHOLDS, NO_INTERVAL, how_sure, named
from kattr.engine.analysis.intervals import INTERVAL
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.selection import Levels
from kattr.engine.analysis.wording import busiest_layers, listed, number, selection_caption
from kattr.engine.views.layers import EXAMPLES
from kattr.engine.views.view import View
from kattr.prompts.display import counted

_CURVES = 5


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    levels = [each.levels(parameters) for each in sets]
    first = sets[0]
    others = sets[1 : 1 + _CURVES]
    pairs = [(f"× {each.name}", levels[0], each.levels(parameters)) for each in others]
    counts = [overlap.by_layer(a, b, parameters.t).summed() for _, a, b in pairs]
    curve = overlap_curve(f"Overlap of {first.name} against the threshold", pairs, parameters)
    panels: list[Panel] = [
        curve,
        _shared_by_layer(first.name, pairs, parameters),
        _neuron_list(sets[0], sets[1], parameters),
    ]
    if len(sets) > 2:
        panels.append(pair_matrix("Overlap of all pairs", [each.name for each in sets], levels, parameters))
    summary = {}
    if compared := compare_facts(sets[0], sets[1], parameters):
        panels.insert(0, _by_fact(compared, sets[0].name, sets[1].name, parameters))
        summary["by_fact"] = Table.of_rows("", "", [each._asdict() for each in compared]).records()
    else:
        panels[0] = replace(curve, reading=_each_curve([name for name, _, _ in pairs], counts, parameters))
    headline: tuple[str, ...]
    if compared and counts[0].size_a and counts[0].size_b:
        headline = _headline_by_fact(sets, compared, parameters)
    else:
        headline = _pooled_headline(sets, counts)
    rows = _rows(levels[0], levels[1], parameters)
    return ViewData(tuple(panels), rows, selection_caption(sets, parameters), summary=summary, headline=headline)


def _pooled_headline(sets: Sequence[ScoredSet], counts: Sequence[overlap.Overlap]) -> tuple[str, ...]:
    """`counts` sets the first set against each of the next."""
    a, b = (named(each.name) for each in sets[:2])
    sample = f"{len(sets[0].prompts):,} and {len(sets[1].prompts):,} prompts"
    here = counts[0]
    if not (here.size_a and here.size_b):
        return (f"{b if here.size_a else a} has no neuron {AT_THESE_THRESHOLDS}, so none is shared ({sample}).",)
    answer = f"{a} and {b} share {shared_of(here)} ({by_chance(here)}; {sample}, {NO_INTERVAL})."
    if len(counts) == 1:
        return answer, "Unrelated facts may share neurons too, and no third set shows how many."
    return answer, f"{a} and {named(sets[2].name)} share {shared_of(counts[1])}."


def shared_of(counts: overlap.Overlap) -> str:
    return f"{counts.shared:,} of their {counts.size_a:,} and {counts.size_b:,} neurons"


def by_chance(counts: overlap.Overlap) -> str:
    return f"{number(counts.expected)} by chance"


def _headline_by_fact(
    sets: Sequence[ScoredSet], compared: Sequence[FactOverlap], parameters: Parameters
) -> tuple[str, str]:
    found = {each.facts: each for each in compared}
    between = found["between"]
    a, b = (named(each.name) for each in sets[:2])
    sure = how_sure(counted(between.n, "fact"), between.low, between.high)
    answer = (
        f"A fact of {a} and another of {b} overlap by {number(between.overlap)} "
        f"({MEASURES[parameters.measure]}; {sure})."
    )
    if same := found.get("same"):
        sure = how_sure(counted(same.n, "fact"), same.low, same.high)
        return answer, f"One fact in both: {number(same.overlap)} ({sure})."
    first, second = (number(found[name].overlap) for name in ("within_a", "within_b"))
    return answer, f"Two facts of the first overlap by {first}, and two of the second by {second}."


def _each_curve(names: Sequence[str], counts: Sequence[overlap.Overlap], parameters: Parameters) -> str:
    measure = parameters.measure
    values = listed(f"{name} {number(each.value(measure))}" for name, each in zip(names, counts, strict=True))
    return f"At this threshold ({MEASURES[measure]}): {values}."


def overlap_curve(title: str, pairs: Sequence[tuple[str, Levels, Levels]], parameters: Parameters) -> Chart:
    """One curve for each named pair, and the first pair's chance level."""
    measure = parameters.measure
    _, first_a, first_b = pairs[0]
    thresholds = overlap.thresholds_for([first_a, first_b], parameters.absolute)
    overlaps = [overlap.against_t(a, b, thresholds).summed() for _, a, b in pairs]
    series = [Series.of(name, each.value(measure)) for (name, _, _), each in zip(pairs, overlaps, strict=True)]
    series.append(Series.of("chance", overlaps[0].chance(measure), reference=True))
    here = overlap.by_layer(first_a, first_b, parameters.t).summed()
    reading = f"{_share(here)}: {MEASURES[measure]} {number(here.value(measure))}."
    return Chart("sweep", title, "t", MEASURES[measure], thresholds, tuple(series), reading, cursor=parameters.t)


def pair_matrix(title: str, names: Sequence[str], levels: Sequence[Levels], parameters: Parameters) -> Matrix:
    counts = overlap.all_pairs(levels, parameters.t)
    values = counts.value(parameters.measure)
    between = np.nan_to_num(np.triu(values, 1))
    a, b = np.unravel_index(between.argmax(), between.shape)
    closest = f"Closest: {names[a]} and {names[b]} ({number(between.max())})."
    reading = closest if between.max() else "No two share a neuron at this threshold and P."
    if empty := [name for name, size in zip(names, counts.size_a[:, 0], strict=True) if not size]:
        reading += f" No neurons: {listed(empty)}."
    return Matrix("matrix", title, MEASURES[parameters.measure], tuple(names), values, reading)


def _by_fact(compared: Sequence[FactOverlap], a: str, b: str, parameters: Parameters) -> Chart:
    labels = {
        "same": "one fact in both",
        "between": "a fact of each",
        "within_a": f"two of {a}",
        "within_b": f"two of {b}",
    }
    measure = MEASURES[parameters.measure]
    return Chart(
        "facts",
        "Overlap of single facts",
        "facts",
        f"mean {measure}",
        tuple(f"{labels[each.facts]} (n={each.n})" for each in compared),
        (Series.of_intervals(measure, (each[2:] for each in compared)),),
        "This chart takes facts one by one. The others pool each set's facts.",
        "bar",
        f"{INTERVAL} over facts",
    )


def _shared_by_layer(name: str, pairs: Sequence[tuple[str, Levels, Levels]], parameters: Parameters) -> Chart:
    layered = [overlap.by_layer(a, b, parameters.t) for _, a, b in pairs]
    series = tuple(Series.of(pair[0], each.shared) for pair, each in zip(pairs, layered, strict=True))
    shared = layered[0].shared
    reading = _share(layered[0].summed()) + (f", most in {busiest_layers(shared)}." if shared.any() else ".")
    layers = tuple(range(len(shared)))
    return Chart("layers", f"Shared with {name}, by layer", "layer", "neurons", layers, series, reading, "bar")


def _share(counts: overlap.Overlap) -> str:
    return (
        f"{counts.shared:,} shared of {counts.size_a:,} and {counts.size_b:,} neurons "
        f"(chance {number(round(float(counts.expected), 2))})"
    )


def _neuron_list(a: ScoredSet, b: ScoredSet, parameters: Parameters) -> Table:
    levels_a = a.levels(parameters)
    levels_b = b.levels(parameters)
    layers, indices = (levels_a | levels_b).ranked(parameters.t)
    in_a, in_b = (levels.at(parameters.t)[layers, indices] for levels in (levels_a, levels_b))
    role = np.where(in_a & in_b, 0, np.where(in_a, 1, 2))
    order = np.argsort(role, kind="stable")
    layers = layers[order]
    indices = indices[order]
    columns = {
        "layer": layers,
        "index": indices,
        "used_by": np.array(["both", a.name, b.name], object)[role[order]],
        "level_a": levels_a.known(layers, indices),
        "level_b": levels_b.known(layers, indices),
    }
    formats = {
        "used_by": ColumnFormat("used by"),
        "level_a": ColumnFormat(a.name, "bar"),
        "level_b": ColumnFormat(b.name, "bar"),
    }
    both, only_a, only_b = np.bincount(role, minlength=3)
    reading = f"{both:,} shared (relational); {only_a:,} only in {a.name}, {only_b:,} only in {b.name}."
    reading += " A set keeps a neuron up to the threshold shown."
    return Table("neurons", "Shared and fact-specific neurons", columns, reading, formats)


def _rows(a: Levels, b: Levels, parameters: Parameters) -> Table:
    thresholds = overlap.thresholds_for([a, b], parameters.absolute)
    counts = overlap.against_t(a, b, thresholds).summed()
    sizes = {"size_a": counts.size_a, "size_b": counts.size_b}
    measures = {"shared": counts.shared, "jaccard": counts.value("jaccard"), "smaller": counts.value("smaller")}
    chance = {"chance_shared": counts.expected, "chance_jaccard": counts.chance("jaccard")}
    return Table("rows", "Overlap of the first two sets", {"t": thresholds, **sizes, **measures, **chance})


VIEW = View(
    "overlap",
    "Which neurons do two facts share?",
    compute,
    EXAMPLES,
    uses=("t", "p", "absolute", "measure"),
    fewest_sets=2,
    control="windows-en",
    about="Compares set A's neurons with each other marked set's. Facts of one relation should share more than "
    "unrelated facts do, and than chance.",
)
