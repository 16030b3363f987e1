"""Groups prompts into facts, and takes a seeded sample of those."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import TypeVar

from kattr.prompts.items import Item


def by_fact(items: Iterable[Item], kind: str = "") -> list[list[Item]]:
    """Groups the items by fact. `kind` is that of the items' set."""
    grouped = defaultdict(list)
    for item in items:
        grouped[item.fact_key_in(kind)].append(item)
    return list(grouped.values())


def sampled(facts: Sequence[list[Item]], limit: int, seed: int) -> list[list[Item]]:
    """Samples whole facts with at most `limit` prompts in all, in their order. The first drawn is cut to fit."""
    taken: dict[int, list[Item]] = {}
    room = limit
    for place in random.Random(seed).sample(range(len(facts)), len(facts)):
        if len(facts[place]) <= room or not taken:
            taken[place] = facts[place][:room]
            room -= len(taken[place])
    return [taken[place] for place in sorted(taken)]


T = TypeVar("T")


def chunks(values: Sequence[T], size: int = 16) -> Iterator[Sequence[T]]:
    return (values[start : start + size] for start in range(0, len(values), size))


def joined(parts: Iterable[Iterable[T]]) -> list[T]:
    return [value for part in parts for value in part]


def split_like(values: Iterable[T], parts: Iterable[Sized]) -> list[list[T]]:
    """Undoes `joined`: splits the values into lists as long as the parts."""
    remaining = iter(values)
    return [list(islice(remaining, len(part))) for part in parts]
