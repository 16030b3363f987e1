"""The batch planner, on seeded random rows."""

from itertools import pairwise

import numpy as np
import pytest

from kattr.engine.models import planner
from kattr.engine.models.planner import RowSize, plan_batches

MOST_TOKENS = 100


def random_sizes(seed):
    rng = np.random.default_rng(seed)
    lengths = [*rng.integers(1, 30, 300).tolist(), 2 * MOST_TOKENS]
    return [RowSize(length, MOST_TOKENS // length, (int(rng.integers(3)),)) for length in lengths]


def within_three_tokens(_rows, longest, length):
    return abs(longest - length) <= 3


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("may_pad", [None, within_three_tokens])
@pytest.mark.parametrize("longest_first", [False, True])
def test_each_row_is_in_one_batch_of_its_shape_and_no_batch_is_too_large_or_needlessly_small(
    seed, may_pad, longest_first
):
    sizes = random_sizes(seed)
    batches = plan_batches(sizes, may_pad, longest_first)
    assert sorted(index for batch in batches for index in batch) == list(range(len(sizes)))

    def is_allowed(batch):
        lengths = [sizes[index].length for index in batch]
        steps = [abs(length - max(lengths[:at])) for at, length in enumerate(lengths) if at]
        fits = len(batch) == 1 or len(batch) * max(lengths) <= MOST_TOKENS
        is_alike = len({sizes[index].shape for index in batch}) == 1
        return fits and is_alike and max(steps, default=0) <= (3 if may_pad else 0)

    assert all(is_allowed(batch) for batch in batches)
    assert not any(is_allowed([*batch, later[0]]) for batch, later in pairwise(batches))


def test_no_batch_has_more_rows_than_attention_can_take(monkeypatch):
    monkeypatch.setattr(planner, "MOST_ROWS", 4)
    assert plan_batches([RowSize(1, 1000)] * 6) == [[0, 1, 2, 3], [4, 5]]
    assert plan_batches([]) == []
