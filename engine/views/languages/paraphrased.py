"""Figures 8-9: the first set's one fact in several languages and wordings, with controls for a shared answer token."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kattr.engine.analysis import overlap
from kattr.engine.analysis.atlas import Key, Wordings
from kattr.engine.analysis.data import Chart, ColumnFormat, Series, Table, ViewData
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.engine.analysis.wording import busiest_layers, listed, number
from kattr.engine.views.overlap import overlap_curve, pair_matrix

_PAPERS_THRESHOLDS = (0.1, 0.25, 0.5)
_CASES = {
    (True, True): "same fact, same answer",
    (True, False): "same fact, other answer",
    (False, True): "other fact, same answer",
    (False, False): "other fact, other answer",
}


@dataclass(frozen=True)
class Group:
    """The prompts of one set for one fact in one language."""

    scored: ScoredSet
    language: str
    fact: Key
    named: bool  # whether every prompt names its fact
    answers: frozenset[tuple[str, ...]]

    def same_fact(self, other: "Group") -> bool:
        return self.fact == other.fact


@dataclass(frozen=True)
class Roles:
    groups: list[Group]
    paraphrases: tuple[ScoredSet, ScoredSet]
    union: ScoredSet
    translations: list[ScoredSet]  # one for each other language


def grouped(sets: Sequence[ScoredSet]) -> tuple[list[Group], tuple[str, ...]]:
    """Groups the prompts. If no `fact` field says which group translates the first, a note says what was assumed."""
    groups = [group for each in sets for group in _groups_of(each)]
    base = groups[0]
    assumed = []
    # Subjects and answers are translated too, so only a `fact` field can match facts across languages.
    for first_of in {group.language: group for group in reversed(groups)}.values():
        if first_of.language != base.language and not (first_of.named and base.named):
            assumed.append(first_of.scored.name)
            alike = (group.language == first_of.language and group.same_fact(first_of) for group in groups)
            groups = [
                replace(group, fact=base.fact if same else _apart(group, first_of.language))
                for group, same in zip(groups, alike, strict=True)
            ]
    notes = (f"With no 'fact' field, took {listed(assumed[::-1])} to translate {base.scored.name}.",) if assumed else ()
    return groups, notes


def wordings_of(groups: Sequence[Group]) -> Wordings:
    wordings: dict[tuple[Key, str], list[Scored]] = defaultdict(list)
    for group in groups:
        wordings[group.fact, group.language] += group.scored.prompts
    return wordings


def roles_of(groups: list[Group]) -> Roles | None:
    """The first group gives the fact and the base language. None unless it has a paraphrase and a translation."""
    base = groups[0]
    by_language = defaultdict(list)
    for group in filter(base.same_fact, groups):
        by_language[group.language].append(group.scored)
    own = by_language.pop(base.language)
    if not by_language or sum(len(each.prompts) for each in own) < 2:
        return None
    first, second = own[:2] if len(own) > 1 else (own[0].part("", own[0].prompts[half::2]) for half in (0, 1))
    translations = [_pooled(language, parts) for language, parts in by_language.items()]
    return Roles(groups, (first, second), _pooled(base.language, [first, second]), translations)


def page(roles: Roles, parameters: Parameters) -> ViewData:
    base = roles.union.name
    other = roles.translations[0].name
    first, second, union, translated = (
        each.levels(parameters) for each in (*roles.paraphrases, roles.union, roles.translations[0])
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
    return ViewData(panels, Table("rows", against_t.title, {"t": thresholds, **values, **sizes}), caption)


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
        | {"case": _CASES[a.same_fact(b), _mostly_equal(a.answers, b.answers)], "shared": counts.shared[row, column]}
        for (row, a), (column, b) in itertools.product(enumerate(groups), repeat=2)
        if a.language == groups[0].language and b.language != a.language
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


def _groups_of(scored: ScoredSet) -> list[Group]:
    parts = defaultdict(list)
    for each in scored.prompts:
        parts[each.item.language.casefold(), each.item.fact_key_in(scored.kind)].append(each)
    several_languages, several_facts = (len(set(values)) > 1 for values in zip(*parts, strict=True))
    groups = []
    for (language, fact), prompts in parts.items():
        words = [scored.name]
        if several_languages:
            words.append(language)
        if several_facts:
            words.append(prompts[0].item.fact_name)
        own = scored if len(parts) == 1 else scored.part(" ".join(words), prompts)
        answers = frozenset(each.target.tokens for each in prompts)
        groups.append(Group(own, language, fact, all(each.item.fact for each in prompts), answers))
    return groups


def _apart(group: Group, language: str) -> Key:
    """Keys a fact in that language so that it matches none in another, even if their answers are spelled alike."""
    return (language, *group.fact) if group.language == language else group.fact


def _pooled(name: str, parts: Sequence[ScoredSet]) -> ScoredSet:
    return parts[0].part(name, [each for part in parts for each in part.prompts])


def _mostly_equal(a: frozenset[tuple[str, ...]], b: frozenset[tuple[str, ...]]) -> bool:
    return 2 * len(a & b) > min(len(a), len(b))
