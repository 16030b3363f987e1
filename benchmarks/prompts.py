"""The prompts that the benchmarks score."""

import random
from pathlib import Path

from kattr.engine.models.tokeniser import Tokeniser
from kattr.prompts.builtin import builtin_sets
from kattr.prompts.formats import read_sets
from kattr.prompts.items import MASK, Item, ends_in_answer

# auto's constants were fitted on prompts that another sampler drew, with another seed.
SEED = 2026


def sample(file: Path | None, count: int, tokeniser: Tokeniser) -> list[Item]:
    """Distinct English prompts whose answer is one token, which is all that the peer can score. Shortest first."""
    items = [item for each in (read_sets(file).sets if file else builtin_sets()) for item in each.items]
    random.Random(SEED).shuffle(items)
    lengths: dict[Item, int] = {}
    for item in items:
        if item.language in ("", "en") and not item.foil and not (tokeniser.causal and not ends_in_answer(item.prompt)):
            query = tokeniser.encode(item.prompt, item.target)
            if len(query.positions) == 1:
                prompt = item.prompt.partition(MASK)[0] + MASK if tokeniser.causal else item.prompt
                lengths[Item(prompt, item.target)] = len(query.token_ids)
        if len(lengths) == count:
            return sorted(lengths, key=lengths.__getitem__)
    raise SystemExit(f"There are only {len(lengths)} such prompts. Give a larger file with --prompts.")


def typical(items: list[Item], count: int) -> list[Item]:
    """Evenly spaced through the lengths, for what is too slow to run on all of them."""
    return [items[(2 * place + 1) * len(items) // (2 * count)] for place in range(count)]
