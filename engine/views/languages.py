"""Figures 8-9: one fact in several languages, with controls for a shared answer token."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kattr.engine.analysis import overlap
from kattr.engine.analysis.data import Chart, ColumnFormat, Series, Table, ViewData
from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import busiest_layers, listed, number
from kattr.engine.views.overlap import overlap_curve, pair_matrix
from kattr.engine.views.view import View

EXAMPLES = (
    "france-en",
    "france-en-2",
    *(f"france-{language}" for language in ("fr", "de", "es", "it", "nl", "ru", "he", "zh")),
    "england-en",
    "england-fr",
    "louvre-fr",
)
_PAPERS_THRESHOLDS = (0.1, 0.25, 0.5)
_CASES = {
    (True, True): "same fact, same answer",
    (True, False): "same fact, other answer",
    (False, True): "other fact, same answer",
    (False, False): "other fact, other answer",
}


@dataclass(frozen=True)
class Group:
    """The prompts of one set in one language."""

    scored: ScoredSet
    language: str
    facts: frozenset[tuple[str, ...]]
    named: bool  # whether every prompt names its fact
    answers: frozenset[tuple[str, ...]]

    def same_fact(self, other: "Group") -> bool:
        return _mostly_equal(self.facts, other.facts)


@dataclass(frozen=True)
class Roles:
    groups: list[Group]
    paraphrases: tuple[ScoredSet, ScoredSet]
    union: ScoredSet
    translations: list[ScoredSet]  # one for each other language
    notes: tuple[str, ...]


def roles(sets: Sequence[ScoredSet]) -> Roles:
    """The first set gives the fact and the base language."""
    groups = [group for each in sets for group in _by_language(each)]
    if unlabelled := [group.scored.name for group in groups if not group.language]:
        raise NothingToShow(f"This view needs a 'language' for each prompt, and {unlabelled[0]} lacks some.")
    base = groups[0]
    assumed = []
    # Subjects and answers are translated too, so only a `fact` field can match facts across languages.
    for first_of in {group.language: group for group in reversed(groups)}.values():
        if first_of.language != base.language and not (first_of.named and base.named):
            assumed.append(first_of.scored.name)
            alike = (group.language == first_of.language and group.same_fact(first_of) for group in groups)
            groups = [
                replace(group, facts=base.facts if same else _apart(group, first_of.language))
                for group, same in zip(groups, alike, strict=True)
            ]
    notes = (f"With no 'fact' field, took {listed(assumed[::-1])} to translate {base.scored.name}.",) if assumed else ()
    by_language = defaultdict(list)
    for group in filter(base.same_fact, groups):
        by_language[group.language].append(group.scored)
    own = by_language.pop(base.language)
    if not by_language:
        raise NothingToShow(f"This view needs the fact of {sets[0].name} in another language.")
    if len(own) > 1:
        first, second = own[:2]
    elif any(len(fact) > 1 for fact in own[0].facts()):
        first, second = (own[0].part("", [p for fact in own[0].facts() for p in fact[half::2]]) for half in (0, 1))
    else:
        raise NothingToShow(f"This view needs at least two paraphrases in {own[0].name}.")
    translations = [_pooled(language, parts) for language, parts in by_language.items()]
    return Roles(groups, (first, second), _pooled(base.language, [first, second]), translations, notes)


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    cast = sets[0].derived(("languages", *sets[1:]), lambda: roles(sets))
    base = cast.union.name
    other = cast.translations[0].name
    first, second, union, translated = (
        each.levels(parameters) for each in (*cast.paraphrases, cast.union, cast.translations[0])
    )
    within, across = (overlap.by_layer(a, b, parameters.t).summed() for a, b in ((first, second), (union, translated)))
    measure = parameters.measure
    curves = [(f"{other} × both {base}", union, translated), (f"{base} × {base}", first, second)]
    against_t = replace(
        overlap_curve("Across languages and across paraphrases", curves, parameters),
        reading=f"{other} × {base}: {number(across.value(measure))} ({across.shared:,} shared of {across.size_b:,} and "
        f"{across.size_a:,}). {base} × {base}: {number(within.value(measure))} "
        f"({within.shared:,} of {within.size_a:,} and {within.size_b:,}).",
    )
    languages = [cast.union, *cast.translations]
    levels = [each.levels(parameters) for each in languages]
    matrix = pair_matrix("One fact in each language", [each.name for each in languages], levels, parameters)
    listing = _pair_listing([group for group in cast.groups if group.language in (base, other)], parameters)
    panels = (
        against_t,
        _by_layer(cast, parameters),
        matrix,
        _controls(listing, f"{base} × {other}", parameters),
        listing,
    )

    thresholds = overlap.thresholds_for([union, translated], parameters.absolute)
    inner, outer = (overlap.against_t(a, b, thresholds).summed() for a, b in ((first, second), (union, translated)))
    values = {"paraphrases": inner.value(measure), "languages": outer.value(measure), "chance": outer.chance(measure)}
    sizes = {"size_a": inner.size_a, "size_b": inner.size_b, "size_union": outer.size_a, "size_other": outer.size_b}
    counts = " + ".join(str(len(each.prompts)) for each in cast.paraphrases)
    caption = f"n = {counts} prompts in {base}, and {len(cast.translations[0].prompts)} in {other}"
    return ViewData(panels, Table("rows", against_t.title, {"t": thresholds, **values, **sizes}), caption, cast.notes)


def _by_layer(cast: Roles, parameters: Parameters) -> Chart:
    union = cast.union.levels(parameters)
    translated = cast.translations[0].levels(parameters)
    papers = [t for t in _PAPERS_THRESHOLDS if not parameters.absolute and t >= max(union.floor, translated.floor)]
    thresholds = sorted({parameters.t, *papers})
    shared = {t: overlap.by_layer(union, translated, t).shared for t in thresholds}
    here = shared[parameters.t]
    return Chart(
        "layers",
        f"Shared by {cast.translations[0].name} and {cast.union.name}, by layer",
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
        | {"case": _CASES[a.same_fact(b), _mostly_equal(a.answers, b.answers)], "shared": counts.shared[row, column]}
        for (row, a), (column, b) in itertools.product(enumerate(groups), repeat=2)
        if a.language == groups[0].language != b.language
    ]
    rows.sort(key=lambda row: list(_CASES.values()).index(row["case"]))
    formats = {
        "a": ColumnFormat("set"),
        "b": ColumnFormat("other set"),
        "overlap": ColumnFormat(MEASURES[parameters.measure], "bar"),
    }
    reading = f"Overlap is {MEASURES[parameters.measure]}."
    return Table.of_rows("pairs", "The pairs behind the controls", rows, reading, formats)


def _controls(listing: Table, languages: str, parameters: Parameters) -> Chart:
    values = np.array(listing.columns["overlap"], float)
    cases = np.array(listing.columns["case"])
    groups = {case: values[(cases == case) & ~np.isnan(values)] for case in _CASES.values()}
    means = [group.mean() if len(group) else np.nan for group in groups.values()]
    _, fact, token, neither = map(number, means)
    reading = f"The fact alone gives {fact}, the answer token alone {token}, neither {neither}."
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


def _by_language(scored: ScoredSet) -> list[Group]:
    parts = defaultdict(list)
    for each in scored.prompts:
        parts[each.item.language.casefold()].append(each)
    return [
        Group(
            scored if len(parts) == 1 else scored.part(f"{scored.name} {language}", prompts),
            language,
            frozenset(each.item.fact_key for each in prompts),
            all(each.item.fact for each in prompts),
            frozenset(each.target.tokens for each in prompts),
        )
        for language, prompts in parts.items()
    ]


def _apart(group: Group, language: str) -> frozenset[tuple[str, ...]]:
    """Facts in that language which can match none in another, even if their answers are spelled alike."""
    return frozenset((language, *fact) for fact in group.facts) if group.language == language else group.facts


def _pooled(name: str, parts: Sequence[ScoredSet]) -> ScoredSet:
    return parts[0].part(name, [each for part in parts for each in part.prompts])


def _mostly_equal(a: frozenset[tuple[str, ...]], b: frozenset[tuple[str, ...]]) -> bool:
    return 2 * len(a & b) > min(len(a), len(b))


VIEW = View(
    "languages",
    "Does a fact use the same neurons in every language?",
    compute,
    EXAMPLES,
    ("t", "p", "absolute", "measure"),
    group="Languages",
    about="Set A gives the fact and the first language. Its overlap with a translation is set beside its overlap with "
    "a paraphrase, and beside other facts that have the same answer.",
)
