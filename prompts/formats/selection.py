"""Which part of a file to import."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item


@dataclass(frozen=True)
class Selection:
    relations: frozenset[str] = frozenset()  # case-folded; empty means all
    languages: frozenset[str] = frozenset()
    count: int | None = None  # of facts, so that paraphrases stay together
    seed: int = 0
    patterns: int | None = None  # the most prompts for one fact in one language

    @classmethod
    def typed(
        cls, relations: str = "", languages: str = "", count: str = "", seed: str = "", patterns: str = ""
    ) -> "Selection":
        """A selection is made from what a user typed, with commas between names."""
        relation_names, language_names = (
            frozenset(filter(None, (name.strip().casefold() for name in names.split(","))))
            for names in (relations, languages)
        )
        numbers = (_whole("count", count, 1), _whole("seed", seed, 0) or 0, _whole("number of patterns", patterns, 1))
        return cls(relation_names, language_names, *numbers)

    def wants(self, relation: str, language: str) -> bool:
        return (not self.relations or relation.casefold() in self.relations) and (
            not self.languages or language.casefold() in self.languages
        )

    def sampled_facts(self, facts_and_languages: Iterable[tuple[tuple[str, ...], str]]) -> set[tuple[str, ...]]:
        """Facts are drawn by hash, so the order of rows does not matter. Those in more languages come first."""
        languages = defaultdict(set)
        for fact, language in facts_and_languages:
            languages[fact].add(language)

        def rank(fact: tuple[str, ...]) -> tuple[int, bytes]:
            return -len(languages[fact]), hashlib.sha256("\n".join([str(self.seed), *fact]).encode()).digest()

        return set(sorted(languages, key=rank)[: self.count])

    def capped(self, items: Sequence[Item], fact_of: Callable[[Item], tuple[str, ...]]) -> list[Item]:
        """The first prompts of each fact in each language, so that a relation's facts keep the same patterns."""
        seen: Counter[tuple[str, ...]] = Counter()
        kept = []
        for item in items:
            key = (item.language.casefold(), *fact_of(item))
            seen[key] += 1
            if self.patterns is None or seen[key] <= self.patterns:
                kept.append(item)
        return kept


def _whole(name: str, text: str, least: int) -> int | None:
    digits = text.strip().replace(",", "")
    if digits and not (digits.isdecimal() and len(digits) < 19 and int(digits) >= least):
        raise KattrError(f"The {name} is '{text}'; it must be a whole number, {least} or more.")
    return int(digits) if digits else None
