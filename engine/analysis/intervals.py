"""95% intervals of a mean, a ratio, a change and a share of successes, and tests of what is only noise."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

INTERVAL = "95% interval"
FEWEST_FOR_INTERVAL = 5
RESAMPLES = 1000
_Z = 1.959964
# A 99% interval leaves this much beyond each end. With a 95% one, a ratio's own interval could be unbounded.
_MOST_REVERSED = 0.005
# A difference of float32 outputs is only rounding below this share of their size.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Interval:
    value: np.ndarray
    low: np.ndarray  # NaN where there is too little to resample
    high: np.ndarray


def resampled_sums(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """The column sums of as many rows, drawn with replacement: [resamples, columns]."""
    return resampling(len(values), seed).astype(float) @ values


def resampling(count: int, seed: int) -> np.ndarray:
    """How often each of `count` rows is drawn: [resamples, count]."""
    return np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)


class Means(NamedTuple):
    n: np.ndarray
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def at(self, place: Any) -> "Means":
        return Means(*(each[place] for each in self))


def mean_of_each(values: np.ndarray, where: np.ndarray | bool = True) -> np.ndarray:
    """The mean over the last axis, which skips NaN. Unlike `nanmean`, it does not warn where nothing is left."""
    counted = ~np.isnan(values) & where
    with np.errstate(invalid="ignore"):
        return np.where(counted, values, 0).sum(-1) / counted.sum(-1)


def means_with_gaps(values: np.ndarray) -> Means:
    """Means and intervals over the first axis, whose entries are independent. NaN is a value that an entry lacks."""
    columns = values.reshape(len(values), -1)
    has = ~np.isnan(columns)
    given = np.where(has, columns, 0)
    n = has.sum(0)
    ends = np.full((2, len(n)), np.nan)
    enough = np.flatnonzero(n >= FEWEST_FOR_INTERVAL)
    weights = _kept_resampling(len(values))
    with np.errstate(invalid="ignore"):
        mean = given.sum(0, dtype=float) / n
        drawn = (given[:, enough].T.astype(np.float32) @ weights) / (has[:, enough].T.astype(np.float32) @ weights)
    drawn.sort(1)  # a resample that missed every value is NaN, and goes last
    last = RESAMPLES - 1 - np.isnan(drawn).sum(1)
    for end, share in zip(ends, (0.025, 0.975), strict=True):
        end[enough] = drawn[np.arange(len(enough)), np.rint(last * share).astype(int)]
    low = np.minimum(ends[0], mean)
    high = np.maximum(ends[1], mean)
    return Means(*(each.reshape(values.shape[1:]) for each in (n, mean, low, high)))


@lru_cache(maxsize=2)
def _kept_resampling(count: int) -> np.ndarray:
    return resampling(count, 0).T.astype(np.float32)


def percentile_interval(value: np.ndarray, resampled: np.ndarray) -> Interval:
    return Interval(value, *np.percentile(resampled, [2.5, 97.5], axis=0))


def mean_interval(values: np.ndarray, seed: int = 0) -> Interval:
    """Each column's mean over independent rows, with its interval."""
    mean = values.mean(0)
    if len(values) < FEWEST_FOR_INTERVAL:
        return Interval(mean, np.full_like(mean, np.nan), np.full_like(mean, np.nan))
    return percentile_interval(mean, resampled_sums(values, seed) / len(values))


def is_within_noise(values: np.ndarray, origins: np.ndarray | float = 0) -> bool:
    """Whether the mean of `values - origins` may be 0, so that nothing may be divided by it.

    The entries are independent. It may be 0 if its 99% interval reaches past 0, or if it is only rounding.
    """
    differences = values - origins
    mean = differences.mean()
    if abs(mean) <= _ROUNDING * np.abs(origins).mean():
        return True
    if (differences * mean >= 0).all():
        return False
    return bool((resampled_sums(differences) * mean < 0).mean() > _MOST_REVERSED)


def ratio_interval(values: np.ndarray, wholes: np.ndarray, seed: int) -> Interval:
    """Each column's total over that of `wholes`, for independent rows. It is NaN if the latter is within noise of 0."""
    unknown = np.full(values.shape[1], np.nan)
    if is_within_noise(wholes):
        return Interval(unknown, unknown, unknown)
    ratio = values.sum(0) / wholes.sum()
    if len(values) < FEWEST_FOR_INTERVAL:
        return Interval(ratio, unknown, unknown)
    sums = resampled_sums(np.column_stack([wholes, values]), seed)
    sums = sums[sums[:, 0] != 0]
    return percentile_interval(ratio, sums[:, 1:] / sums[:, :1])


def is_doubtful(values: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """For each total over the first axis, whether its ratio to that of `wholes` has an interval that includes 0.

    The interval is the jackknife's, which is wide for a value that one row supplies. A resampled one can stay just
    above 0 there. One row alone has no interval, and nothing is marked.
    """
    count = len(values)
    if count < 2:
        return np.zeros(values.shape[1:], bool)
    totals = values.sum(0)
    other_wholes = (wholes.sum() - wholes).reshape(count, *[1] * totals.ndim)
    if not other_wholes.all():
        return totals != 0
    without_each = (totals - values) / other_wholes
    error = np.sqrt(count - 1) * without_each.std(0)
    return _Z * error > np.abs(totals / wholes.sum())


def change_interval(sums: np.ndarray, seed: int) -> tuple[float, float] | None:
    """The interval of after / before − 1. Each row is one independent unit's totals before and after."""
    sums = sums[sums[:, 0] > 0]
    if len(sums) < FEWEST_FOR_INTERVAL:
        return None
    before, after = resampled_sums(sums, seed).T
    low, high = np.percentile(after / before - 1, [2.5, 97.5])
    return float(low), float(high)


def share_interval(successes: np.ndarray, clusters: np.ndarray | None = None) -> tuple[float, float]:
    """Wilson's interval, which stays wide at 0% and 100%. Trials that are alike within a cluster count for less."""
    share = float(np.mean(successes))
    trials = float(len(successes))
    if clusters is not None and 0 < share < 1:
        trials = min(trials, _effective_trials(successes - share, clusters, share * (1 - share)))
    centre = (trials * share + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * (trials * share * (1 - share) + _Z**2 / 4) ** 0.5 / (trials + _Z**2)
    return min(share, max(0.0, centre - half)), max(share, min(1.0, centre + half))


def paired_interval(first: np.ndarray, second: np.ndarray, clusters: np.ndarray) -> tuple[float, float]:
    """The interval of the difference between two shares of the same trials, by Bonett and Price's method.

    Unlike a resampled one, it stays wide where few trials differ. Trials alike within a cluster count for less.
    """
    differences = first.astype(int) - second
    mean = float(differences.mean())
    trials = float(len(differences))
    if differences.var():
        trials = min(trials, _effective_trials(differences - mean, clusters, float(differences.var())))
    else:  # Nothing shows how alike a cluster's trials are, so each cluster counts as one.
        trials = float(len(np.unique(clusters)))
    up, down = ((trials * np.mean(differences == sign) + 1) / (trials + 2) for sign in (1, -1))
    half = _Z * ((up + down - (up - down) ** 2) / (trials + 2)) ** 0.5
    return min(mean, max(-1.0, float(up - down - half))), max(mean, min(1.0, float(up - down + half)))


def _effective_trials(deviations: np.ndarray, clusters: np.ndarray, variance_of_one: float) -> float:
    """The number of independent trials whose mean would vary as much as these do from cluster to cluster."""
    totals = np.bincount(np.unique(clusters, return_inverse=True)[1], deviations)
    if len(totals) < 2 or not totals.any():
        return np.inf
    variance = len(totals) / (len(totals) - 1) * (totals**2).sum() / len(deviations) ** 2
    return variance_of_one / variance
