"""Sorts the prompts around one fact into those that make its edit and those that judge it. None does both."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kattr.engine.experiments.editing.measures import BEHIND, NEIGHBOURS, OWN, PARAPHRASES
from kattr.engine.experiments.editing.spec import DAI
from kattr.engine.experiments.sampling import by_fact, joined
from kattr.prompts.builtin import paper_sets
from kattr.prompts.items import MASK, Item
from kattr.prompts.neighbours import neighbours_of
from kattr.prompts.relations import relations_of
from kattr.prompts.subjects import subject_spans
from kattr.prompts.turns import as_prompt, turns_in

Fact = list[Item]
_HELD_OUT_EVERY = 3


@dataclass(frozen=True, eq=False)
class Rewrite:
    new: str  # the new answer
    own: list[Item]  # the prompts that the edit is made from
    paraphrases: list[Item]
    neighbours: list[Item]
    spared: list[Fact]  # other facts of its relation, whose neurons Dai's way leaves alone

    @classmethod
    def of(
        cls, fact: Fact, new: str, peers: Sequence[Fact], ways: Collection[str], named: Sequence[Item] = ()
    ) -> "Rewrite":
        """The neighbours are the `named` ones, or else the fact's own, or else every other one of its `peers`."""
        texts = {item.prompt for item in fact}
        listed = named or joined(map(neighbours_of, fact)) or joined(peers[::2])
        neighbours = [item for item in dict.fromkeys(listed) if item.prompt not in texts and not _is_of(item, fact[0])]
        spared = [each for each in peers if not any(_mentions(item, each[0].subject) for item in neighbours)]
        judging = {item.prompt for item in neighbours}
        spared = [each for each in spared if judging.isdisjoint(item.prompt for item in each)]
        needs_subject = any(way != DAI for way in ways)
        able = [item for item in fact if needs_subject and _mentions(item, item.subject)]
        return cls(new, *split(fact, able), neighbours, spared)

    @property
    def groups(self) -> dict[str, list[Item]]:
        """The prompts that are measured, by group."""
        sentence = turns_in(self.own[0].prompt)[-1].content.replace(MASK, self.new)
        sentence += "." if sentence[-1].isalnum() else ""
        behind_it = [behind(sentence, item) for item in self.neighbours]
        return {OWN: self.own, PARAPHRASES: self.paraphrases, NEIGHBOURS: self.neighbours, BEHIND: behind_it}


def split(fact: Fact, able: Sequence[Item] = ()) -> tuple[list[Item], list[Item]]:
    """Returns the prompts to edit by, and the paraphrases. If some are given as `able`, the others can only judge."""
    texts = [*dict.fromkeys(item.prompt for item in able or fact)]
    # A short fact is edited from one prompt, as CounterFact's are.
    held_out = texts[1:] if len(texts) <= _HELD_OUT_EVERY else texts[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    own = set(texts) - set(held_out)
    return [item for item in fact if item.prompt in own], [item for item in fact if item.prompt not in own]


def behind(sentence: str, item: Item) -> Item:
    """Puts a sentence before the prompt, or in a conversation, before its last turn."""
    *earlier, last = turns_in(item.prompt)
    return replace(item, prompt=as_prompt([*earlier, last._replace(content=f"{sentence} {last.content}")]), twin="")


class Relations:
    """Finds a fact's peers: the other facts of its relation and language, among the given ones."""

    def __init__(self, facts: Sequence[Fact], kind: str) -> None:
        self._kind = kind
        self._relations = dict(zip((each[0] for each in facts), relations_of(facts), strict=True))
        self._facts: dict[str, list[Fact]] = defaultdict(list)
        for fact in facts:
            self._facts[self._relations[fact[0]]].append(fact)

    def peers_of(self, fact: Fact) -> list[Fact]:
        """If there are none, the built-in sets as shipped may have some. The workspace's sets never count."""
        first = fact[0]
        peers = self._peers_among(self._facts[self._relations[first]], first)
        return peers or self._peers_among(self._shipped[first.relation.casefold()], first)

    @cached_property
    def _shipped(self) -> dict[str, list[Fact]]:
        found = defaultdict(list)
        for fact in by_fact(item for each in paper_sets() for item in each.items if item.relation):
            found[fact[0].relation.casefold()].append(fact)
        return found

    def _peers_among(self, facts: Sequence[Fact], first: Item) -> list[Fact]:
        return [own for fact in facts if (own := [item for item in fact if self._is_peer(item, first)])]

    def _is_peer(self, item: Item, first: Item) -> bool:
        if item.language != first.language or item.fact_key_in(self._kind) == first.fact_key_in(self._kind):
            return False
        return not first.subject or item.subject.casefold() not in ("", first.subject.casefold())


def _is_of(item: Item, first: Item) -> bool:
    """Returns whether the item is another wording of the fact, as it may be in a set that the user named."""
    if item.subject and (item.subject.casefold(), item.target) == (first.subject.casefold(), first.target):
        return True
    return item.names_fact and item.fact_key == first.fact_key


def _mentions(item: Item, subject: str) -> bool:
    return bool(subject_spans(item.prompt, subject))
