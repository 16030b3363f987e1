import numpy as np
import pytest

from kattr.engine.analysis.intervals import change_interval, mean_interval, share_interval


@pytest.mark.parametrize(("right", "trials"), [(16, 16), (0, 20), (81, 263), (1, 29), (1, 1)])
def test_a_shares_limits_are_where_the_score_test_just_rejects(right, trials):
    low, high = share_interval(np.arange(trials) < right)
    share = right / trials
    assert 0 <= low <= share <= high <= 1 and high - low > 0.1
    for limit in (low, high):
        assert (share - limit) ** 2 == pytest.approx(1.96**2 * limit * (1 - limit) / trials, rel=1e-3, abs=1e-12)


def test_copies_within_a_cluster_do_not_narrow_a_shares_interval():
    right = np.arange(30) < 20
    copied = share_interval(np.repeat(right, 10), np.repeat(np.arange(30), 10))
    assert copied == pytest.approx(share_interval(right), abs=0.005)


def test_intervals_cover_the_truth_about_as_often_as_they_say():
    rng = np.random.default_rng(0)
    covered = []
    for seed in range(150):
        before = rng.uniform(0.1, 0.5, 40)
        low, high = change_interval(np.stack([before, before * rng.uniform(0.5, 1, 40)], 1), seed)
        mean = mean_interval(before[:, None])
        covered.append([low < -0.25 < high, mean.low[0] < 0.3 < mean.high[0]])
    assert np.mean(covered, 0) == pytest.approx([0.94, 0.94], abs=0.05)


def test_four_units_give_no_interval():
    assert change_interval(np.ones((4, 2)), 0) is None
    assert np.isnan(mean_interval(np.ones((4, 2))).low).all()
