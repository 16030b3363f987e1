"""The prompts that the benchmarks score."""

import random
from pathlib import Path

from kattr.engine.models.tokeniser import Tokeniser
from kattr.prompts.builtin import builtin_sets
from kattr.prompts.formats import read_sets
from kattr.prompts.items import MASK, Item, ends_in_answer

# The rules' constants were fitted on other prompts, drawn with other seeds.
SEED = 2026


def sample(
    file: Path | None, count: int, tokeniser: Tokeniser, english: bool = True, several_tokens: bool | None = False
) -> list[Item]:
    """Distinct prompts, shortest first. The peer can score only answers of one token; None takes any."""
    items = [item for each in (read_sets(file).sets if file else builtin_sets()) for item in each.items]
    random.Random(SEED).shuffle(items)
    lengths: dict[Item, int] = {}
    for item in items:
        is_visible = not tokeniser.causal or ends_in_answer(item.prompt)
        if (item.language in ("", "en")) == english and not item.foil and is_visible:
            query = tokeniser.encode(item.prompt, item.target)
            if several_tokens in (None, len(query.positions) > 1):
                prompt = item.prompt.partition(MASK)[0] + MASK if tokeniser.causal else item.prompt
                lengths[Item(prompt, item.target)] = len(query.token_ids)
        if len(lengths) == count:
            return sorted(lengths, key=lengths.__getitem__)
    raise SystemExit(f"There are only {len(lengths)} such prompts. Give a larger file.")


def typical(items: list[Item], count: int) -> list[Item]:
    """Evenly spaced through the lengths, for what is too slow to run on all of them."""
    return [items[(2 * place + 1) * len(items) // (2 * count)] for place in range(count)]
