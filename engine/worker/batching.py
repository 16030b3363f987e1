"""Groups queries into batches of like shape."""

from collections.abc import Iterable

from kattr.engine.attribution.batch import Query

# A batch costs about this many tokens more than its length, in products too small for their full rate.
_BATCH_OVERHEAD_TOKENS = 12


def plan_batches(
    queries: Iterable[Query], max_tokens: int, most_prompts: int, may_pad: bool = True
) -> list[list[Query]]:
    """Shortest first. A longer query joins a batch only if the padding costs less than a batch of its own."""
    batches: list[list[Query]] = []
    for query in sorted(queries, key=lambda query: (_shape(query), len(query.token_ids))):
        batch, length = batches[-1] if batches else [], len(query.token_ids)
        if batch and _shape(batch[0]) == _shape(query) and len(batch) < min(most_prompts, max_tokens // length):
            padding = (length - len(batch[-1].token_ids)) * len(batch)
            if padding <= _BATCH_OVERHEAD_TOKENS * may_pad:
                batch.append(query)
                continue
        batches.append([query])
    return batches


def _shape(query: Query) -> tuple[int, int]:
    return len(query.positions), len(query.answers)
