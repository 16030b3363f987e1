"""The overlap of single facts within and between two sets, with intervals over facts."""

import random
from typing import NamedTuple

import numpy as np

from kattr.engine.analysis.fact_neurons import FactSelector, overlaps
from kattr.engine.analysis.intervals import FEWEST_FOR_INTERVAL, means_with_gaps, resampling
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet

MOST_FACTS = 120


class FactOverlap(NamedTuple):
    facts: str  # same, between, within_a or within_b
    n: int
    overlap: float
    low: float
    high: float


class _Sample(NamedTuple):
    keys: list[tuple[str, ...]]
    selector: FactSelector
    weights: np.ndarray  # [resamples, facts]


def compare_facts(a: ScoredSet, b: ScoredSet, parameters: Parameters) -> list[FactOverlap]:
    """The mean overlap for each kind of pair of facts. It is empty if a set has too few facts for an interval."""
    if min(len(a.facts()), len(b.facts())) < FEWEST_FOR_INTERVAL:
        return []
    first, second = a.derived(
        ("facts beside", b, parameters.p, parameters.absolute), lambda: _samples(a, b, parameters)
    )
    selections = first.selector.selected(parameters) + second.selector.selected(parameters)
    values = overlaps(selections, parameters.measure)
    numbers = {key: place for place, key in enumerate(first.keys + second.keys)}
    facts = np.array([numbers[key] for key in first.keys + second.keys])
    is_same = facts[:, None] == facts
    others = np.where(is_same, np.nan, values)
    in_a = slice(len(first.keys))
    in_b = slice(len(first.keys), None)
    rows = []
    if len(same := values[in_a, in_b][is_same[in_a, in_b]]):
        n, *means = means_with_gaps(same)
        rows.append(FactOverlap("same", int(n), *map(float, means)))
    return [
        *rows,
        FactOverlap("between", len(set(facts)), *_mean(others[in_a, in_b], first.weights, second.weights)),
        FactOverlap("within_a", len(first.keys), *_mean(others[in_a, in_a], first.weights, first.weights)),
        FactOverlap("within_b", len(second.keys), *_mean(others[in_b, in_b], second.weights, second.weights)),
    ]


def _samples(a: ScoredSet, b: ScoredSet, parameters: Parameters) -> list[_Sample]:
    """Samples both sets' facts in one seeded order. A fact that both have gets the same weights in both."""
    by_key = [{fact[0].item.fact_key_in(each.kind): fact for fact in each.facts()} for each in (a, b)]
    order = sorted(by_key[0].keys() | by_key[1].keys())
    random.Random(0).shuffle(order)
    taken = [[key for key in order if key in facts][:MOST_FACTS] for facts in by_key]
    places = {key: place for place, key in enumerate(dict.fromkeys(taken[0] + taken[1]))}
    weights = resampling(len(places), 0).astype(np.float32)
    return [
        _Sample(
            keys, FactSelector(scored, [facts[key] for key in keys], parameters), weights[:, [places[k] for k in keys]]
        )
        for scored, facts, keys in zip((a, b), by_key, taken, strict=True)
    ]


def _mean(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> tuple[float, float, float]:
    """The mean over pairs, with its interval. Facts are resampled, and `rows` and `columns` say how often each is."""
    has = ~np.isnan(values)
    if not has.any():
        return np.nan, np.nan, np.nan
    totals, counts = (((rows @ each) * columns).sum(1) for each in (np.nan_to_num(values), has.astype(np.float32)))
    low, high = np.percentile(totals[counts > 0] / counts[counts > 0], [2.5, 97.5])
    return float(values[has].mean(dtype=float)), float(low), float(high)
