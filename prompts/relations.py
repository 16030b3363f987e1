"""Which facts have one relation, where their items may not name it."""

from collections.abc import Sequence

from kattr.prompts.items import Item
from kattr.prompts.subjects import pattern_of


def relation_of(item: Item) -> str:
    """An item's relation is the one that it names, or else its wording."""
    return item.relation.casefold() or pattern_of(item)


def relations_of(facts: Sequence[Sequence[Item]]) -> list[str]:
    """Each fact gets a relation. Facts that name none share one if a wording links them."""
    linked: dict[str, str] = {}

    def root(relation: str) -> str:
        while linked.setdefault(relation, relation) != relation:
            relation = linked[relation]
        return relation

    for fact in facts:
        for item in fact:
            if not item.relation:
                linked[root(relation_of(item))] = root(relation_of(fact[0]))
    return [root(relation_of(fact[0])) for fact in facts]
