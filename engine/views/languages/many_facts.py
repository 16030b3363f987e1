"""The atlas of many facts: a matrix of languages, the controls, and overlap by layer and against t."""

from collections.abc import Iterable

import numpy as np

from kattr.engine.analysis.across_languages import LanguageOverlaps
from kattr.engine.analysis.data import Chart, Matrix, Series, Table, ViewData
from kattr.engine.analysis.headlines import AT_THESE_THRESHOLDS, has_interval, how_sure
from kattr.engine.analysis.intervals import FEWEST_FOR_INTERVAL, INTERVAL, Means, mean_of_each, means_with_gaps
from kattr.engine.analysis.language_curves import LanguageCurves
from kattr.engine.analysis.ordering import by_similarity
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.wording import busiest_layers, number, with_interval
from kattr.engine.views.languages import tables
from kattr.prompts.display import counted

OVER_FACTS = f"{INTERVAL} over facts"
_CASES = {
    "same_tokens": "fact and token",
    "other_tokens": "fact only",
    "other_fact_same_tokens": "token only",
    "other_fact_other_tokens": "answer only",
    "other_pattern": "pattern only",
    "other": "other facts",
}


def page(overlaps: LanguageOverlaps, matched: tables.LanguagePairs, against_t: LanguageCurves) -> ViewData:
    atlas = overlaps.atlas
    overall = overall_means(overlaps)
    reading = f"Where the model knows a fact in both languages, it is {with_interval(overall['known'])}."
    if not overall["known"].n:
        reading = "No fact that the model knows in both languages has an overlap to show."
    panels = (
        matrix(overlaps, "Overlap of the same fact", matched.same.value[0], reading),
        _controls(overall, overlaps.parameters),
        _by_layer(overlaps),
        _sweep(against_t, overlaps.parameters),
        matched.table(),
        matched.by_kind(),
        tables.of_facts(overlaps),
        tables.of_neurons(overlaps),
        tables.of_languages(overlaps),
    )
    prompts = sum(len(cell.prompts) for cell in atlas.cells)
    caption = f"n = {counted(len(atlas.keys), 'fact')} · {len(atlas.languages)} languages · {prompts:,} prompts"
    numbers = Table("", "", dict(zip(Means._fields, zip(*overall.values(), strict=True), strict=True)))
    summary = {"overall": dict(zip(overall, numbers.records(), strict=True))}
    return ViewData(panels, _rows(against_t), caption, summary=summary, headline=_headline(overlaps, overall))


def _headline(overlaps: LanguageOverlaps, overall: dict[str, Means]) -> tuple[str, ...]:
    if not overlaps.sizes.any():
        return (f"No fact has a neuron {AT_THESE_THRESHOLDS} ({counted(len(overlaps.atlas.keys), 'fact')}).",)
    same = overall["same"]
    sure = how_sure(counted(int(same.n), "fact"), same.low, same.high)
    others = f", other facts {number(overall['other'].value)}" if overall["other"].n else ""
    answer = (
        f"{_verdict(overall)}: a fact's overlap in two languages is {number(same.value)}{others} "
        f"({MEASURES[overlaps.parameters.measure]}; {sure})."
    )
    lead = overall["translated_beyond_relation"]
    if not lead.n:
        return answer, "No fact has both a translated answer and a control."
    ends = f"{number(lead.low)} to {number(lead.high)}; " if has_interval(lead.low) else ""
    facts = counted(int(lead.n), "fact")
    return answer, f"With a translated answer, it leads by {number(lead.value)} ({ends}{facts})."


def _verdict(overall: dict[str, Means]) -> str:
    """A fact must lead others of its relation, also with a translated answer, and others that have its answer."""
    lead = overall["beyond_relation"]
    if not has_interval(lead.low):
        return "Too few facts to judge" if overall["same"].n < FEWEST_FOR_INTERVAL else "Too few controls to judge"
    if lead.low <= 0:
        return "Not clearly language-independent"
    beyond_answer = overall["beyond_answer"]
    is_explained = has_interval(beyond_answer.low) and beyond_answer.low <= 0
    if overall["translated_beyond_relation"].low > 0 and not is_explained:
        return "Partly language-independent"
    return "Perhaps only the answer is shared"


def overall_means(overlaps: LanguageOverlaps) -> dict[str, Means]:
    """Each fact is first averaged over its pairs of languages. Each `beyond` is a difference, fact by fact."""
    atlas = overlaps.atlas
    same = overlaps.same
    alike = atlas.same_tokens
    of_relation = overlaps.other_with_pattern if atlas.by_pattern else overlaps.other
    by_fact = {
        "same": mean_of_each(same),
        "other": mean_of_each(overlaps.other),
        "known": mean_of_each(same, atlas.in_both(atlas.known)),
        "same_tokens": mean_of_each(same, alike),
        "other_tokens": mean_of_each(same, ~alike),
        "other_fact_same_tokens": mean_of_each(overlaps.other_with_answer, alike),
        "other_fact_other_tokens": mean_of_each(overlaps.other_with_answer, ~alike),
        "other_pattern": mean_of_each(overlaps.other_with_pattern),
        "beyond_relation": mean_of_each(same - of_relation),
        "translated_beyond_relation": mean_of_each(same - of_relation, ~alike),
        "beyond_answer": mean_of_each(same - overlaps.other_with_answer),
    }
    means = means_with_gaps(np.column_stack([*by_fact.values()]))
    return {name: means.at(place) for place, name in enumerate(by_fact)}


def matrix(overlaps: LanguageOverlaps, title: str, by_pair: np.ndarray, reading: str) -> Matrix:
    """A matrix of the languages' overlaps, with similar languages side by side."""
    atlas = overlaps.atlas
    values = np.full((len(atlas.languages),) * 2, np.nan)
    values[atlas.pairs] = values[atlas.pairs[::-1]] = by_pair
    order = by_similarity(values)
    names = tuple(atlas.languages[place] for place in order)
    return Matrix("matrix", title, MEASURES[overlaps.parameters.measure], names, values[np.ix_(order, order)], reading)


def _controls(overall: dict[str, Means], parameters: Parameters) -> Chart:
    shown = {label: overall[name] for name, label in _CASES.items() if overall[name].n or name != "other_pattern"}
    beyond = overall["beyond_answer"]
    others = "others of its pattern" if overall["other_pattern"].n else "other facts"
    lead = with_interval(overall["translated_beyond_relation"])
    reading = f"With a translated answer, a fact leads {others} by {lead}."
    if not overall["translated_beyond_relation"].n:
        reading = "No fact has both a translated answer and a control."
    if beyond.n:
        reading += f" A fact leads other facts that have its answer by {with_interval(beyond)}."
    return Chart(
        "controls",
        "Is it the fact, or the answer token?",
        "what two prompts share",
        f"mean {MEASURES[parameters.measure]}, by what prompts share",
        tuple(f"{label} (n={means.n})" for label, means in shown.items()),
        (Series.of_intervals(MEASURES[parameters.measure], (means[1:] for means in shown.values())),),
        reading,
        "bar",
        OVER_FACTS,
    )


def _by_layer(overlaps: LanguageOverlaps) -> Chart:
    layered = overlaps.layered
    shared = layered.shared.mean(0)
    selected = layered.selected.mean(0)
    kinds = {"same answer": means_with_gaps(layered.same_tokens), "translated": means_with_gaps(layered.translated)}
    where = f", most in {busiest_layers(shared)}" if shared.any() else ""
    return Chart(
        "layers",
        "Shared by two languages, by layer",
        "layer",
        "neurons a fact",
        tuple(range(len(shared))),
        (*_series(kinds.items()), Series.of("selected in one", selected, reference=True)),
        f"Two languages share {number(shared.sum())} of a fact's {number(selected.sum())} neurons{where}.",
        interval=OVER_FACTS,
    )


def _sweep(curves: LanguageCurves, parameters: Parameters) -> Chart:
    first, second = curves.languages
    named = [(f"{first} × {second}", curves.across.overlap)]
    if curves.within:
        named.append((f"{first} × {first}", curves.within.overlap))
    return Chart(
        "sweep",
        f"The same fact in {first} and {second}, against the threshold",
        "t",
        f"mean {MEASURES[parameters.measure]}",
        curves.thresholds,
        (*_series(named), Series.of("chance", curves.across.chance, reference=True)),
        f"{first} × {first} is of two halves of a fact's wordings." if curves.within else "The first two languages.",
        interval=OVER_FACTS,
        cursor=parameters.t,
    )


def _series(named: Iterable[tuple[str, Means]]) -> list[Series]:
    return [Series.of(name, means.value, means.low, means.high) for name, means in named]


def _rows(curves: LanguageCurves) -> Table:
    across = curves.across
    within = curves.within
    gaps = np.full(len(curves.thresholds), np.nan)
    columns = {
        "t": np.array(curves.thresholds),
        "paraphrases": within.overlap.value if within else gaps,
        "languages": across.overlap.value,
        "chance": across.chance,
        "size_a": within.size_a if within else gaps,
        "size_b": within.size_b if within else gaps,
        "size_union": across.size_a,
        "size_other": across.size_b,
    }
    return Table("rows", "Across languages and across paraphrases", columns)
