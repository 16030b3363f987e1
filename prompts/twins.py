"""Makes twins by giving each prompt the subject of another fact of its relation."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item
from kattr.prompts.relations import relation_of
from kattr.prompts.subjects import Span, subject_spans, with_subject

MOST_TWINNED = 100_000
_TRIES = 200


class TokenCounts(NamedTuple):
    """These count the tokens of a prompt with its answer, as a model reads them."""

    whole: int
    before_answer: int
    answer: int


# Raises KattrError for a prompt and an answer that the model cannot take.
Count = Callable[[str, str], TokenCounts]
Twin = tuple[str, str]  # its prompt and its answer


def find_twins(items: Sequence[Item], seed: int, count: Count) -> list[Twin | None]:
    """A twin has as many tokens as its prompt, and another answer. If it can, that has as many tokens too."""
    facts: dict[tuple[str, str], dict[tuple[str, str], None]] = defaultdict(dict)
    answers = defaultdict(set)  # a subject may have several, and none of them is a foil for another
    for item in items:
        if item.subject:
            facts[_group(item)][item.subject, item.target] = None
            answers[_group(item), item.subject.casefold()].add(item.target.casefold())

    @cache
    def rivals(group: tuple[str, str], subject: str) -> list[tuple[str, str]]:
        """All paraphrases of a fact get its rivals in one order, so that they tend to get the same twin."""
        pool = list(facts[group])
        drawn = random.Random(f"{seed} {subject}").sample(pool, min(len(pool), _TRIES))
        own = answers[group, subject.casefold()]
        return [(other, answer) for other, answer in drawn if own.isdisjoint(answers[group, other.casefold()])]

    def twin_of(item: Item) -> Twin | None:
        spans = subject_spans(item.prompt, item.subject)
        return _best(item, spans, rivals(_group(item), item.subject), count) if spans else None

    return [None if item.twin else twin_of(item) for item in items]


def twinned(items: Sequence[Item], twins: Sequence[Twin | None]) -> list[Item]:
    """The items get their new twins, and those that are still without one are left out."""
    pairs = zip(items, twins, strict=True)
    changed = (
        replace(item, twin=twin[0]).with_forms(item.aliases, [twin[1]]) if twin else item for item, twin in pairs
    )
    return [item for item in changed if item.twin]


def _group(item: Item) -> tuple[str, str]:
    return relation_of(item), item.language.casefold()


def _best(item: Item, spans: list[Span], rivals: Sequence[tuple[str, str]], count: Count) -> Twin | None:
    first = None
    for twin, is_alike in _fitting(item, spans, rivals, count):
        if is_alike:
            return twin
        first = first or twin
    return first


def _fitting(
    item: Item, spans: list[Span], rivals: Sequence[tuple[str, str]], count: Count
) -> Iterator[tuple[Twin, bool]]:
    """Each twin of the right length, and whether its answer has as many tokens as the target."""
    try:
        wanted = count(item.prompt, item.target)
    except KattrError:
        return
    for subject, answer in rivals:
        prompt = with_subject(item.prompt, spans, subject)
        try:
            if count(prompt, item.target) == wanted:
                yield (prompt, answer), count(item.prompt, answer) == wanted
        except KattrError:
            continue
