"""Figures 8-9: the first set's one fact in several languages and wordings, with controls for a shared answer token."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kattr.engine.analysis import overlap
from kattr.engine.analysis.data import Chart, ColumnFormat, Series, Table, ViewData
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.wording import busiest_layers, listed, number
from kattr.engine.views.languages.first_fact import headline
from kattr.engine.views.languages.roles import Group, Roles, have_one_answer
from kattr.engine.views.overlap import overlap_curve, pair_matrix, shared_of

_PAPERS_THRESHOLDS = (0.1, 0.25, 0.5)
_CASES = {
    (True, True): "same fact, same answer",
    (True, False): "same fact, other answer",
    (False, True): "other fact, same answer",
    (False, False): "other fact, other answer",
}


def page(roles: Roles, parameters: Parameters) -> ViewData:
    base = roles.union.name
    other = roles.translations[0].name
    first, second, union, translated = (
        each.levels(parameters) for each in (*roles.paraphrases, roles.union, roles.translations[0])
    )
    within, across = (overlap.by_layer(a, b, parameters.t).summed() for a, b in ((first, second), (union, translated)))
    measure = parameters.measure
    curves = [(f"{other} × both {base}", union, translated), (f"{base} × {base}", first, second)]
    against_t = overlap_curve("Across languages and across paraphrases", curves, parameters)
    languages_curve, wordings_curve, chance = against_t.series
    labelled = (
        replace(languages_curve, label=f"{base} × {other}"),
        replace(wordings_curve, label=f"two wordings in {base}"),
        chance,
    )
    reading = (
        f"{base} and {other} share {shared_of(across)}. Two sets of wordings in {base} overlap by "
        f"{number(within.value(measure))}, with {shared_of(within)}."
    )
    against_t = replace(against_t, series=labelled, reading=reading)
    languages = [roles.union, *roles.translations]
    levels = [each.levels(parameters) for each in languages]
    matrix = pair_matrix("One fact in each language", [each.name for each in languages], levels, parameters)
    listing = _pair_listing([group for group in roles.groups if group.language in (base, other)], parameters)
    panels = (
        against_t,
        _by_layer(roles, parameters),
        matrix,
        _controls(listing, f"{base} × {other}", parameters),
        listing,
    )

    thresholds = overlap.thresholds_for([union, translated], parameters.absolute)
    inner, outer = (overlap.against_t(a, b, thresholds).summed() for a, b in ((first, second), (union, translated)))
    values = {"paraphrases": inner.value(measure), "languages": outer.value(measure), "chance": outer.chance(measure)}
    sizes = {"size_a": inner.size_a, "size_b": inner.size_b, "size_union": outer.size_a, "size_other": outer.size_b}
    counts = " + ".join(str(len(each.prompts)) for each in roles.paraphrases)
    caption = f"n = {counts} prompts in {base}, and {len(roles.translations[0].prompts)} in {other}"
    rows = Table("rows", against_t.title, {"t": thresholds, **values, **sizes})
    unknown = listed(each.name for each in languages if not each.known().prompts)
    notes = (f"The model gets every prompt in {unknown} wrong, so overlaps there say little.",) if unknown else ()
    return ViewData(panels, rows, caption, notes, headline=headline(roles, parameters))


def _by_layer(roles: Roles, parameters: Parameters) -> Chart:
    union = roles.union.levels(parameters)
    translated = roles.translations[0].levels(parameters)
    papers = [t for t in _PAPERS_THRESHOLDS if not parameters.absolute and t >= max(union.floor, translated.floor)]
    thresholds = sorted({parameters.t, *papers})
    shared = {t: overlap.by_layer(union, translated, t).shared for t in thresholds}
    here = shared[parameters.t]
    return Chart(
        "layers",
        f"Shared by {roles.translations[0].name} and {roles.union.name}, by layer",
        "layer",
        "neurons",
        tuple(range(len(here))),
        tuple(Series.of(f"t = {t:g}", counts) for t, counts in shared.items()),
        f"{here.sum():,} shared at t = {parameters.t:g}"
        + (f", most in {busiest_layers(here)}." if here.any() else "."),
    )


def _pair_listing(groups: Sequence[Group], parameters: Parameters) -> Table:
    """Each group in the first language against each in the second. More languages would confound the cases."""
    counts = overlap.all_pairs([group.scored.levels(parameters) for group in groups], parameters.t)
    values = counts.value(parameters.measure)
    rows = [
        {"a": a.scored.name, "b": b.scored.name, "overlap": values[row, column]}
        | {"case": _CASES[a.same_fact(b), have_one_answer(a.scored, b.scored)], "shared": counts.shared[row, column]}
        for (row, a), (column, b) in itertools.product(enumerate(groups), repeat=2)
        if a.language == groups[0].language and b.language != a.language
    ]
    rows.sort(key=lambda row: list(_CASES.values()).index(row["case"]))
    formats = {
        "a": ColumnFormat("set"),
        "b": ColumnFormat("other set"),
        "overlap": ColumnFormat(MEASURES[parameters.measure], "bar"),
    }
    reading = f"The {MEASURES[parameters.measure]} of single sets. The headline takes a language's sets together."
    return Table.of_rows("pairs", "The pairs behind the controls", rows, reading, formats)


def _controls(listing: Table, languages: str, parameters: Parameters) -> Chart:
    values = np.array(listing.columns["overlap"], float)
    cases = np.array(listing.columns["case"])
    groups = {case: values[(cases == case) & ~np.isnan(values)] for case in _CASES.values()}
    means = [group.mean() if len(group) else np.nan for group in groups.values()]
    shares = ("the fact and its answer", "the fact alone", "the answer token alone", "neither")
    given = [f"{what} {number(mean)}" for what, mean in zip(shares, means, strict=True) if not np.isnan(mean)]
    reading = f"Means over pairs of single sets, of any fact, that share: {', '.join(given)}."
    if not given:
        reading = "No pair of sets has a neuron to compare."
    return Chart(
        "controls",
        "Is it the fact, or the answer token?",
        "pairs of sets",
        f"mean {MEASURES[parameters.measure]}, {languages}",
        tuple(f"{case} (n={len(group)})" for case, group in groups.items()),
        (Series.of(MEASURES[parameters.measure], means),),
        reading,
        "bar",
    )
