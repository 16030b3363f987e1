"""Matches each tested fact with itself in another set, and with another fact there as a control."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kattr.engine.experiments.sampling import by_fact
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item
from kattr.prompts.relations import relations_of

Fact = Sequence[Item]


@dataclass(frozen=True)
class Transfer:
    sources: Sequence[Fact]  # all that must be scored. The first are the tested facts', in their order.
    others: Sequence[int | None]  # for each tested fact, the place of another fact among the sources


def matched(tested: Sequence[Fact], source: Sequence[Item], kind: str) -> list[Fact | None]:
    """Returns each tested fact's prompts in the source. Two lone facts match, unless their `fact` fields differ."""
    available = {fact[0].fact_key_in(kind): fact for fact in by_fact(source, kind)}
    if len(tested) == len(available) == 1 and not (tested[0][0].fact and source[0].fact):
        return [source]
    found: list[Fact | None] = [available.get(fact[0].fact_key_in(kind)) for fact in tested]
    if not any(found):
        raise KattrError(
            "No tested fact is in the set that the neurons should come from. Facts match by their 'fact' field, "
            "or else by subject, relation and answer."
        )
    return found


def transfer_of(own: Sequence[Fact], source: Sequence[Item], kind: str, rng: np.random.Generator) -> Transfer:
    """Picks a control for each fact: one with another answer, preferably of its relation and scored anyway."""
    taken = {fact[0].fact_key_in(kind) for fact in own}
    spare = [fact for fact in by_fact(source, kind) if fact[0].fact_key_in(kind) not in taken]
    facts = [*own, *spare]
    relations = relations_of(facts)
    alike = defaultdict(list)
    for place, relation in enumerate(relations):
        alike[relation, place < len(own)].append(place)
    used = {place: place for place in range(len(own))}
    others = []
    for place, fact in enumerate(own):
        relation = relations[place]
        pools = (alike[relation, True], alike[relation, False], range(len(own)), range(len(own), len(facts)))
        candidates = (pool[at] for pool in pools for at in rng.permutation(len(pool)))
        other = next(
            (each for each in candidates if facts[each][0].target.casefold() != fact[0].target.casefold()), None
        )
        others.append(None if other is None else used.setdefault(other, len(used)))
    return Transfer([facts[place] for place in used], others)
