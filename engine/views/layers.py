"""Figures 1-4: how scores are spread over the layers."""

from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.data import Chart, NeuronMap, Panel, Series, Table, ViewData
from kattr.engine.analysis.headlines import AT_THESE_THRESHOLDS, NO_INTERVAL, named
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet, layer_statistics
from kattr.engine.analysis.wording import busiest_layers, number, score_label, selection_caption
from kattr.engine.records.space import neuron_name
from kattr.engine.views.view import View
from kattr.prompts.display import counted

STATISTICS = {"mean": "Mean", "std": "Standard deviation", "max": "Maximum"}
EXAMPLES = ("france-en", "germany-en", "windows-en")
_MAPS = 4
_NAMED = 3  # sets, in the headline


def profile(scored: ScoredSet, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """The layer statistics averaged over prompts, and their standard deviation across prompts: [3, layers]."""

    def compute() -> tuple[np.ndarray, np.ndarray]:
        statistics = layer_statistics([each.target for each in scored.prompts], parameters)
        return statistics.mean(0), statistics.std(0)

    return scored.derived(("profile", parameters.per_probability), compute)


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    charts = [statistic_chart(sets, parameters, name) for name in ("max", "mean", "std")]
    maps = [_map(each, parameters, place) for place, each in enumerate(sets[:_MAPS], 1)]
    panels: tuple[Panel, ...] = (selected_by_layer(sets, parameters), *charts, *maps)
    headline = [where_neurons_sit(sets[0], parameters)]
    if others := [_in_brief(each, parameters) for each in sets[1:_NAMED]]:
        headline.append(f"{'; '.join(others)}.")
    return ViewData(panels, _rows(sets, parameters), selection_caption(sets, parameters), headline=tuple(headline))


def neurons_by_layer(scored: ScoredSet, parameters: Parameters) -> np.ndarray:
    return scored.levels(parameters).at(parameters.t).sum(1)


def where_neurons_sit(scored: ScoredSet, parameters: Parameters) -> str:
    counts = neurons_by_layer(scored, parameters)
    prompts = counted(len(scored.prompts), "prompt")
    if not counts.any():
        return f"{named(scored.name)} has no neuron {AT_THESE_THRESHOLDS} ({prompts})."
    neurons = counted(int(counts.sum()), "neuron")
    return f"{named(scored.name)} has {neurons}, most in {busiest_layers(counts)} ({prompts}, {NO_INTERVAL})."


def _in_brief(scored: ScoredSet, parameters: Parameters) -> str:
    counts = neurons_by_layer(scored, parameters)
    if not counts.any():
        return f"{named(scored.name)} has none"
    return f"{named(scored.name)} has {counts.sum():,}, most in {busiest_layers(counts)}"


def statistic_chart(sets: Sequence[ScoredSet], parameters: Parameters, name: str) -> Chart:
    series = []
    for each in sets:
        average, spread = (values[list(STATISTICS).index(name)] for values in profile(each, parameters))
        series.append(Series.of(each.name, average, average - spread, average + spread))
    first = np.array(series[0].y)
    return Chart(
        name,
        f"{STATISTICS[name]} by layer",
        "layer",
        f"{name} {score_label(parameters)}",
        tuple(range(len(first))),
        tuple(series),
        f"{sets[0].name} is highest in layer {first.argmax()} ({number(first.max())}) "
        f"and lowest in {first.argmin()} ({number(first.min())}).",
        interval="± 1 s.d. across prompts",
    )


def selected_by_layer(sets: Sequence[ScoredSet], parameters: Parameters) -> Chart:
    counts = [neurons_by_layer(each, parameters) for each in sets]
    series = tuple(Series.of(each.name, count) for each, count in zip(sets, counts, strict=True))
    layers = tuple(range(len(counts[0])))
    reading = f"Counts the neurons that pass {AT_THESE_THRESHOLDS}."
    return Chart("selected", "Selected neurons by layer", "layer", "neurons", layers, series, reading, "bar")


def _map(scored: ScoredSet, parameters: Parameters, place: int) -> NeuronMap:
    levels = scored.levels(parameters)
    layers, indices = levels.ranked(parameters.t)
    reading = _where(scored.name, np.bincount(layers))
    if len(layers):
        reading += f" The strongest is {neuron_name((layers[0], indices[0]))}."
    title = f"Top neurons of {scored.name}"
    values = levels.values[layers, indices]
    return NeuronMap(f"map{place}", title, "level", scored.space, layers, indices, values, reading)


def _where(name: str, counts: np.ndarray) -> str:
    if not counts.sum():
        return f"{name} has no neuron at this threshold and P."
    return f"{name} has {counted(int(counts.sum()), 'neuron')}, most in {busiest_layers(counts)}."


def _rows(sets: Sequence[ScoredSet], parameters: Parameters) -> Table:
    layers = sets[0].space.layers
    averages, spreads = (np.hstack(values) for values in zip(*(profile(s, parameters) for s in sets), strict=True))
    columns = {
        "set": [each.name for each in sets for _ in range(layers)],
        "layer": np.tile(np.arange(layers), len(sets)),
        **dict(zip(STATISTICS, averages, strict=True)),
        **{f"{name}_spread": values for name, values in zip(STATISTICS, spreads, strict=True)},
        "n": np.repeat([len(each.prompts) for each in sets], layers),
    }
    return Table("rows", "Layer statistics", columns)


VIEW = View(
    "layers",
    "Which layers carry a fact?",
    compute,
    EXAMPLES,
    uses=("t", "p", "absolute", "per_probability"),
    about="The first chart counts each marked set's neurons in each layer. The next ones show the highest score of a "
    "layer, its mean and its spread, and the maps place every neuron.",
)
