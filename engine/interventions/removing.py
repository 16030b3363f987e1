"""Removes more and more of each prompt's top neurons: for one method against controls, or for every method."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kattr.engine.experiments.comparison import AGREEMENT_TOP
from kattr.engine.experiments.faithfulness import sizes
from kattr.engine.interventions.bench import Bench, Case, Finding, Step, chunks
from kattr.engine.interventions.controls import highest, random_like
from kattr.engine.interventions.scaling import Scaling, activations_of
from kattr.engine.settings import METHODS
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item

# A step of the comparison runs every method, so it takes few prompts.
_COMPARED_AT_ONCE = 4


def plan_curve(bench: Bench) -> list[Step]:
    facts, opening = bench.facts(whole=False)
    items = [item for fact in facts for item in fact]
    return [opening, *bench.scoring_steps(items), *(partial(_curve, bench, *each) for each in enumerate(chunks(items)))]


def plan_comparison(bench: Bench) -> list[Step]:
    facts, opening = bench.facts(whole=False)
    parts = chunks([item for fact in facts for item in fact], _COMPARED_AT_ONCE)
    return [opening, *(partial(_compare, bench, *each) for each in enumerate(parts))]


def _curve(bench: Bench, place: int, items: Sequence[Item]) -> Finding:
    usable, left_out = bench.subject_cases(items)
    scored = [pair for pair in zip(usable, bench.summaries([c.item for c in usable]), strict=True) if pair[1]]
    left_out += ["It could not be scored."] * (len(usable) - len(scored))
    if not scored:
        return Finding({"left_out": left_out})
    cases, count = [case for case, _ in scored], bench.job.top
    tops = [summary.top_neurons[:count].astype(int) for _, summary in scored if summary]
    if len(tops[0]) < count:
        raise KattrError(f"This method ranks only {len(tops[0])} neurons, so the curve cannot go on to {count}.")
    active = [highest(each, count) for each in activations_of(bench.network, [c.query for c in cases], bench.budget)]
    orders = {"top": tops, "activation": active, "random": _random(bench, place, tops)}
    return Finding({name: _curves(bench, cases, each) for name, each in orders.items()} | {"left_out": left_out})


def _compare(bench: Bench, place: int, items: Sequence[Item]) -> Finding:
    """Computes afresh what may be stored already, since it is also being timed."""
    cases, left_out = bench.subject_cases(items)
    outcomes, seconds = {}, {}
    for method in METHODS:
        started = time.perf_counter()
        outcomes[method] = bench.score(
            [case.item for case in cases], replace(bench.settings, method=method), reuse=False
        )
        seconds[method] = (time.perf_counter() - started) / max(1, len(cases))
    errors = [next((each.error for each in row if each.error), None) for row in zip(*outcomes.values(), strict=True)]
    left_out += filter(None, errors)
    kept = [row for row, error in enumerate(errors) if not error]
    if not kept:
        return Finding({"left_out": left_out})
    cases = [cases[row] for row in kept]
    tops = {
        m: [found[row].results[0].summary.top_neurons[: bench.job.top] for row in kept] for m, found in outcomes.items()
    }
    methods = {
        method: {
            "tops": [top[:AGREEMENT_TOP].tolist() for top in tops[method]],
            "curves": _curves(bench, cases, tops[method]),
            "seconds": [seconds[method]] * len(cases),
        }
        for method in METHODS
    }
    random = _curves(bench, cases, _random(bench, place, tops[METHODS[0]]))
    return Finding({"methods": methods, "random": random, "left_out": left_out})


def _random(bench: Bench, place: int, tops: Sequence[np.ndarray]) -> list[np.ndarray]:
    rng = bench.random(place)
    return [random_like(top, bench.network.width, rng) for top in tops]


def _curves(bench: Bench, cases: Sequence[Case], orders: Sequence[np.ndarray]) -> list[list[float]]:
    pairs = zip(cases, orders, strict=True)
    scalings = [Scaling(case.query, order[:size], 0) for case, order in pairs for size in sizes(bench.job)]
    return np.reshape(bench.probabilities(scalings), (len(cases), -1)).tolist()
