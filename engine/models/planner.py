"""The one batch planner, which decides which rows go through a model together."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kattr.engine.models.batch import MOST_ROWS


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
