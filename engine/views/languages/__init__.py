"""Figures 8-9: whether a fact uses the same neurons in every language."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kattr.engine.analysis.across_languages import LanguageOverlaps
from kattr.engine.analysis.atlas import Atlas, wordings_in
from kattr.engine.analysis.data import ViewData
from kattr.engine.analysis.language_curves import curves
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.views.languages import many_facts, one_fact, paraphrased, tables
from kattr.engine.views.languages.roles import Roles, grouped, roles_of, wordings_of
from kattr.engine.views.view import View, on_knowing_in_a_chat

EXAMPLES = (
    "france-en",
    "france-en-2",
    *(f"france-{language}" for language in ("fr", "de", "es", "it", "nl", "ru", "he", "zh")),
    "england-en",
    "england-fr",
    "louvre-fr",
)
_MOST_GROUPS = 200  # each takes the memory of all its scores
_BY_SPELLING = "With no 'fact' field, facts match only where their subject, relation and answer are spelled alike."


@dataclass(frozen=True)
class _Layout:
    atlas: Atlas
    roles: Roles | None  # if the first set is of one fact, which is then shown as in the paper
    notes: tuple[str, ...]


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    layout = sets[0].derived(("languages", *sets[1:]), lambda: _laid_out(sets))
    overlaps = LanguageOverlaps(layout.atlas, parameters)
    matched = tables.LanguagePairs(overlaps)
    if layout.roles and not parameters.fact:
        data = paraphrased.page(layout.roles, parameters)
        data = replace(data, panels=(*data.panels, matched.table()))
    elif parameters.fact:
        data = one_fact.page(overlaps)
    else:
        choices = (layout.atlas, parameters.p, parameters.absolute, parameters.measure)
        against_t = sets[0].derived(choices, lambda: curves(layout.atlas, parameters))
        data = many_facts.page(overlaps, matched, against_t)
    notes = (*layout.notes, *([] if parameters.known_only else on_knowing_in_a_chat(sets)))
    return replace(data, notes=notes, summary={**data.summary, "matched": matched.records()})


def _laid_out(sets: Sequence[ScoredSet]) -> _Layout:
    wordings = wordings_in(sets)
    facts = Counter(language for _, language in wordings_in([sets[0].whole or sets[0]]))
    if max(facts.values()) == 1 and len(wordings) <= _MOST_GROUPS:
        groups, assumed = grouped(sets)
        roles = roles_of(groups)
        atlas = Atlas(sets[0], wordings_of(groups))
        return _Layout(atlas, roles, assumed if roles else (*assumed, *atlas.notes))
    atlas = Atlas(sets[0], wordings)
    return _Layout(
        atlas, None, atlas.notes if all(item.fact for item in atlas.firsts) else (_BY_SPELLING, *atlas.notes)
    )


VIEW = View(
    "languages",
    "Does a fact use the same neurons in every language?",
    compute,
    EXAMPLES,
    ("t", "p", "absolute", "measure", "fact"),
    tab="Languages",
    needs_languages=True,
    about="Each fact's neurons in one language are set beside its own in another, and beside other facts'. A shared "
    "neuron may only promote the answer's token, so answers that are translated are shown apart. If set A has one "
    "fact, the view is about that fact.",
)
