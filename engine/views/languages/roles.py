"""Sorts the sets around one fact: its wordings, its translations, and the other facts that are its controls."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kattr.engine.analysis.atlas import Key, Wordings
from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.engine.analysis.wording import listed


@dataclass(frozen=True)
class Group:
    """The prompts of one set for one fact in one language."""

    scored: ScoredSet
    language: str
    fact: Key
    named: bool  # whether every prompt names its fact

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


def have_one_answer(a: ScoredSet, b: ScoredSet) -> bool:
    """Whether most of their answers have the same tokens."""
    first, second = ({each.target.tokens for each in scored.prompts} for scored in (a, b))
    return 2 * len(first & second) > min(len(first), len(second))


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
        groups.append(Group(own, language, fact, all(each.item.fact for each in prompts)))
    return groups


def _apart(group: Group, language: str) -> Key:
    """Keys a fact in that language so that it matches none in another, even if their answers are spelled alike."""
    return (language, *group.fact) if group.language == language else group.fact


def _pooled(name: str, parts: Sequence[ScoredSet]) -> ScoredSet:
    return parts[0].part(name, [each for part in parts for each in part.prompts])
