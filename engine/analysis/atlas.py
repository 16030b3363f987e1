"""Facts by languages: the prompts that stand for each fact in each language. Nothing here depends on t."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.fact_neurons import FactSelector
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.prompts.display import counted
from kattr.prompts.subjects import pattern_of

Key = tuple[str, ...]
Wordings = Mapping[tuple[Key, str], Sequence[Scored]]  # by fact and language
MOST_LANGUAGES = 64
# Facts are compared in batches, so that the cost grows with their number and not with its square.
_SELECTIONS_A_BATCH = 1024


def wordings_in(sets: Sequence[ScoredSet]) -> Wordings:
    """Groups the sets' prompts by fact and language. A prompt that two sets hold counts once."""
    found: dict[tuple[Key, str], list[Scored]] = defaultdict(list)
    earlier: set[Hashable] = set()
    for scored in sets:
        if not all(each.item.language for each in scored.prompts):
            raise NothingToShow(f"This view needs a 'language' for each prompt, and {scored.name} lacks some.")
        for each in scored.prompts:
            if each.item not in earlier:
                found[each.item.fact_key_in(scored.kind), each.item.language.casefold()].append(each)
        earlier.update(each.item for each in scored.prompts)
    return found


@dataclass(frozen=True)
class Cell:
    fact: int
    language: int
    prompts: Sequence[Scored]  # as many as the fact has in every other language
    every_prompt: Sequence[Scored]

    @property
    def answer(self) -> tuple[str, ...]:
        """The answer's tokens, as most of the prompts have them."""
        spellings = [each.target.tokens for each in self.prompts]
        return max(spellings, key=spellings.count)

    @property
    def known(self) -> bool:
        return 2 * sum(each.known for each in self.prompts) > len(self.prompts)


class Atlas:
    """A table of facts by languages. It has the facts that are in two languages or more."""

    def __init__(self, scored: ScoredSet, wordings: Wordings) -> None:
        """`scored` is any of the sets, to read scores through."""
        self.space = scored.space
        self._scored = scored.part("", [])
        spread = Counter(key for key, _ in wordings)
        self.keys = [key for key, count in spread.items() if count > 1]
        self.languages = [*dict.fromkeys(language for _, language in wordings)]
        self.unmatched = len(spread) - len(self.keys)
        if not self.keys:
            raise NothingToShow(_why_unmatched(wordings, self.languages))
        if len(self.languages) > MOST_LANGUAGES:
            raise NothingToShow(f"There are {len(self.languages):,} languages; this view takes {MOST_LANGUAGES}.")
        self.cells: list[Cell] = []
        self.places = np.full((len(self.keys), len(self.languages)), -1)  # each cell's place in `cells`, or -1
        for fact, key in enumerate(self.keys):
            own = {at: wordings[key, name] for at, name in enumerate(self.languages) if (key, name) in wordings}
            fewest = min(map(len, own.values()))
            for language, prompts in own.items():
                self.places[fact, language] = len(self.cells)
                self.cells.append(Cell(fact, language, prompts[:fewest], prompts))
        self.present = self.places >= 0
        self.known = self.by_cell([cell.known for cell in self.cells], False)
        self.answers = self.by_cell(_numbered(cell.answer for cell in self.cells), -1)
        self.pairs = np.triu_indices(len(self.languages), 1)
        self.firsts = [self.cells[place].prompts[0].item for place in self._first_places]

    def by_cell(self, values: Sequence[object] | np.ndarray, absent: object) -> np.ndarray:
        """[facts, languages], from a value for each cell."""
        return np.where(self.present, np.asarray(values)[self.places], np.asarray(absent))

    def in_both(self, flags: np.ndarray) -> np.ndarray:
        """[facts, pairs], from [facts, languages]."""
        return flags[:, self.pairs[0]] & flags[:, self.pairs[1]]

    def selector(self, parameters: Parameters) -> FactSelector:
        groups = [cell.prompts for cell in self.cells]
        key = (parameters.p, parameters.absolute)
        return self._scored.derived(key, lambda: FactSelector(self._scored, groups, parameters))

    def halves(self, cells: Sequence[Cell], parameters: Parameters) -> tuple[FactSelector, FactSelector]:
        """Splits each cell's wordings in two. A half has no more prompts than the fact has in each language."""
        sizes = [min(len(cell.prompts), len(cell.every_prompt) // 2) for cell in cells]
        first, second = (
            [cell.every_prompt[start::2][:size] for cell, size in zip(cells, sizes, strict=True)] for start in (0, 1)
        )
        return FactSelector(self._scored, first, parameters), FactSelector(self._scored, second, parameters)

    @cached_property
    def same_tokens(self) -> np.ndarray:
        """[facts, pairs]"""
        return self.in_both(self.present) & (self.answers[:, self.pairs[0]] == self.answers[:, self.pairs[1]])

    @cached_property
    def names(self) -> list[str]:
        """A name to show for each fact. No two are the same."""
        names = [f"{item.subject or item.prompt} → {item.target}" for item in self.firsts]
        uses = Counter(names)
        return [name if uses[name] == 1 else f"{name} ({place})" for place, name in enumerate(names, 1)]

    @cached_property
    def relations(self) -> np.ndarray:
        """The number of each fact's relation. The facts that name none share a number."""
        return _numbered(item.relation.casefold() for item in self.firsts)

    @cached_property
    def by_relation(self) -> list[np.ndarray]:
        return self._batches(self.relations)

    @cached_property
    def by_answer(self) -> list[np.ndarray]:
        """Facts that have one answer, in the language that names them. A fact alone is left out."""
        answers = _numbered(item.target.casefold() for item in self.firsts)
        return [batch for batch in self._batches(answers) if len(batch) > 1]

    @cached_property
    def by_pattern(self) -> list[np.ndarray]:
        """Groups the facts by their wording, which stands in for the relation where none is named."""
        if any(item.relation or not item.subject for item in self.firsts):
            return []
        return [batch for batch in self._batches(_numbered(map(pattern_of, self.firsts))) if len(batch) > 1]

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if self.unmatched:
            notes.append(f"Left out {counted(self.unmatched, 'fact')} that only one language has.")
        if cut := sum(len(cell.every_prompt) - len(cell.prompts) for cell in self.cells):
            notes.append(f"Left out {counted(cut, 'prompt')}, so that a fact has equally many in each language.")
        return tuple(notes)

    @property
    def _first_places(self) -> np.ndarray:
        """The cell that names each fact. English is preferred, so that the order of the sets does not matter."""
        preference = np.where(self.present, [2 if name == "en" else 1 for name in self.languages], 0)
        return self.places[np.arange(len(self.keys)), preference.argmax(1)]

    def _batches(self, groups: np.ndarray) -> list[np.ndarray]:
        """The facts of each group. A large group is dealt into batches by hash, so its order does not matter."""
        hashes = np.array([zlib.crc32("\n".join(key).encode()) for key in self.keys])
        order = np.lexsort((hashes, groups))
        most = _SELECTIONS_A_BATCH // len(self.languages)
        members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
        return [batch for own in members for batch in np.array_split(own, math.ceil(len(own) / most))]


def _numbered(values: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])


def _why_unmatched(wordings: Wordings, languages: Sequence[str]) -> str:
    if len(languages) < 2:
        return "This view needs these facts in another language too."
    named = all(each.item.fact for prompts in wordings.values() for each in prompts)
    advice = "" if named else " Give a fact's prompts the same 'fact' field in every language."
    return f"No fact here is also in another language.{advice}"
