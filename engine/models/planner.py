"""The one batch planner, which decides which rows go through a model together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kattr.engine.models.batch import MOST_ROWS
from kattr.engine.models.query import Query, shared_length

# A prefix gets batches of its own if so many queries share it, and it is a multiple of so many tokens.
_FEWEST_SHARING = 4
_PREFIX_STEP = 64


class RowSize(NamedTuple):
    length: int  # in tokens
    most_rows: int  # that a batch may have if this row is its longest; a row alone is always allowed
    shape: tuple[str | int, ...] = ()  # Only rows with equal shapes can share a batch.


# Is given a batch's number of rows and its longest length, and says whether a row of another length may join it.
PaddingRule = Callable[[int, int, int], bool]


def plan_batches(
    sizes: Sequence[RowSize], may_pad: PaddingRule | None = None, longest_first: bool = False
) -> list[list[int]]:
    """Sorts the rows by shape and length, and fills one batch after another. A batch is a list of indices of `sizes`.

    With no rule for padding, a batch's rows have one length. Only a `FastNetwork` is trusted to ignore padding.
    """

    def can_join(row: RowSize, batch: list[int]) -> bool:
        longest = sizes[batch[0] if longest_first else batch[-1]]
        if row.shape != longest.shape or len(batch) >= min(row.most_rows, longest.most_rows, MOST_ROWS):
            return False
        return row.length == longest.length or (may_pad is not None and may_pad(len(batch), longest.length, row.length))

    order = sorted(range(len(sizes)), key=lambda index: (sizes[index].shape, sizes[index].length))
    batches: list[list[int]] = []
    for index in reversed(order) if longest_first else order:
        if batches and can_join(sizes[index], batches[-1]):
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


class SharedPrefix(NamedTuple):
    group: int  # Queries of one group should be batched together. Those of group 0 share no long prefix.
    length: int  # of the tokens with which all of them begin


def shared_prefixes(queries: Sequence[Query]) -> list[SharedPrefix]:
    """Groups each query with those that share its longest common prefix, such as a system message or examples."""
    prefixes = [query.token_ids[: query.positions[0]] for query in queries]
    numbers: dict[tuple[int, tuple[int, ...]], int] = {}
    chains = []
    for prefix in prefixes:
        chain = [0]
        for end in range(_PREFIX_STEP, len(prefix) + 1, _PREFIX_STEP):
            chain.append(numbers.setdefault((chain[-1], prefix[end - _PREFIX_STEP : end]), len(numbers) + 1))
        chains.append(chain)
    uses = Counter(number for chain in chains for number in chain)
    groups = [next((each for each in reversed(chain) if uses[each] >= _FEWEST_SHARING), 0) for chain in chains]
    members = defaultdict(list)
    for group, prefix in zip(groups, prefixes, strict=True):
        members[group].append(prefix)
    found = {group: SharedPrefix(group, shared_length(rows)) for group, rows in members.items()}
    return [found[group] for group in groups]
