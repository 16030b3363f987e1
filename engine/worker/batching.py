"""Groups queries into batches of like shape."""

from collections.abc import Iterable

from kattr.engine.attribution.batch import Query

_MOST_PADDING = 0.08
# Below this many tokens a matrix product runs far under its full rate, which costs more than padding.
_SMALL_BATCH_TOKENS = 64


def plan_batches(queries: Iterable[Query], max_tokens: int, may_pad: bool = True) -> list[list[Query]]:
    batches: list[list[Query]] = []
    for query in sorted(queries, key=lambda query: (_shape(query), len(query.token_ids))):
        if batches and _fits(batches[-1], query, max_tokens, may_pad):
            batches[-1].append(query)
        else:
            batches.append([query])
    return batches


def _shape(query: Query) -> tuple[int, int]:
    return len(query.positions), len(query.answers)


def _fits(batch: list[Query], longest: Query, max_tokens: int, may_pad: bool) -> bool:
    padded = (len(batch) + 1) * len(longest.token_ids)
    real = len(longest.token_ids) + sum(len(query.token_ids) for query in batch)
    tight = padded <= max(real * (1 + _MOST_PADDING), _SMALL_BATCH_TOKENS) if may_pad else padded == real
    return _shape(batch[0]) == _shape(longest) and padded <= max_tokens and tight
