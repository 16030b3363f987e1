"""An item's neighbours: prompts of other facts, which an edit of its own fact should leave alone.

A neighbour with a mask, or with no brackets, has the item's own answer. Any other has its answer in brackets.
"""

import re
from collections.abc import Callable

from kattr.prompts.items import ANY_MASK, MASK, Item

_LAST_IN_BRACKETS = re.compile(r"(.*)\[([^\[\]]+)\]([^\[\]]*)", re.DOTALL)
_ROUND_BRACKETS = str.maketrans("[]", "()")


def neighbours_of(item: Item) -> list[Item]:
    return [Item(*_read(text, item.target), language=item.language, fact=text) for text in item.neighbours]


def as_neighbour(prompt: str, answer: str, own_answer: str) -> str:
    """Writes a masked prompt and its answer as the neighbour of an item whose answer is `own_answer`."""
    return prompt if answer == own_answer else prompt.replace(MASK, f"[{answer.translate(_ROUND_BRACKETS)}]")


def reworded(item: Item, change: Callable[[str], str]) -> tuple[str, ...]:
    """Returns the item's neighbours, with a change to each one's masked prompt."""
    return tuple(as_neighbour(change(each.prompt), each.target, item.target) for each in neighbours_of(item))


def _read(text: str, own_answer: str) -> tuple[str, str]:
    if ANY_MASK.search(text):
        return ANY_MASK.sub(MASK, text), own_answer
    if found := _LAST_IN_BRACKETS.fullmatch(text):
        before, answer, after = found.groups()
        return before + MASK + after, answer.strip()
    return f"{text} {MASK}", own_answer
