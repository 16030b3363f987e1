"""Puts solved examples before the prompts of an import."""

import random
from collections.abc import Sequence
from dataclasses import replace

from kattr.prompts.asking import with_examples
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item, PromptSet

MOST_EXAMPLES = 200


def with_own_examples(whole: PromptSet, count: int, seed: int) -> PromptSet:
    """Draws the examples from the set. Their facts leave it, so that no prompt follows its own answer."""
    firsts: dict[tuple[str, ...], Item] = {}
    for item in whole.items:
        firsts.setdefault(item.fact_key_in(whole.kind), item)
    if count >= len(firsts):
        raise KattrError(f"'{whole.name}' has {len(firsts):,} facts, so {count:,} examples would leave none to ask.")
    drawn = random.Random(seed).sample([*firsts], count)
    rest = [item for item in whole.items if item.fact_key_in(whole.kind) not in drawn]
    return with_given_examples(replace(whole, items=rest), [firsts[each] for each in drawn])


def with_given_examples(whole: PromptSet, examples: Sequence[Item]) -> PromptSet:
    if len(examples) > MOST_EXAMPLES:
        raise KattrError(f"That is {len(examples):,} examples; the limit is {MOST_EXAMPLES}.")
    if {each.prompt for each in examples} & {each.prompt for each in whole.items}:
        raise KattrError(f"An example is also a prompt of '{whole.name}', which would then follow its own answer.")
    return replace(whole, items=with_examples(whole.items, examples))
