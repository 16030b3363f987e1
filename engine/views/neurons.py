"""A set's neurons as a list to inspect and pick from, and how stable they are across paraphrases."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Panel, Series, Table, ViewData
from kattr.engine.analysis.intervals import mean_of_each
from kattr.engine.analysis.neurons import neuron_table
from kattr.engine.analysis.overlap import Overlap, thresholds_for
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.engine.analysis.stability import Paraphrases
from kattr.engine.analysis.wording import number, selection_caption
from kattr.engine.views.layers import EXAMPLES
from kattr.engine.views.view import View
from kattr.prompts.display import counted

_LISTS = 3
_MOST_FACTS = 40


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    lists = [_list(each, parameters, place) for place, each in enumerate(sets[:_LISTS], 1)]
    by_fact = _by_fact(sets, parameters)
    panels: tuple[Panel, ...] = (lists[0], _stability(sets, parameters), by_fact, *lists[1:])
    return ViewData(panels, lists[0], selection_caption(sets, parameters))


def _list(scored: ScoredSet, parameters: Parameters, place: int) -> Table:
    table = neuron_table(scored, parameters)
    reading = (
        f"{counted(len(table), 'neuron')}, each with the threshold up to which it is kept, "
        f"and how many of the {len(scored.prompts):,} prompts select it."
    )
    return replace(table, key=f"neurons{place}", title=f"Neurons of {scored.name}", reading=reading, charted="level")


def _paraphrased(scored: ScoredSet) -> list[list[Scored]]:
    return scored.derived("paraphrased", lambda: [fact for fact in scored.facts() if len(fact) > 1][:_MOST_FACTS])


def _overlaps(scored: ScoredSet, thresholds: tuple[float, ...], absolute: bool) -> list[Overlap]:
    matched = scored.derived(
        ("paraphrases", absolute), lambda: [Paraphrases(fact, absolute, scored.space) for fact in _paraphrased(scored)]
    )
    return scored.derived(("stability", thresholds, absolute), lambda: [each.overlap(thresholds) for each in matched])


def _sweep(scored: ScoredSet, thresholds: tuple[float, ...], absolute: bool, chance: bool = False) -> np.ndarray:
    return scored.derived(
        ("stability curve", thresholds, absolute, chance),
        lambda: _curve(_overlaps(scored, thresholds, absolute), len(thresholds), chance),
    )


def _curve(overlaps: Sequence[Overlap], points: int, chance: bool = False) -> np.ndarray:
    """The mean over facts of the mean over pairs. A t that some pair cannot answer is a gap."""
    if not overlaps:
        return np.full(points, np.nan)
    by_fact = [mean_of_each((each.chance("jaccard") if chance else each.value("jaccard")).T) for each in overlaps]
    has_gap = np.any([np.isnan(each.expected).any(0) for each in overlaps], 0)
    return np.where(has_gap, np.nan, mean_of_each(np.array(by_fact).T))


def _stability(sets: Sequence[ScoredSet], parameters: Parameters) -> Chart:
    thresholds = thresholds_for([each.levels(parameters) for each in sets], parameters.absolute)
    series = [Series.of(each.name, _sweep(each, thresholds, parameters.absolute)) for each in sets[:5]]
    series.append(Series.of("chance", _sweep(sets[0], thresholds, parameters.absolute, chance=True), reference=True))
    here = _overlaps(sets[0], (parameters.t,), parameters.absolute)
    reading = (
        f"Two paraphrases in {sets[0].name} share {number(_curve(here, 1)[0])} of their neurons "
        f"(chance: {number(_curve(here, 1, chance=True)[0])})."
        if here
        else f"No fact in {sets[0].name} has two scored prompts."
    )
    title = "Stability across paraphrases"
    return Chart("stability", title, "t", "Jaccard", thresholds, tuple(series), reading, cursor=parameters.t)


def _by_fact(sets: Sequence[ScoredSet], parameters: Parameters) -> Table:
    rows = [
        {
            "fact": fact[0].item.fact_name,
            "prompts": len(fact),
            "stability": _curve([overlap], 1)[0],
            "per_prompt": np.mean([overlap.size_a, overlap.size_b]),
            "set": each.name,
        }
        for each in sets[:5]
        for fact, overlap in zip(_paraphrased(each), _overlaps(each, (parameters.t,), parameters.absolute), strict=True)
    ]
    formats = {"stability": ColumnFormat("stability", "bar"), "per_prompt": ColumnFormat("neurons a prompt")}
    reading = f"The mean Jaccard of two prompts' neurons, for up to {_MOST_FACTS} facts of a set."
    return Table.of_rows("facts", "Stability by fact", rows, reading, formats)


VIEW = View(
    "neurons",
    "Which neurons, and how stable are they?",
    compute,
    EXAMPLES,
    uses=("t", "p", "absolute"),
    tab="",
    about="Lists the neurons of the first three marked sets. Stability is how far two wordings of one fact select the "
    "same neurons: 1 if all, 0 if none.",
)
